"""The packet that every node broadcasts."""

import struct
from itertools import accumulate
from operator import neg, sub
from typing import NamedTuple

from firmware_protocol.errors import ProtocolError
from firmware_protocol.fields import MAX_PACKET_BYTES, nearest, pack_snr, signed, unpack_snr, verify

MAX_NODE_ID = 0xFFFF
MAX_COUNTER = 0xFFFF_FFFE  # so that the counter after it can still be stored in 32 bits
MAX_READING_AGE = 8  # intervals of the reporting node

_VERSION = 1
_SPLIT, _WIDE, _SLOTTED, _DEAF, _OVERFLOWED = 1, 2, 4, 8, 16  # an RNode takes bit 0 to mean half a packet
_HEADER = struct.Struct("<BHIbBHHH")
_TAG_BYTES = 6
_NO_BATTERY = 255
_INTERVAL_UNITS_MS = (1, 10, 1_000, 10_000)  # chosen by the top two bits of the field
_INTERVAL_STEPS = 0x3FFF
_SNR_DB = tuple(unpack_snr(quarters) for quarters in (*range(128), *range(-128, 0)))  # by unsigned byte


class Beacon(NamedTuple):
    """A node's own facts, and its report: four parallel tuples with one place per neighbour."""

    node: int
    counter: int  # rises with every beacon, and jumps ahead at a reboot
    tx_power_dbm: int
    interval_s: float  # the mean time between this node's beacons
    battery_percent: int | None = None
    neighbours: tuple[int, ...] = ()  # ascending ids
    rssi_dbm: tuple[int, ...] = ()  # the signal alone, without noise
    snr_db: tuple[float | None, ...] = ()
    heard_counters: tuple[int, ...] = ()  # the low 8 bits of the counter of each beacon measured
    first: int = 0  # the ids reported on, both ends included; they wrap round if first > last
    last: int = MAX_NODE_ID
    listens: bool = True  # false for a tag that only transmits
    overflowed: bool = False  # the node hears more neighbours than its table holds
    timebase: int | None = None  # with time slots, the node whose clock they descend from

    def covers(self, node: int) -> bool:
        """Whether that node, if missing from `neighbours`, was "not heard" rather than "not reported".

        Not heard means: not since the last beacon that covered it, or for MAX_READING_AGE intervals.
        """
        in_range = (node - self.first) & MAX_NODE_ID <= (self.last - self.first) & MAX_NODE_ID
        return in_range and self.listens and not self.overflowed and node != self.node


def beacon_bytes(neighbours: int, *, slotted: bool = False, wide: bool = False) -> int:
    """The size of a beacon. It is wide when two successive neighbours' ids differ by more than 255."""
    report = 5 * neighbours if wide or not neighbours else 4 * neighbours + 1
    return _HEADER.size + 2 * slotted + report + _TAG_BYTES


def neighbours_within(size: int, *, slotted: bool, wide: bool) -> int:
    """The most neighbours that a beacon of this many bytes holds."""
    room = size - beacon_bytes(0, slotted=slotted)
    return room // 5 if wide else max(room - 1, 0) // 4


def is_wide(ascending_ids: list[int] | tuple[int, ...]) -> bool:
    return max(map(sub, ascending_ids[1:], ascending_ids), default=0) > 255


