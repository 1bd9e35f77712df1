"""The `framed` serial format between a host and a bridge: a microcontroller with a transceiver."""

import struct
from binascii import crc32
from dataclasses import astuple
from enum import IntEnum
from typing import NamedTuple

from cobs import cobs

from firmware_protocol.air import AirProfile, signal_dbm
from firmware_protocol.errors import ProtocolError
from firmware_protocol.fields import MAX_PACKET_BYTES, check_packet, pack_rssi, pack_snr, unpack_snr

_HEARD, _STATUS, _CONFIGURE, _TRANSMIT = 0x10, 0x11, 0x12, 0x13  # the high four bits are the version
_HEARD_HEADER = struct.Struct("<BBhb")
_PROFILE = struct.Struct("<BIBIbBB")
_CRC_BYTES = 4
_MAX_ENCODED_BYTES = _HEARD_HEADER.size + MAX_PACKET_BYTES + _CRC_BYTES + 2  # COBS adds up to two


class Heard(NamedTuple):
    """Bridge to host: a packet from the air."""

    payload: bytes
    rssi_dbm: float
    snr_db: float | None
    includes_noise: bool = False

    @property
    def signal_dbm(self) -> float:
        """The RSSI of the signal alone, whichever kind the bridge sent."""
        if self.includes_noise and self.snr_db is not None:
            return signal_dbm(self.rssi_dbm, self.snr_db)
        return self.rssi_dbm


class Status(IntEnum):
    """Bridge to host: news of a boot, or the one answer to each Configure and Transmit."""

    BOOTED = 0  # the bridge needs a Configure
    CONFIGURED = 1
    SENT = 2  # the packet has left, and the bridge is listening again
    REFUSED = 3  # the radio failed or does not take these settings, or a Transmit came before any Configure


class Configure(NamedTuple):
    """Host to bridge: set the radio and listen."""

    profile: AirProfile


class Transmit(NamedTuple):
    """Host to bridge: send this packet now. The host keeps to the duty cycle."""

    payload: bytes


Frame = Heard | Status | Configure | Transmit


def encode_frame(frame: Frame) -> bytes:
    """The bytes for the serial port, with a zero at each end so that earlier noise costs nothing."""
    if isinstance(frame, Heard):
        check_packet(frame.payload)
        measured = pack_rssi(frame.rssi_dbm), pack_snr(frame.snr_db)
        body = _HEARD_HEADER.pack(_HEARD, frame.includes_noise, *measured) + frame.payload
    elif isinstance(frame, Status):
        body = bytes((_STATUS, frame))
    elif isinstance(frame, Configure):
        body = _PROFILE.pack(_CONFIGURE, *astuple(frame.profile))
    else:
        check_packet(frame.payload)
        body = bytes((_TRANSMIT,)) + frame.payload
    return b"\0%b\0" % cobs.encode(body + crc32(body).to_bytes(_CRC_BYTES, "little"))


class FrameDecoder:
    """Turns a serial stream, cut anywhere, into frames. It never raises, and holds one frame at most."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[Frame | ProtocolError]:
        """The frames that this data completes, in order, with an error in the place of each bad one.

        Reasons: `frame_too_long`, `bad_cobs`, `bad_crc`, `unknown_frame` and `malformed`.
        """
        skipping = len(self._partial) > _MAX_ENCODED_BYTES  # the rest of a frame that was already refused
        *pieces, rest = (self._partial + data).split(b"\0")
        self._partial = rest[: _MAX_ENCODED_BYTES + 1]
        if len(rest) > _MAX_ENCODED_BYTES:
            pieces.append(rest)  # refused now, as a stream with no zeros in it would otherwise pass unnoticed
        results: list[Frame | ProtocolError] = []
        for piece in filter(None, pieces[skipping:]):
            try:
                results.append(_parse(_unwrap(piece)))
            except ProtocolError as error:
                results.append(ProtocolError(error.reason))  # without the traceback, which holds the data
        return results


def _unwrap(piece: bytes) -> bytes:
    if len(piece) > _MAX_ENCODED_BYTES:
        raise ProtocolError("frame_too_long")
    try:
        decoded: bytes = cobs.decode(piece)
    except cobs.DecodeError:
        raise ProtocolError("bad_cobs") from None
    body = decoded[:-_CRC_BYTES]
    if not body or crc32(body) != int.from_bytes(decoded[-_CRC_BYTES:], "little"):
        raise ProtocolError("bad_crc")
    return body


def _parse(body: bytes) -> Frame:
    try:
        if body[0] == _HEARD:
            _, flags, rssi, snr = _HEARD_HEADER.unpack_from(body)
            payload = body[_HEARD_HEADER.size :]
            check_packet(payload)
            return Heard(payload, rssi / 4, unpack_snr(snr), bool(flags & 1))
        if body[0] == _STATUS:
            return Status(struct.unpack("<xB", body)[0])
        if body[0] == _CONFIGURE:
            return Configure(AirProfile(*_PROFILE.unpack(body)[1:]))
        if body[0] == _TRANSMIT:
            check_packet(body[1:])
            return Transmit(body[1:])
    except (struct.error, ValueError):
        raise ProtocolError("malformed") from None
    raise ProtocolError("unknown_frame")
