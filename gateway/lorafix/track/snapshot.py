"""What a solve needs of the window: its readings, and whose silence means "too far away"."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats
from lorafix.locate.averaging import average
from lorafix.locate.types import Links
from lorafix.readings.columns import Readings
from lorafix.readings.roster import Roster
from lorafix.track.footprints import Footprint, with_footprints
from lorafix.track.motion import MotionStates

FIRST_ROUNDS = 2.5  # a link that has not been heard after this many rounds is out of reach
SPARSE = 0.7  # with a smaller share of the pairs heard, positions depend on knowing which are out of reach
STALE_SPAN_S, STALE_TIMEOUTS = 1800.0, 12  # a link is gone after the longer of these without a reading


class Snapshot(NamedTuple):
    """Safe to use on another thread. The arrays have an entry for each index of the roster."""

    readings: Readings
    transmits: Flags
    listens: Flags
    moved_s: Floats
    rounds: Floats
    trails: Readings | None
    footprints: list[Footprint]
    fading_db: float
    early: bool  # the site is sparse, and it is too soon to tell which of its pairs are out of reach

    def links(self, footprints: bool = False) -> Links:
        """Among the nodes that have readings."""
        readings = with_footprints(self.readings, self.footprints) if footprints else self.readings
        used = np.zeros(len(readings.nodes), bool)
        used[readings.tx] = used[readings.rx] = True
        number, kept = np.cumsum(used) - 1, np.flatnonzero(used)
        names = tuple(readings.nodes[k] for k in kept.tolist())
        renumbered = replace(readings, nodes=names, tx=number[readings.tx], rx=number[readings.rx])
        transmits = np.append(self.transmits, np.array([each.complete for each in self.footprints], bool))
        listens = np.pad(self.listens, (0, len(self.footprints)))
        return average(renumbered, transmits=transmits[kept], listens=listens[kept])


def take_snapshot(
    states: MotionStates,
    roster: Roster,
    up_since_s: Floats,
    given_s: Floats,
    left_out: Flags,
    footprints: list[Footprint],
) -> Snapshot:
    """`up_since_s` has the end of each gateway's last outage, and NaN for other nodes.

    `given_s` has the time at which each anchor was given its present position.
    """
    _drop_stale_links(states, roster)
    window, moved_s = states.window, states.nodes["moved_s"].copy()
    transmits, listens = _overlapping(states, roster, up_since_s)
    senders, receivers, rounds = np.unique(window.tx), np.unique(window.rx), window.rounds(len(moved_s))
    pairs = len(senders) * len(receivers) - len(np.intersect1d(senders, receivers))
    early = (
        window.links < SPARSE * pairs
        and np.isnan(up_since_s).all()  # an uplink comes with all its receptions
        and transmits[senders].mean() < SPARSE
        and np.median(rounds[senders]) < FIRST_ROUNDS
    )
    readings = window.readings(np.flatnonzero(~left_out[window.tx] & ~left_out[window.rx]))
    trails = states.trails.readings(moved_s)
    listening_s = np.maximum(given_s, moved_s)[listens & ~left_out].max(initial=-np.inf)
    footprints = [each.since(listening_s) for each in footprints]
    return Snapshot(
        readings, transmits, listens, moved_s, rounds, trails, footprints, states.noise.fading_db, bool(early)
    )


def _overlapping(states: MotionStates, roster: Roster, up_since_s: Floats) -> tuple[Flags, Flags]:
    """Senders and listeners, for as many pairs as can be, such that each listener was up while each sent.

    A LoRaWAN uplink comes with all its receptions. Other readings trickle in, so there two rounds are needed.
    """
    window, size, nodes = states.window, len(states.nodes), roster.by_index
    lorawan = np.array([bool(node and node.lorawan) for node in nodes], dtype=bool)
    sent_s = np.full(size, -np.inf)
    np.fmax.at(sent_s, window.tx, np.where(lorawan[window.tx], window.times_s(0), window.times_s(1)))
    until_s = np.array([max(node.listening_until_s, node.last_seen_s) if node else -np.inf for node in nodes])
    listens = np.bincount(window.rx, window.count, size) > 0
    listens &= np.array([bool(node and node.reports_all) for node in nodes], dtype=bool)
    if not listens.any():
        return listens, listens

    # The span ends when most listeners were last known to be up, and begins where it takes in most pairs.
    # Once nobody sends, a listener's silence is no sign that it is down.
    end_s = min(np.quantile(until_s[listens], 0.5, method="higher"), states.nodes["heard_s"].max())
    since_s = states.since_s
    listens &= until_s >= end_s
    from_s = np.where(np.isnan(up_since_s), since_s, np.maximum(up_since_s, states.nodes["moved_s"]))
    sent_s[since_s > end_s] = -np.inf
    starts_s = np.sort(from_s[listens])
    senders = size - np.searchsorted(np.sort(sent_s), starts_s)
    start_s = starts_s[(senders * np.arange(1, len(starts_s) + 1)).argmax()]
    return sent_s >= start_s, listens & (from_s <= start_s)


def _drop_stale_links(states: MotionStates, roster: Roster) -> None:
    """Those that have been silent for long while both their ends were heard."""
    window, tx, rx = states.window, states.window.tx, states.window.rx
    facts = [(n.last_seen_s, n.since_s, n.timeout_s) if n else (0, 0, 0) for n in roster.by_index]
    seen_s, online_s, timeout_s = np.reshape(facts, (-1, 3)).T
    since_s = np.fmax(window.times_s(0), np.maximum(online_s[tx], online_s[rx]))
    span_s = (STALE_TIMEOUTS * np.maximum(timeout_s[tx], timeout_s[rx])).clip(STALE_SPAN_S)
    window.keep((window.count > 0) & (np.minimum(seen_s[tx], seen_s[rx]) - since_s < span_s))
