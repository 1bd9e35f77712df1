"""A node's table of whom it heard, and whose turn it is to be reported."""

from bisect import bisect_left
from typing import NamedTuple

from firmware_protocol.beacon import MAX_NODE_ID, Beacon, is_wide
from firmware_protocol.errors import ProtocolError

_REMEMBERED_INTERVALS = 64  # of a neighbour that has gone quiet; well short of the 256 that a report can name


class Neighbour(NamedTuple):
    """The newest beacon heard from one neighbour."""

    counter: int
    rssi_dbm: int
    snr_db: float | None
    heard_ms: int
    expires_ms: int


class NeighbourReport(NamedTuple):
    entries: dict[int, Neighbour]  # by ascending id
    first: int
    last: int
    overflowed: bool


class NeighbourTable:
    """Holds `size` neighbours, and reports `narrow` at a time, or `wide` if their ids lie far apart."""

    def __init__(self, size: int, narrow: int, wide: int, max_age_ms: int) -> None:
        self._size, self._narrow, self._wide, self._max_age_ms = size, narrow, wide, max_age_ms
        self._entries: dict[int, Neighbour] = {}
        self._unreported: set[int] = set()
        self._cursor = 0
        self._overflowed_until_ms: int | None = None

    def add(self, beacon: Beacon, rssi_dbm: int, snr_db: float | None, now_ms: int) -> None:
        """Keep a reading in place of any older one. Raises ProtocolError: `replay`."""
        known = self._entries.get(beacon.node)
        if known is None:
            if len(self._entries) == self._size and not self._make_room(rssi_dbm, now_ms):
                return
        elif beacon.counter <= known.counter and now_ms < known.expires_ms:
            raise ProtocolError("replay")
        expires_ms = now_ms + _REMEMBERED_INTERVALS * round(beacon.interval_s * 1000)
        self._entries[beacon.node] = Neighbour(beacon.counter, rssi_dbm, snr_db, now_ms, expires_ms)
        self._unreported.add(beacon.node)

    def report(self, now_ms: int) -> NeighbourReport:
        """Take out the readings for the next beacon. None is given twice."""
        entries, oldest_ms = self._entries, now_ms - self._max_age_ms
        recent = [node for node in self._unreported if entries[node].heard_ms >= oldest_ms]
        ids = sorted([node for node in recent if now_ms < entries[node].expires_ms])
        turn = bisect_left(ids, self._cursor)
        queue = ids[turn:] + ids[:turn]
        count = self._wide if is_wide(sorted(queue[: self._narrow])) else self._narrow
        first, last = 0, MAX_NODE_ID
        if count < len(queue):
            first, last = self._cursor, (queue[count] - 1) & MAX_NODE_ID
            self._cursor = queue[count]
        self._unreported = set(queue[count:])
        overflowed = self._overflowed_until_ms is not None and now_ms <= self._overflowed_until_ms
        return NeighbourReport(
            {node: entries[node] for node in sorted(queue[:count])}, first, last, overflowed
        )

    def _make_room(self, rssi_dbm: int, now_ms: int) -> bool:
        """Drop a neighbour that has expired, or else the weakest if it is weaker than the newcomer."""
        alive, weakest_dbm, node = min(
            (now_ms < entry.expires_ms, entry.rssi_dbm, node) for node, entry in self._entries.items()
        )
        if alive:
            self._overflowed_until_ms = now_ms + self._max_age_ms
            if weakest_dbm >= rssi_dbm:
                return False
        del self._entries[node]
        self._unreported.discard(node)
        return True
