"""Any board with RNode firmware. lorafix.sources.air_header deals with the byte that it adds on air."""

from collections.abc import Callable
from enum import IntEnum

from lorafix.sources.modems.kiss import KissFrame, KissSplitter
from lorafix.sources.modems.modem import OPTIONAL_REPLY_S, Modem
from lorafix.sources.port import RadioError


class Command(IntEnum):
    DATA = 0x00
    FREQUENCY = 0x01
    BANDWIDTH = 0x02
    POWER = 0x03
    SPREADING_FACTOR = 0x04
    CODING_RATE = 0x05
    RADIO = 0x06
    DETECT = 0x08
    SHORT_AIRTIME_CAP = 0x0B
    LONG_AIRTIME_CAP = 0x0C
    PROMISCUOUS = 0x0E
    RSSI = 0x23
    SNR = 0x24
    CHANNEL_STATISTICS = 0x25
    VERSION = 0x50
    EEPROM = 0x51
    RESET = 0x55
    ERROR = 0x90


OFF, ON, QUERY = b"\x00", b"\x01", b"\xff"
HELLO, WELCOME = KissFrame(Command.DETECT, b"\x73"), KissFrame(Command.DETECT, b"\x46")
RESET = KissFrame(Command.RESET, b"\xf8")  # an order from us, and news of a boot from the board
RADIO_FAILED = KissFrame(Command.ERROR, b"\x01")
NOT_SENT = KissFrame(Command.ERROR, b"\x02")
MODEM_TIMEOUT = KissFrame(Command.ERROR, b"\x06")
OLDEST_VERSION = bytes([1, 52])
STEP_HZ = 100  # the echo of a frequency is what the synthesiser made of it
CAP_UNITS = 10_000  # in an airtime cap of 100 %; 0 is no cap
RSSI_OFFSET_DB = 157
# Byte 1 of the EEPROM on boards with an SX1276 or SX1278, by rnodeconf's table. Later boards have an SX126x.
SX127X_MODELS = bytes.fromhex("04 09 A2 A3 A4 A5 A7 A8 A9 AA B3 B4 B8 B9 BA BB C4 C9 E4 E9 FE FF")
FIRMWARE_SLOPE, DATA_SHEET_SLOPE = 1.066, 16 / 15
LONGEST_HOLD_S = 3.0  # of a beacon that waits for a clear channel
LONGEST_HOLD_AIRTIMES = 8  # added to that, since waits grow with the spreading factor


def _answering(command: Command) -> Callable[[KissFrame], bool]:
    return lambda frame: frame.command == command


def _ends_transmission(frame: KissFrame) -> bool:
    """Statistics come each second and after a transmission, led by the airtime of the last 7.5 to 15 s."""
    return frame == NOT_SENT or (frame.command == Command.CHANNEL_STATISTICS and any(frame.data[:2]))


def _sx127x_signal_dbm(reported_dbm: float, snr_db: float) -> float:
    """The data sheet's level, from the firmware's.

    The firmware cuts SNR to whole dB. Unless that is negative it reports 1.066 (R - 157) for the register R,
    where the data sheet has 16/15 R - 157, or R - 157 + SNR if SNR is negative.
    """
    if snr_db <= -1:
        return reported_dbm
    register = reported_dbm / FIRMWARE_SLOPE + RSSI_OFFSET_DB
    return (register + snr_db if snr_db < 0 else DATA_SHEET_SLOPE * register) - RSSI_OFFSET_DB


