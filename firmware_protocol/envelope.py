"""The message in which a gateway forwards a packet that it heard, over MQTT."""

import struct
from typing import NamedTuple

from firmware_protocol.errors import ProtocolError
from firmware_protocol.fields import (
    MAX_PACKET_BYTES,
    check_packet,
    pack_rssi,
    pack_snr,
    signed,
    unpack_snr,
    verify,
)

_MAGIC = 0x45  # odd, as no beacon's first byte is, so neither's tag can pass for the other's
_VERSION = 1
_HEADER = struct.Struct("<BBhbB")
_TAG_BYTES = 16
_MAX_RECEIVER_CHARS = 64
_MAX_BYTES = _HEADER.size + MAX_PACKET_BYTES + 4 * _MAX_RECEIVER_CHARS + _TAG_BYTES


class Envelope(NamedTuple):
    """A packet, still to be authenticated itself, and who heard it how well."""

    payload: bytes
    receiver: str  # 1 to 64 characters
    rssi_dbm: float  # the signal alone, without noise; kept to a quarter of a dB
    snr_db: float | None


def encode_envelope(envelope: Envelope, key: bytes) -> bytes:
    check_packet(envelope.payload)
    if not 0 < len(envelope.receiver) <= _MAX_RECEIVER_CHARS:
        raise ValueError(f"a receiver's id has 1 to {_MAX_RECEIVER_CHARS} characters")
    measured = pack_rssi(envelope.rssi_dbm), pack_snr(envelope.snr_db)
    header = _HEADER.pack(_MAGIC, _VERSION, *measured, len(envelope.payload))
    return signed(header + envelope.payload + envelope.receiver.encode(), key, _TAG_BYTES)


def decode_envelope(message: bytes, key: bytes) -> Envelope:
    """Raises ProtocolError: `bad_length`, `bad_version`, `bad_tag` or `malformed`."""
    if not _HEADER.size + _TAG_BYTES <= len(message) <= _MAX_BYTES:
        raise ProtocolError("bad_length")
    magic, version, rssi, snr, size = _HEADER.unpack_from(message)
    if (magic, version) != (_MAGIC, _VERSION):
        raise ProtocolError("bad_version")
    verify(message, key, _TAG_BYTES)
    rest = message[_HEADER.size : -_TAG_BYTES]
    try:
        receiver = rest[size:].decode()
    except UnicodeDecodeError:
        raise ProtocolError("malformed") from None
    if not size or not 0 < len(receiver) <= _MAX_RECEIVER_CHARS:
        raise ProtocolError("malformed")
    return Envelope(rest[:size], receiver, rssi / 4, unpack_snr(snr))
