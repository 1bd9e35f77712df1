"""RAKwireless RAK3172 with RUI3 firmware, in its LoRa P2P mode."""

import re

from lorafix.sources.modems.line_modem import SIGNAL, LineModem, command_bytes, matching
from lorafix.sources.modems.modem import REPLY_S

OK = "OK$"
BUSY = "AT_BUSY_ERROR"
BANNER = "Current Work Mode"
RECEPTION = re.compile(rf"\+EVT:RXP2P:{SIGNAL}:{SIGNAL}:(.+)")
LISTEN = "AT+PRECV=65534"  # without end; 65533 would allow transmitting too, but older firmware misreads it
STOP = "AT+PRECV=0"
REBOOT_S = 3.0
SENT = "TXP2P DONE"
RAMP_S = 0.03  # the most by which a transmission outlasts its airtime
# These persist in flash, and any other value makes the module deaf to beacons or keeps it from sending.
NEEDED = {
    "SYNCWORD": "1424",
    "ENCRY": "0",
    "IQINVER": "0",
    "FIXLENGTHPAYLOAD": "0",
    "SYMBOLTIMEOUT": "0",
    "CAD": "0",
}
BANDWIDTHS_HZ = (125_000, 250_000, 500_000)  # recent firmware reads back an index into these


class Rak3172(LineModem):
    _ERRORS = r"AT_[A-Z_]+$"
    _announces_sent = False  # firmware up to 4.0.1 does not
    _profile_in_ram = False  # older firmware can only keep it in flash

    def _handle_event(self, message: str) -> bool:
        if reception := RECEPTION.search(message):
            if payload := self._payload(reception[3]):
                self._heard(payload, float(reception[1]), float(reception[2]))
        elif "RXP2P RECEIVE TIMEOUT" in message:
            self._stopped = True
        elif "RXP2P RECEIVE ERROR" in message:
            self._sink.rejected("air_crc")
        elif "+EVT:RXP2P" in message:
            self._sink.rejected("garbled_reception")
        else:
            self._announces_sent |= SENT in message
            if BANNER in message:
                self._booted()
            return False
        return True

    async def _set_up(self) -> None:
        self._announces_sent = False
        await self._greet(command_bytes("AT"), matching(OK))
        await self._try(STOP, OK)  # LoRaWAN mode refuses this
        if await self._query("NWM") != "0":
            self._greeted = False
            await self._ask(command_bytes("AT+NWM=0"), matching(BANNER), REBOOT_S)
            await self._greet(command_bytes("AT"), matching(OK))
            await self._try(STOP, OK)
        for name, needed in NEEDED.items():
            if await self._query(name) not in (needed, None):  # firmware without it has the default
                await self._require(f"AT+{name}={needed}", OK)
        self._profile_in_ram = await self._tune(self._profile.longest_preamble_symbols)
        if not self._profile_in_ram:
            await self._store_profile()

    def _p2p(self, bandwidth: int, preamble_symbols: int) -> str:
        air = self._profile
        return (
            f"{air.frequency_hz}:{air.spreading_factor}:{bandwidth}:0:{preamble_symbols}:{air.tx_power_dbm}"
        )

    async def _tune(self, preamble_symbols: int) -> bool:
        """Set the profile in RAM. One preamble length serves both ways, so it changes at each beacon."""
        command = f"AT+P2P={self._p2p(self._profile.bandwidth_hz // 1000, preamble_symbols)}:1"
        return (await self._try(command, OK)).endswith("OK")

    async def _store_profile(self) -> None:
        air = self._profile
        by_khz = self._p2p(air.bandwidth_hz // 1000, air.preamble_symbols)
        by_index = self._p2p(BANDWIDTHS_HZ.index(air.bandwidth_hz), air.preamble_symbols)
        if await self._query("P2P") not in (by_khz, by_index):  # setting it wears the flash
            await self._require(f"AT+P2P={by_khz}", OK)

    async def _query(self, name: str) -> str | None:
        """A setting's value, or None if this firmware lacks it."""
        value = await self._try(f"AT+{name}=?", rf"^(AT\+{name}=)?[\dA-Fa-f:]+$")
        if not value:
            raise self._silent()
        if re.search(self._ERRORS, value):
            return None
        await self._expect(matching(OK), REPLY_S)
        return value.rpartition("=")[2]

    async def _listen(self) -> None:
        await self._require(LISTEN, OK)

    async def _still_listening(self) -> bool:
        return BUSY in await self._try(LISTEN, OK)

    async def _send(self, payload: bytes) -> bool:
        await self._require(STOP, OK)
        if not self._profile_in_ram:
            return await self._radiate(payload)
        sent = await self._tune(self._profile.preamble_symbols) and await self._radiate(payload)
        await self._tune(self._profile.longest_preamble_symbols)
        return sent

    async def _radiate(self, payload: bytes) -> bool:
        """Wait for the end even if it is not announced, since starting the receiver would cut it short."""
        if not (await self._try(f"AT+PSEND={payload.hex().upper()}", OK)).endswith("OK"):
            return False
        if self._announces_sent:
            return await self._expect(matching(SENT), self._sending_s(payload)) is not None
        await self._expect(matching(SENT), self._profile.airtime_s(len(payload)) + RAMP_S)
        return True