def pack_interval(interval_s: float) -> int:
    """The field for the shortest interval that can be sent and is no shorter than this one."""
    if 0.001 <= interval_s <= _INTERVAL_STEPS * _INTERVAL_UNITS_MS[-1] / 1000:
        for scale, unit_ms in enumerate(_INTERVAL_UNITS_MS):
            steps = -(-round(interval_s * 1000) // unit_ms)
            if steps <= _INTERVAL_STEPS:
                return scale << 14 | steps
    raise ValueError(f"a beacon interval is between 1 ms and 45 hours, not {interval_s:g} s")


def unpack_interval_ms(field: int) -> int:
    return (field & _INTERVAL_STEPS) * _INTERVAL_UNITS_MS[field >> 14]


def encode_beacon(beacon: Beacon, key: bytes) -> bytes:
    """The packet to transmit. Measurements are rounded; anything else that does not fit is a ValueError."""
    ids = beacon.neighbours
    gaps = list(map(sub, ids[1:], ids))
    if not len(ids) == len(beacon.rssi_dbm) == len(beacon.snr_db) == len(beacon.heard_counters):
        raise ValueError("each neighbour needs an RSSI, an SNR and a counter")
    if min(gaps, default=1) < 1 or beacon.node in ids or (ids and ids[-1] > MAX_NODE_ID):
        raise ValueError("neighbours are other nodes' 16-bit ids, in ascending order")
    if beacon.battery_percent is not None and not 0 <= beacon.battery_percent <= 100:
        raise ValueError(f"a battery holds 0 to 100 percent, not {beacon.battery_percent}")
    if beacon.counter > MAX_COUNTER:
        raise ValueError(f"a counter is at most {MAX_COUNTER}")
    wide, slotted = is_wide(ids), beacon.timebase is not None
    if beacon_bytes(len(ids), slotted=slotted, wide=wide) > MAX_PACKET_BYTES:
        raise ValueError(f"{len(ids)} neighbours do not fit in one packet")
    flags = _WIDE * wide | _SLOTTED * slotted | _DEAF * (not beacon.listens) | _OVERFLOWED * beacon.overflowed
    try:
        body = _HEADER.pack(
            _VERSION << 5 | flags,
            beacon.node,
            beacon.counter,
            beacon.tx_power_dbm,
            _NO_BATTERY if beacon.battery_percent is None else beacon.battery_percent,
            pack_interval(beacon.interval_s),
            beacon.first,
            beacon.last,
        )
        if slotted:
            body += struct.pack("<H", beacon.timebase)
        if ids:
            body += struct.pack(
                f"<H{len(gaps)}{'H' if wide else 'B'}{len(ids)}B{len(ids)}b{len(ids)}B",
                ids[0],
                *gaps,
                *[-nearest(rssi, -255, 0) for rssi in beacon.rssi_dbm],
                *map(pack_snr, beacon.snr_db),
                *beacon.heard_counters,
            )
    except struct.error as error:
        raise ValueError(f"a beacon field is out of range: {error}") from error
    return signed(body, key, _TAG_BYTES)


def decode_beacon(packet: bytes, key: bytes) -> Beacon:
    """Authenticate and unpack a packet. Whether it is a replay is for ReplayGuard or Node to say.

    Raises ProtocolError: `bad_length`, `bad_version`, `bad_tag` (not this site's key) or `malformed`.
    """
    if not _HEADER.size + _TAG_BYTES <= len(packet) <= MAX_PACKET_BYTES:
        raise ProtocolError("bad_length")
    flags, node, counter, power, battery, interval, first, last = _HEADER.unpack_from(packet)
    if flags >> 5 != _VERSION or flags & _SPLIT:
        raise ProtocolError("bad_version")
    verify(packet, key, _TAG_BYTES)

    start, end = _HEADER.size + 2 * bool(flags & _SLOTTED), len(packet) - _TAG_BYTES
    count, spare = divmod(end - start, 5) if flags & _WIDE or start == end else divmod(end - start - 1, 4)
    if spare or count < (start != end) or not interval & _INTERVAL_STEPS or 100 < battery < _NO_BATTERY:
        raise ProtocolError("malformed")
    rssi_at = end - 3 * count
    ids = _decode_ids(packet[start:rssi_at], bool(flags & _WIDE)) if count else ()
    if node in ids or counter > MAX_COUNTER:
        raise ProtocolError("malformed")
    return Beacon(
        node,
        counter,
        power,
        unpack_interval_ms(interval) / 1000,
        None if battery == _NO_BATTERY else battery,
        ids,
        tuple(map(neg, packet[rssi_at : rssi_at + count])),
        tuple([_SNR_DB[byte] for byte in packet[rssi_at + count : end - count]]),
        tuple(packet[end - count : end]),
        first,
        last,
        not flags & _DEAF,
        bool(flags & _OVERFLOWED),
        packet[start - 2] | packet[start - 1] << 8 if flags & _SLOTTED else None,
    )


def _decode_ids(column: bytes, wide: bool) -> tuple[int, ...]:
    gaps = struct.unpack_from(f"<{len(column) // 2 - 1}H", column, 2) if wide else column[2:]
    ids = tuple(accumulate(gaps, initial=column[0] | column[1] << 8))
    if 0 in gaps or ids[-1] > MAX_NODE_ID:
        raise ProtocolError("malformed")
    return ids
