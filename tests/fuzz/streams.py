"""Targets for what comes from a serial port."""

import contextlib
from binascii import crc32
from pkgutil import resolve_name
from unittest import mock

from cobs import cobs

from firmware_protocol import AirProfile, Configure, FrameDecoder, Heard, ProtocolError, Status, encode_frame
from lorafix.config.radios import Air, PacketRadio, TextRadio
from lorafix.limits import MAX_LINE_BYTES
from lorafix.sources.modems.kiss import KissFrame, KissSplitter
from lorafix.sources.port import LineSplitter, RadioError
from lorafix.sources.serial_radios import DRIVERS, create
from tests.fuzz.target import CUT, KEY, check_packet, check_reading, target
from tests.support.terminal import Collector

FRAMES = Status.CONFIGURED, Heard(b"\x20\0abc", -80.25, 6.5, True), Configure(AirProfile())
BODIES = CUT.join(cobs.decode(encode_frame(frame).strip(b"\0"))[:-4] for frame in FRAMES)

for driver in DRIVERS.values():  # now, while atheris instruments what is imported
    resolve_name(driver)


class _Ended(BaseException):
    """The driver has given up on the port, or read all of the script."""


class _ScriptedPort:
    """Each read gives the next part of the input. An empty part is silence, until the read times out."""

    def __init__(self, parts):
        self._parts, self._now_s = iter(parts), 0.0

    async def read(self, timeout_s=None):
        if (part := next(self._parts, None)) is None:
            raise _Ended
        self._now_s += 0.001 if part else max(timeout_s or 0, 0) + 0.001
        return part

    def clock(self):
        return self._now_s

    def write(self, data):
        """The script does not depend on what is asked."""

    async def send_break(self):
        """Nor on this."""


def _converse(config, parts):
    """Run the real driver against the script, on the script's clock, and check what it hands on."""
    port, sink = _ScriptedPort(parts), Collector()

    @contextlib.asynccontextmanager
    async def open_port(path, baud):
        try:
            yield port
        except RadioError as error:
            problem = str(error)
            assert problem.isprintable()
            assert len(problem) < MAX_LINE_BYTES
            raise _Ended from error

    with (
        mock.patch("lorafix.sources.wired.open_port", open_port),
        mock.patch("time.monotonic", port.clock),
        contextlib.suppress(_Ended),
    ):
        create(config, Air(), KEY).run(sink).send(None)
    for packet in sink.packets:
        check_packet(packet)
    for reading in sink.readings:
        check_reading(reading)
    return bool(sink.packets or sink.readings)


def _modem(kind, data):
    return _converse(PacketRadio(kind=kind, port="script"), data.split(CUT))


def _replies(*lines):
    return CUT.join(line.encode() + b"\r\n" if line else b"" for line in lines)


def _kiss(*frames):
    return CUT.join(KissFrame(raw[0], raw[1:]).encode() if raw else b"" for raw in map(bytes.fromhex, frames))


def _with_checksums(data):
    return [b"\0%b\0" % cobs.encode(body + crc32(body).to_bytes(4, "little")) for body in data.split(CUT)]


def _however_cut(make, data):
    """What a splitter gives for the input in one read, and in parts."""
    parts, splitter = data.split(CUT), make()
    whole = make().feed(b"".join(parts))
    return whole, [item for part in parts for item in splitter.feed(part)]


@target(b"".join(map(encode_frame, FRAMES)), BODIES)
def frames(data):
    """The decoder never raises, gives the same however the stream is cut, and decodes the next good frame."""
    whole, cut = _however_cut(FrameDecoder, data + CUT + encode_frame(Status.SENT))
    assert repr(whole) == repr(cut)
    assert whole[-1] is Status.SENT
    checked = FrameDecoder().feed(b"".join(_with_checksums(data)))
    good = [frame for frame in whole[:-1] + checked if not isinstance(frame, ProtocolError)]
    assert FrameDecoder().feed(b"".join(map(encode_frame, good))) == good
    return bool(good)


@target(_kiss("00c0dbdcdd", "2350"))
def kiss(data):
    """The splitter never raises, gives the same however the stream is cut, and finds the next good frame."""
    last = KissFrame(0, data[:255].replace(CUT[:1], b""))
    whole, cut = _however_cut(KissSplitter, data + CUT + last.encode())
    assert whole == cut
    assert whole[-1] == last
    return any(frame.command == 0 for frame in whole[:-1])


@target(b"\na,b,-60\r\nK\xc3\xbcche, 7,-80.5,6.25\n", b"de12,7,-80\n" + CUT + b"node12,7,-81\n7,node12,-79\n")
def text(data):
    """Lines are the same however the stream is cut, and each is rejected or a reading within the limits."""
    whole, cut = (
        [len(line) > MAX_LINE_BYTES or line for line in x] for x in _however_cut(LineSplitter, data)
    )
    assert whole == cut
    return _converse(TextRadio(kind="text", port="script"), data.split(CUT))


@target(BODIES)
def bridge(data):
    """Frames with good checksums raise only a printable RadioError, and give packets within the limits."""
    return _converse(PacketRadio(kind="framed", port="script"), _with_checksums(data))


@target(
    _replies(
        *("OK", "", "", "OK", "AT+NWM=0", "OK", "AT+SYNCWORD=3444", "OK", "OK"),
        *(*["AT_COMMAND_NOT_FOUND"] * 5, "AT_PARAM_ERROR", "AT+P2P=1", "OK", "OK", "OK"),
        *("+EVT:RXP2P:-80:7:20AB", "+EVT:RXP2P RECEIVE TIMEOUT", "OK", "", "AT_BUSY_ERROR"),
        *("+EVT:RXP2P RECEIVE ERROR", "Current Work Mode: LoRa P2P."),
    )
)
def rak3172(data):
    """Replies raise only a printable RadioError, and give packets within the limits."""
    return _modem("rak3172", data)


@target(
    _replies(
        *("+AT: OK", "", "", "+MODE: TEST", "+TEST: STOP", "+TEST: RFCFG F:868100000", "+TEST: RXLRPKT"),
        *("+TEST: LEN:2, RSSI:-80, SNR:7", '+TEST: RX "20AB"', "", "+TEST: RFCFG F:868100000", "ERROR(-1)"),
    )
)
def wio_e5(data):
    """Replies raise only a printable RadioError, and give packets within the limits."""
    return _modem("wio-e5", data)


@target(
    _replies(
        *("RN2483 1.0.5 Oct 31 2018", "", "", "4294967245", *["ok"] * 12),
        *("radio_rx  20AB", "-80", "7", "ok", "radio_err", "ok", "", "ok", "12", "busy", "invalid_param"),
    )
)
def rn2483(data):
    """Replies raise only a printable RadioError, and give packets within the limits."""
    return _modem("rn2483", data)


@target(
    _kiss(
        *("0846", "", "", "500150", "5103b4", "0600", "0133be27a0", "020001e848", "030e", "0407", "0505"),
        *("0601", "2350", "241c", "0020ab", "", "0601", "55f8", "9001"),
    )
)
def rnode(data):
    """Replies raise only a printable RadioError, and give packets within the limits."""
    return _modem("rnode", data)
