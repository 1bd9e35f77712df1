"""Health judged by outcomes: are others heard, are enough anchors among them, and are nodes placed?"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from lorafix.config import Settings
from lorafix.config.radios import PacketRadio
from lorafix.daemon.reception import ChannelLoad, SilenceCheck
from lorafix.errors import MOST_NAMED, listed
from lorafix.limits import FEWEST_ANCHORS
from lorafix.readings.diagnosis import input_problems
from lorafix.readings.roster import RosterEntry
from lorafix.site.ids import loose_id
from lorafix.sources.base import RadioStatus
from lorafix.system.problems import Problem
from lorafix.track.pipeline import Pipeline
from lorafix.track.state import NodeState

SETTLING_ROUNDS = 4  # after so many readings of the average link, a node that is there has been heard
SHORTEST_SETTLING_S = 5.0


class SiteCheck:
    """Silence is judged against the nodes' own pace, so that a slow network raises no alarm."""

    def __init__(
        self,
        pipeline: Pipeline,
        radios: Sequence[RadioStatus],
        settings: Settings,
        clock: Callable[[], float],
    ) -> None:
        self._first = f"the first readings from {listed(radio.source for radio in radios)}"
        self.waiting_for: str | None = self._first  # as of the last `problems`; None once locating
        self._pipeline, self._clock = pipeline, clock
        self._own = {radio.node for radio in settings.radios if isinstance(radio, PacketRadio)}
        self._silence = SilenceCheck(pipeline.ingest.frames, radios, settings)
        self._load = ChannelLoad(settings.air.profile(), clock)
        pipeline.ingest.on_beacon = self._load.note
        remembered_s = [node.pace_timeout_s for node in pipeline.roster if node.pace_timeout_s]
        self._first_due_s = clock() + float(np.median(remembered_s or [self._silence.first_wait_s]))
        self._hearing_since: tuple[float, int] | None = None  # the time, and the count of readings then
        self._settled_s: float | None = None

    def problems(self, patient: bool = True) -> list[Problem]:
        """Call every second or so. If not `patient`, whatever has not been heard by now counts as absent."""
        now_s, ingest = self._clock(), self._pipeline.ingest
        others = [node for node in self._pipeline.roster if node.heard and node.id not in self._own]
        online = [node for node in others if node.online]
        self._note_progress(online, now_s)
        overdue = not online and (bool(others) or now_s > self._first_due_s or not patient)
        deaf = self._silence.problem(overdue)
        if deaf and deaf.code == "all_offline" and not others:  # frames came, but no id passed probation
            cause = f"{ingest.frames['accepted']:,} frames were accepted, but no link was measured twice"
            fix = "wait for a second round, or check that each node keeps one id"
            deaf = Problem("no_nodes", cause, fix, True)
        settled = bool(online) and (self._settled_s is not None or not patient)
        found = list(input_problems(ingest, now_s))
        if deaf and not any(problem.blocking for problem in found):
            found.append(deaf)
        if online or not self._silence.lorawan:  # whose anchors come with the uplinks
            found += self._anchor_problems(online, settled)
        to_locate = self._to_locate(online)
        placed = any(node.position.x is not None for node in to_locate)
        if to_locate and not placed and not any(problem.blocking for problem in found):
            found += self._placing_problems(to_locate, now_s, patient)
        if not deaf or deaf.code == "no_nodes":
            blocking = not placed or any(problem.blocking for problem in found)
            found[:0] = self._load.problems(blocking)
        if not online:
            self.waiting_for = self._first
        else:
            self.waiting_for = None if placed or (settled and not to_locate) else "a few rounds of readings"
        return found

    def _note_progress(self, online: Sequence[RosterEntry], now_s: float) -> None:
        """Settled means that the nodes have had several rounds in which to be heard."""
        readings = self._pipeline.ingest.readings
        if not online:
            self._hearing_since, self._settled_s = (now_s, readings), None
        elif self._settled_s is None:
            since_s, readings_then = self._hearing_since = self._hearing_since or (now_s, 0)
            links = self._pipeline.window.links
            counted = links and readings - readings_then >= SETTLING_ROUNDS * links
            stated_s = max(node.interval_s or 0 for node in online)
            waited_s = now_s - since_s
            timed_out = waited_s > np.median([node.timeout_s for node in online])
            if waited_s > max(SHORTEST_SETTLING_S, 2 * stated_s) and (counted or timed_out):
                self._settled_s = now_s

    def _anchor_problems(self, online: Sequence[RosterEntry], settled: bool) -> Iterator[Problem]:
        anchors, by_id = self._pipeline.site.anchors, self._pipeline.roster.by_id
        if len(anchors) < FEWEST_ANCHORS:
            cause = f"the site has too few anchors: {len(anchors)}, and {FEWEST_ANCHORS} are the minimum"
            fix = "place more with `lorafix edit`, or give more [[nodes]] tables a position = [x, y]"
            if any(node.lorawan for node in online):
                fix = "give more gateways a location in the LoRaWAN server, or place them with `lorafix edit`"
            yield Problem("too_few_anchors", cause, fix, True)
            return
        if not online:
            return
        entries = [by_id[anchor] for anchor in anchors if anchor in by_id]
        absent = [node for node in entries if node.online is False or (settled and not node.online)]
        if (heard := len(anchors) - len(absent)) < FEWEST_ANCHORS:
            cause = (
                f"{f'only {heard}' if heard else 'none'} of the {len(anchors)} anchors can be heard, and "
                f"{FEWEST_ANCHORS} are the minimum ({listed(node.id for node in absent)} cannot)"
            )
            yield Problem("anchors_not_heard", cause, self._anchor_fix(absent, online), True)
            return
        # A LoRaWAN gateway is silent whenever no device is near it.
        lost = [node for node in absent if node.online is False or _look_alike(node, online)]
        if lost and not any(node.lorawan for node in online):
            cause = f"not every anchor can be heard ({listed(node.id for node in lost)} cannot)"
            yield Problem("anchor_not_heard", cause, self._anchor_fix(lost, online))

    def _anchor_fix(self, absent: Sequence[RosterEntry], online: Sequence[RosterEntry]) -> str:
        unnamed = [node for node in online if node.id not in self._pipeline.site.nodes]
        on_air = {node.id: _look_alike(node, unnamed) for node in absent[:MOST_NAMED]}
        if misspelt := ", ".join(f"{given!r} as {heard!r}" for given, heard in on_air.items() if heard):
            return f"spell each id in the config as it is on air: {misspelt}"
        fix = "check that they are on and in range"
        if self._pipeline.ingest.frames["bad_tag"]:
            fix += ", that they have this site's [network] key"
        if unnamed and not all(node.heard for node in absent):
            heard = listed(node.id for node in unnamed)
            fix += f", and that the config has their ids as they are on air ({heard} can be heard)"
        return fix

    def _to_locate(self, online: Sequence[RosterEntry]) -> list[NodeState]:
        """The nodes that are online and whose position is not given."""
        ids = {node.id for node in online} - self._pipeline.site.anchors.keys()
        return [node for node in self._pipeline.nodes() if node.id in ids]

    def _placing_problems(
        self, unplaced: Sequence[NodeState], now_s: float, patient: bool
    ) -> Iterator[Problem]:
        waited = self._settled_s is not None and now_s - self._settled_s > SHORTEST_SETTLING_S
        if self._pipeline.solved and (waited or not patient):
            reason = Counter(node.reason or "" for node in unplaced).most_common(1)[0][0].rstrip(".")
            cause = f"nodes are heard ({listed(node.id for node in unplaced)}), but none can be placed"
            yield Problem("nothing_located", cause, reason[:1].lower() + reason[1:], True)


def _look_alike(anchor: RosterEntry, candidates: Iterable[RosterEntry]) -> str | None:
    """An id on air that differs from that of an unheard anchor only in case, punctuation or leading zeros."""
    alike = (node.id for node in candidates if loose_id(node.id) == loose_id(anchor.id))
    return None if anchor.heard else next(alike, None)
