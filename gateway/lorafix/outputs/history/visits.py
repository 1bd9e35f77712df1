"""A track as stays in zones, and their totals. The fields are the columns that users get."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from lorafix.outputs.history.archive import HistoryEntry
from lorafix.outputs.history.schema import Gap


class Visit(NamedTuple):
    time: float
    until: float
    seconds: float
    node: str
    zone: str | None  # None in no zone, and in a gap
    floor: str | None
    on_site: bool | None
    gap: Gap | None  # "unknown" if it was heard but not located


class ZoneTime(NamedTuple):
    node: str
    zone: str | None
    floor: str | None
    on_site: bool | None
    gap: Gap | None
    seconds: float
    visits: int


def visits(entries: Iterable[HistoryEntry]) -> list[Visit]:
    """A gap ends a visit, and counts for no zone: nothing says that the node stayed."""
    found: list[Visit] = []
    for entry in entries:
        place, began_s = entry.position, entry.time_s
        gap = entry.gap or ("unknown" if place.x is None and place.zone is None else None)
        where = place.node, place.zone, place.floor, place.on_site, gap
        if found and found[-1][3:] == where and found[-1].until == began_s:
            began_s = found.pop().time
        found.append(Visit(began_s, entry.until_s, round(entry.until_s - began_s, 3), *where))
    return found


def time_per_zone(stays: Iterable[Visit]) -> list[ZoneTime]:
    """For each node the longest first, and then its gaps."""
    lengths_s = defaultdict(list)
    for stay in stays:
        lengths_s[stay[3:]].append(stay.seconds)
    totals = [ZoneTime(*where, round(sum(each), 3), len(each)) for where, each in lengths_s.items()]
    return sorted(totals, key=lambda total: (total.node, total.gap is not None, -total.seconds))
