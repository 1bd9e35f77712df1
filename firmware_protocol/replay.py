"""The gateway's defence against recorded beacons, which also makes each reading count once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from firmware_protocol.beacon import MAX_NODE_ID, MAX_READING_AGE, Beacon
from firmware_protocol.errors import ProtocolError
from firmware_protocol.schedule import JITTER

LATE_S = 2.0  # how long after its first arrival a beacon may still come in through other receivers
_KEPT = 8  # beacons remembered per node, and so the furthest that one may arrive out of order
_T = TypeVar("_T")


class Admission(NamedTuple):
    """What counts, of one arrival of a beacon."""

    report: bool  # its neighbour list and the node's own facts: true for the first arrival only
    reading: bool  # the RSSI at which this receiver heard it


class Sent(NamedTuple):
    """The beacon that a reported reading measured. Fields are None if the gateway never heard its sender."""

    counter: int | None
    time_s: float  # when it arrived here; if it never did, an estimate
    tx_power_dbm: int | None


@dataclass(slots=True)
class _Counters:
    closed: int  # this counter and all below it are refused
    restored: bool = False
    interval_s: float = 0.0
    newest: tuple[int, float, int] | None = None  # counter, time and power
    recent: dict[int, Sent] = field(default_factory=dict)  # by the counter's low 8 bits, oldest first
    arriving: dict[int, tuple[float, set[str]]] = field(default_factory=dict)  # first time and receivers


class ReplayGuard:
    """Remembers the counters of the `max_nodes` nodes heard last. Times are any monotonic seconds.

    `counters` is what `export` gave before a restart.
    """

    def __init__(self, counters: Mapping[int, int] | None = None, max_nodes: int = MAX_NODE_ID + 1) -> None:
        self._max_nodes = max_nodes
        kept = list((counters or {}).items())[-max_nodes:]
        self._senders = {node: _Counters(counter, restored=True) for node, counter in kept}
        self._listening_since_s: float | None = None

    def admit(self, beacon: Beacon, receiver: str, now_s: float) -> Admission:
        """Judge an authentic beacon as one receiver heard it.

        Raises ProtocolError: `replay` (old), or `duplicate` (this receiver has just delivered it).
        """
        if self._listening_since_s is None:
            self._listening_since_s = now_s
        counter = beacon.counter
        sender = self._senders.get(beacon.node) or _Counters(counter - _KEPT)
        for late in [known for known, (since_s, _) in sender.arriving.items() if now_s - since_s > LATE_S]:
            sender.closed = max(sender.closed, late)
        if counter <= sender.closed:
            raise ProtocolError("replay")

        report = counter not in sender.arriving
        if report:
            self._note(sender, beacon, now_s)
        receivers = sender.arriving[counter][1]
        if receiver in receivers:
            raise ProtocolError("duplicate")
        receivers.add(receiver)
        # A saved counter is out of date, so what passes it may be a recording sent from anywhere,
        # until the node itself has had time to be heard.
        doubtful = sender.restored and now_s - self._listening_since_s < beacon.interval_s * (1 + JITTER)
        return Admission(report, not doubtful)

    def date(self, beacon: Beacon, now_s: float) -> list[Sent | None]:
        """For each neighbour in a report, the beacon that was measured.

        None means that the neighbour sent no such beacon lately: the reporter was played a recording,
        and the reading counts neither as heard nor as silence.
        """
        oldest_s = now_s - MAX_READING_AGE * beacon.interval_s - LATE_S
        dated: list[Sent | None] = []
        for node, low_bits in zip(beacon.neighbours, beacon.heard_counters, strict=True):
            sender = self._senders.get(node)
            sent = sender.recent.get(low_bits) if sender else None
            if sent is None or sent.time_s < oldest_s:
                sent = _missed(sender, low_bits, oldest_s, now_s)
            dated.append(sent)
        return dated

    def forget(self, node: int) -> None:
        """Accept any counter from this node next, as after it was flashed anew."""
        self._senders.pop(node, None)

    def export(self) -> dict[int, int]:
        """The highest counter of each node, for the state file."""
        return {node: max([sender.closed, *sender.arriving]) for node, sender in self._senders.items()}

    def _note(self, sender: _Counters, beacon: Beacon, now_s: float) -> None:
        counter = beacon.counter
        if sender.newest is None or counter > sender.newest[0]:
            sender.newest, sender.interval_s = (counter, now_s, beacon.tx_power_dbm), beacon.interval_s
            sender.closed = max(sender.closed, counter - _KEPT)
        sender.arriving = {known: seen for known, seen in sender.arriving.items() if known > sender.closed}
        sender.arriving[counter] = (now_s, set())
        _put_last(sender.recent, counter & 0xFF, Sent(counter, now_s, beacon.tx_power_dbm), _KEPT)
        _put_last(self._senders, beacon.node, sender, self._max_nodes)


def _put_last(table: dict[int, _T], key: int, value: _T, limit: int) -> None:
    table.pop(key, None)
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]


def _missed(sender: _Counters | None, low_bits: int, oldest_s: float, now_s: float) -> Sent | None:
    """A beacon that did not reach the gateway, if the sender's pace puts it between the two times."""
    if sender is None or sender.newest is None:
        return Sent(None, now_s, None)
    counter, time_s, power = sender.newest
    shortest_s = sender.interval_s * (1 - JITTER)
    most = int((now_s + LATE_S - time_s) / shortest_s)
    steps = most - ((counter + most - low_bits) & 0xFF)  # from the newest, to the last with these bits
    latest_s = time_s + steps * (sender.interval_s * (1 + JITTER) if steps > 0 else shortest_s)
    if latest_s < oldest_s:
        return None
    return Sent(counter + steps, min(max(time_s + steps * sender.interval_s, oldest_s), now_s), power)
