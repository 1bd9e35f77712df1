"""What the formats share: the tag that authenticates them and the units of a measurement."""

import hmac
import math

from firmware_protocol.errors import ProtocolError

KEY_BYTES = 16
MAX_PACKET_BYTES = 255  # the most that a LoRa packet holds
NO_SNR = -128  # in a field of signed quarter dB


def signed(body: bytes, key: bytes, tag_bytes: int) -> bytes:
    """The body followed by the start of its HMAC-SHA256."""
    if len(key) != KEY_BYTES:
        raise ValueError(f"the site key has {KEY_BYTES} bytes, not {len(key)}")
    return body + hmac.digest(key, body, "sha256")[:tag_bytes]


def verify(data: bytes, key: bytes, tag_bytes: int) -> None:
    if not hmac.compare_digest(data, signed(data[:-tag_bytes], key, tag_bytes)):
        raise ProtocolError("bad_tag")


def nearest(value: float, low: int, high: int) -> int:
    """Rounded half upwards, and held within the limits."""
    return low if value <= low else high if value >= high else math.floor(value + 0.5)


def pack_rssi(rssi_dbm: float) -> int:
    """Quarter dB in 16 signed bits."""
    return nearest(rssi_dbm * 4, -32768, 32767)


def pack_snr(snr_db: float | None) -> int:
    """Quarter dB in 8 signed bits."""
    return NO_SNR if snr_db is None else nearest(snr_db * 4, -127, 127)


def unpack_snr(quarters: int) -> float | None:
    return None if quarters == NO_SNR else quarters / 4


def check_packet(payload: bytes) -> None:
    if not 0 < len(payload) <= MAX_PACKET_BYTES:
        raise ValueError(f"a packet has 1 to {MAX_PACKET_BYTES} bytes, not {len(payload)}")