class RNode(Modem[KissFrame]):
    _rssi_dbm: float | None = None  # these two precede each packet
    _snr_db: float | None = None
    _has_sx127x = False
    _reports_airtime = False  # AVR boards and early firmware do not

    def _splitter(self) -> Callable[[bytes], list[KissFrame]]:
        return KissSplitter().feed

    def _handle_event(self, message: KissFrame) -> bool:
        command, data = message
        if command == Command.RSSI and len(data) == 1:
            self._rssi_dbm, self._snr_db = data[0] - RSSI_OFFSET_DB, None
        elif command == Command.SNR and len(data) == 1:
            self._snr_db = int.from_bytes(data, signed=True) / 4
        elif command == Command.DATA:
            self._receive(data)
        elif message == RESET:
            self._booted()
        elif message in (RADIO_FAILED, MODEM_TIMEOUT):
            raise RadioError("the RNode cannot work its transceiver: check that its firmware suits the board")
        else:
            self._reports_airtime |= command == Command.CHANNEL_STATISTICS
            return False
        return True

    def _receive(self, payload: bytes) -> None:
        rssi_dbm, snr_db, self._rssi_dbm, self._snr_db = self._rssi_dbm, self._snr_db, None, None
        if rssi_dbm is None or not payload:
            self._sink.rejected("garbled_reception")
            return
        if self._has_sx127x:
            rssi_dbm = _sx127x_signal_dbm(rssi_dbm, snr_db or 0.0)
        self._heard(payload, rssi_dbm, snr_db)

    async def _set_up(self) -> None:
        self._rssi_dbm, self._snr_db, self._reports_airtime = None, None, False
        await self._greet(HELLO.encode(), lambda frame: frame == WELCOME)
        version = await self._query(Command.VERSION)
        if version and version < OLDEST_VERSION:
            raise RadioError("this RNode's firmware is older than 1.52: update it with `rnodeconf --update`")
        eeprom = await self._query(Command.EEPROM)
        self._has_sx127x = len(eeprom) > 1 and eeprom[1] in SX127X_MODELS
        self._rssi_includes_noise = not self._has_sx127x
        await self._query(Command.RADIO, OFF)  # a board saved in TNC mode takes settings only as it starts
        air = self._profile
        await self._set(Command.FREQUENCY, air.frequency_hz, 4, below=STEP_HZ, above=STEP_HZ)
        await self._set(Command.BANDWIDTH, air.bandwidth_hz, 4)
        await self._set(Command.POWER, air.tx_power_dbm, 1, below=air.tx_power_dbm)  # the board has a ceiling
        await self._set(Command.SPREADING_FACTOR, air.spreading_factor, 1)
        await self._set(Command.CODING_RATE, air.coding_rate, 1)
        for optional in (
            KissFrame(Command.PROMISCUOUS, OFF),  # another program may have left these two set
            KissFrame(Command.SHORT_AIRTIME_CAP, bytes(2)),
            KissFrame(Command.LONG_AIRTIME_CAP, round(self._duty_cycle() * CAP_UNITS).to_bytes(2)),
        ):
            self._port.write(optional.encode())
        if await self._command(Command.RADIO, ON) != ON:
            raise RadioError(
                "the RNode will not start its radio: provision it with `rnodeconf --autoinstall`"
            )

    def _duty_cycle(self) -> float:
        """The board holds packets back while the channel is busy, so it must keep count as well as we do."""
        try:
            return self._profile.sub_band().duty_cycle
        except ValueError:  # it may only listen here
            return 0.0

    async def _query(self, command: Command, data: bytes = OFF) -> bytes:
        reply = await self._ask(KissFrame(command, data).encode(), _answering(command), OPTIONAL_REPLY_S)
        return reply.data if reply else b""

    async def _command(self, command: Command, data: bytes) -> bytes:
        """As `_query`, of a command that every firmware answers."""
        if (reply := await self._ask(KissFrame(command, data).encode(), _answering(command))) is None:
            raise self._silent()
        return reply.data

    async def _set(self, command: Command, value: int, size: int, below: int = 0, above: int = 0) -> None:
        taken = int.from_bytes((await self._command(command, value.to_bytes(size)))[:size])
        if not value - below <= taken <= value + above:
            raise self._refused(f"{command.name.lower().replace('_', ' ')} {value}", str(taken))

    async def _listen(self) -> None:
        """It listens whenever its radio is on."""

    async def _still_listening(self) -> bool:
        return await self._query(Command.RADIO, QUERY) == ON

    async def _send(self, payload: bytes) -> bool:
        """The board queues a packet until the channel is clear, however long, and acknowledges nothing."""
        request, airtime_s = KissFrame(Command.DATA, payload).encode(), self._profile.airtime_s(len(payload))
        if await self._ask(request, lambda frame: frame == NOT_SENT, airtime_s):
            return False
        if not self._reports_airtime:
            return True
        outcome = await self._expect(_ends_transmission, LONGEST_HOLD_S + LONGEST_HOLD_AIRTIMES * airtime_s)
        if outcome is None:  # only a reset empties its queue, from which the beacon would go out stale
            self._port.write(RESET.encode())
            await self._set_up()
        return outcome not in (None, NOT_SENT)
