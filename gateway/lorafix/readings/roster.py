"""The nodes that the gateway knows, and whether each is still there. Times are monotonic seconds."""

import heapq
import math
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from lorafix.limits import MAX_NODES
from lorafix.site.ids import as_eui, loose_id

SHORTEST_TIMEOUT_S, FIRST_TIMEOUT_S = 30.0, 1800.0  # however often a node sends; until its pace is known
LORAWAN_TIMEOUTS_S = 3 * 3600.0, 25 * 3600.0  # the same two: many sensors send on events, or else once a day
TIMEOUT_INTERVALS = 5  # of the interval that a beacon states
TIMEOUT_GAPS = 3  # of the longest recent silence, which covers lossy links, irregular senders and bursts
FEWEST_GAPS, GAPS_KEPT = 4, 32
SAME_BEACON_S = 0.3  # sightings closer than this are of one packet
FORGET_AFTER_S = 30 * 86_400.0
ROOM_MADE = 20  # places freed at a time


@dataclass(slots=True, eq=False)
class RosterEntry:
    """One node's comings and goings."""

    id: str
    index: int  # its number in arrays; reused after the node is forgotten
    last_seen_s: float  # or when it was added, until it is heard
    name: str | None = None  # as its LoRaWAN server calls it
    online: bool | None = None  # None: neither heard nor timed out since the daemon started
    heard: bool = False  # since the daemon started
    since_s: float = math.inf  # when it came online
    pace_timeout_s: float | None = None  # from its pace, perhaps in an earlier run
    idle_before_s: float = 0.0  # silence in earlier runs
    interval_s: float | None = None  # as its beacons state
    battery_percent: int | None = None
    reports_all: bool = True  # whether a neighbour that it does not mention is one that it does not hear
    spelled_exactly: bool = False  # its id has come from the air just as it is here
    lorawan: bool = False  # a LoRaWAN device or gateway
    _gaps_s: list[float] = field(default_factory=list)  # the longest silence of each recent stretch of time
    _gaps_seen: int = 0
    _longest_s: float = 0.0
    _usual_s: float = 0.0  # the median of `_gaps_s`, which an outage does not raise
    _packet_s: float = -math.inf  # when its latest packet was first seen
    _stretch_s: float = -math.inf  # when the latest stretch began

    @property
    def timeout_s(self) -> float:
        return self.pace_timeout_s or max(self._first_timeout_s, TIMEOUT_GAPS * self._longest_s)

    @property
    def round_s(self) -> float:
        """About how long it takes to send once; 0 if that is not known."""
        return self.interval_s or self._longest_s

    @property
    def listening_until_s(self) -> float:
        """Until when it can be taken to be up. What it misses after that may not have been too far away."""
        grace_s = self._allowance_s(TIMEOUT_GAPS * self._usual_s) / 2
        return self.last_seen_s + grace_s if self.online else -math.inf

    def idle_s(self, now_s: float) -> float:
        return self.idle_before_s + now_s - self.last_seen_s

    def saw(self, time_s: float) -> None:
        if self.heard and time_s <= self.last_seen_s:
            return
        limits_s = self._shortest_timeout_s, self._first_timeout_s  # any other is an earlier run's pace
        if not self.heard and self.pace_timeout_s and self.pace_timeout_s not in limits_s:
            self._gaps_s, self._gaps_seen = [self.pace_timeout_s / TIMEOUT_GAPS] * 2, GAPS_KEPT
            self._stretch_s = time_s
        if (gap_s := time_s - self._packet_s) > SAME_BEACON_S:
            self._packet_s = time_s
            if self.heard and (self.online or not self.interval_s):  # missing a stated interval is no pace
                self._note_gap(gap_s, time_s)
        if not self.online:
            self.online, self.since_s = True, time_s
        self.heard, self.last_seen_s, self.idle_before_s = True, time_s, 0.0
        if self.interval_s or self._gaps_seen >= FEWEST_GAPS:
            self.pace_timeout_s = max(self._shortest_timeout_s, self._timeout_from_pace_s())
        elif self.lorawan:  # so that it outlasts a restart, after which the node's kind is unknown
            self.pace_timeout_s = self.timeout_s

    @property
    def _shortest_timeout_s(self) -> float:
        return LORAWAN_TIMEOUTS_S[0] if self.lorawan else SHORTEST_TIMEOUT_S

    @property
    def _first_timeout_s(self) -> float:
        return LORAWAN_TIMEOUTS_S[1] if self.lorawan else FIRST_TIMEOUT_S

    def _allowance_s(self, silence_s: float) -> float:
        return max(TIMEOUT_INTERVALS * (self.interval_s or 0), silence_s)

    def _timeout_from_pace_s(self) -> float:
        """The longest of a few gaps says little of the next, so the margin starts wide.

        With the added term, a node that sends at random outlasts its timeout once in a few hundred gaps.
        """
        usual_s = self._allowance_s(TIMEOUT_GAPS * self._longest_s)
        if self.interval_s or self._gaps_seen >= GAPS_KEPT:
            return usual_s
        wary_s = self._allowance_s((TIMEOUT_GAPS + 100 / self._gaps_seen**2) * self._longest_s)
        return max(usual_s, min(wary_s, self._first_timeout_s))

    def _note_gap(self, gap_s: float, time_s: float) -> None:
        """A quick run of packets shares one entry, so that a burst does not push out the pause before it."""
        self._gaps_seen += 1
        if time_s - self._stretch_s < self._shortest_timeout_s / TIMEOUT_GAPS:
            self._gaps_s[-1] = max(self._gaps_s[-1], gap_s)
        else:
            self._gaps_s, self._stretch_s = [*self._gaps_s[1 - GAPS_KEPT :], gap_s], time_s
        ordered_s = sorted(self._gaps_s)
        *shorter_s, longest_s = ordered_s
        self._usual_s = ordered_s[len(shorter_s) // 2]
        once_away = shorter_s and longest_s > self._first_timeout_s  # such a silence must recur to count
        self._longest_s = shorter_s[-1] if once_away else longest_s


class Roster:
    def __init__(self) -> None:
        self.by_id: dict[str, RosterEntry] = {}
        self.by_index: list[RosterEntry | None] = []
        self._by_loose_id: dict[str, list[RosterEntry]] = {}
        self._free: list[int] = []
        self._names: tuple[str, ...] | None = None

    def __iter__(self) -> Iterator[RosterEntry]:
        return iter(self.by_id.values())

    @property
    def full(self) -> bool:
        return len(self.by_id) >= MAX_NODES

    @property
    def names(self) -> tuple[str, ...]:
        """The ids by index, with "" for a free one. It is the same object until a node comes or goes."""
        if self._names is None:
            self._names = tuple(node.id if node else "" for node in self.by_index)
        return self._names

    def find(self, spelling: str) -> RosterEntry | None:
        """The node of this id, or else the only one whose id differs just in case, zeros or the like."""
        if node := self.by_id.get(spelling) or self.by_id.get(as_eui(spelling)):
            return node
        alike = self._by_loose_id.get(loose_id(spelling), ())
        return alike[0] if len(alike) == 1 else None

    def id_of(self, on_air: str) -> str:
        """Whom an id on the air stands for. Two spellings that are both on the air are two nodes."""
        if node := self.by_id.get(on_air):
            node.spelled_exactly = True
        elif (node := self.find(on_air)) and not node.spelled_exactly:
            return node.id
        return on_air

    def add(self, node_id: str, now_s: float) -> RosterEntry:
        """The node of this id, new if need be. Only a node that the config names may overfill the roster."""
        if node_id not in self.by_id:
            if not self._free:
                self._free.append(len(self.by_index))
                self.by_index.append(None)
            index, self._names = self._free.pop(), None
            self.by_index[index] = self.by_id[node_id] = RosterEntry(node_id, index, now_s)
            self._by_loose_id.setdefault(loose_id(node_id), []).append(self.by_id[node_id])
        return self.by_id[node_id]

    def remove(self, node: RosterEntry) -> None:
        del self.by_id[node.id]
        alike = self._by_loose_id[loose_id(node.id)]
        alike.remove(node)
        if not alike:
            del self._by_loose_id[loose_id(node.id)]
        self.by_index[node.index] = self._names = None
        self._free.append(node.index)

    def time_out(self, now_s: float) -> None:
        """Mark the nodes that have been quiet too long as offline."""
        timeouts_s = [node.pace_timeout_s for node in self if node.heard and node.pace_timeout_s]
        unheard_s = 2 * max(timeouts_s) if timeouts_s else FIRST_TIMEOUT_S  # as slow as the others
        for node in self:
            timeout_s = node.timeout_s if node.heard or node.pace_timeout_s else unheard_s
            if node.online is not False and now_s - node.last_seen_s > timeout_s:
                node.online = False

    def expendable(self, now_s: float, keep: Container[str]) -> list[RosterEntry]:
        """The nodes that are long gone; while the roster is full, those that have been away longest."""
        away = [node for node in self if node.online is False and node.id not in keep]
        if self.full:
            return heapq.nlargest(ROOM_MADE, away, key=lambda node: node.idle_s(now_s))
        return [node for node in away if node.idle_s(now_s) > FORGET_AFTER_S]
