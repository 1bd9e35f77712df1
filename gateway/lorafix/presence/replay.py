"""Presence in a recording, step by step, as the daemon would have found it."""

import math
from collections.abc import Iterator

import numpy as np

from lorafix.presence.monitor import Monitor, Step
from lorafix.presence.types import Method
from lorafix.readings.columns import Readings
from lorafix.site.model import Site
from lorafix.track.events import Event

MIN_STEP_S = 0.25  # readings closer in time than this are taken together


def replay(
    readings: Readings, site: Site, method: Method = "auto", empty_until_s: float = -math.inf
) -> Iterator[Step]:
    """The readings may be in any order. A step uses no reading later than its own time."""
    readings = readings.rows(
        np.lexsort((readings.rssi_dbm, readings.channel, readings.rx, readings.tx, readings.time_s))
    )
    monitor, time_s = Monitor(site, method, empty_until_s), readings.time_s
    events = _node_events(readings, site)
    event = next(events, None)
    start, now_s = 0, -math.inf
    while start < len(readings):
        due = int(np.searchsorted(time_s, now_s + MIN_STEP_S))
        now_s = float(time_s[min(max(start, due), len(readings) - 1)])
        end = int(np.searchsorted(time_s, now_s, side="right"))
        while event and event.time_s <= now_s:
            monitor.handle(event)
            event = next(events, None)
        monitor.add(readings.rows(slice(start, end)))
        yield monitor.update(now_s)
        start = end


def _node_events(readings: Readings, site: Site) -> Iterator[Event]:
    """What the daemon would have published of the nodes. Anchors alone need no locating."""
    if not site.anchors.keys() >= set(readings.nodes):
        from lorafix.track.replay import TrackReplay

        yield from TrackReplay(readings, site)
