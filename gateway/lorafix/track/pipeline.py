"""The stages from readings to events, with no tasks or I/O of their own.

The daemon calls `tick` and `prepare` on the event loop, runs the prepared job on a thread, and hands the
outcome to `finish`. Files, tests and benchmarks go through the same steps on another clock.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from firmware_protocol import KEY_BYTES, ReplayGuard
from lorafix.limits import FEWEST_ANCHORS, MAX_NODES
from lorafix.locate.references.survey import Survey
from lorafix.locate.types import Calibration, Links, Options, Solution
from lorafix.readings.columns import Readings
from lorafix.readings.ingest import Ingest
from lorafix.readings.reading import Reading
from lorafix.readings.roster import Roster, RosterEntry
from lorafix.site.model import Site
from lorafix.track.events import Event, NodeEvent, NodeForgotten, SiteChanged
from lorafix.track.job import Job
from lorafix.track.notices import Notices
from lorafix.track.records import NodeRecords
from lorafix.track.reports import NodeReports
from lorafix.track.schedule import Schedule
from lorafix.track.state import NodeState
from lorafix.track.tracker import NodeTracker

TICK_S = 1.0
PAUSE_ROUNDS, LONGEST_PAUSE_S = 0.1, 3.0
INTERVAL_S = 5.0  # the least time between solves, by default


class Pipeline:
    """`clock` never steps. `calendar` turns its times into those that events and node states carry."""

    def __init__(
        self,
        site: Site,
        clock: Callable[[], float],
        emit: Callable[[Event], None],
        *,
        options: Options | None = None,
        interval_s: float = INTERVAL_S,
        calendar: Callable[[float], float] = float,
        key: bytes = bytes(KEY_BYTES),
        guard: ReplayGuard | None = None,
        record: Callable[[float, Reading], None] | None = None,
    ) -> None:
        self.clock, self._emit, self._calendar, self._options = clock, emit, calendar, options or Options()
        self.roster = Roster()
        self.ingest = Ingest(self.roster, key, guard or ReplayGuard(None, 2 * MAX_NODES), clock, record)
        self.records = NodeRecords(self.roster)
        self._tracker, self._schedule = NodeTracker(self.records), Schedule(interval_s)
        self.window = self.records.states.window
        self.site, self.gateways_revision = site, -1
        self.reports = NodeReports(site, self.roster, emit, calendar)
        self.solved: tuple[Links, Solution] | None = None
        self.solves = 0
        self.previous: Solution | Calibration | None = None  # where the next solve starts
        self._survey: Survey | None = None
        self.notices = Notices(self.roster, self.window)
        self.waiting: list[Readings] = []  # for a later tick
        self._tracked_s = -math.inf
        self._epoch = 0  # rises when a running solve's outcome must not be used
        self.configure(site)

    def configure(self, site: Site) -> None:
        """The one way in which the user's site changes. LoRaWAN gateways are added to it as anchors."""
        self._configured = site
        self._change_site()
        self._epoch += 1
        self._schedule.restart()

    def teach(self, survey: Survey | None, *, requested: bool = False) -> None:
        """The references that solves learn from. A user who `requested` it is shown even a small change."""
        if requested:
            self._epoch += 1
            self.reports.republish()
        if survey is not self._survey:
            self._survey = survey
            self._schedule.want(self.clock())

    def recent(self, node_id: str) -> Readings:
        """A node's latest readings, from where it is now."""
        self._track(self.clock())
        return self.window.of(np.array(self.roster.names) == node_id)

    def tick(self) -> Readings:
        """Take in the latest readings, publish what follows from them, and return them."""
        now_s, new = self.clock(), self.ingest.take()
        if self.ingest.gateways.revision != self.gateways_revision:
            self._change_site()
            self._schedule.want(now_s)
        self.roster.time_out(now_s)
        former_anchors = self.reports.tick(now_s)
        self.waiting += filter(len, [new])
        if new.adaptive_power.any() or (self.waiting and now_s - self._tracked_s >= self._pause_s()):
            self._track(now_s)
        self.reports.offer(self._tracker.overdue(now_s), now_s)
        for node in dict.fromkeys([*self.roster.expendable(now_s, keep=self.site.nodes), *former_anchors]):
            self._forget(node, requested=False)
        return new

    def prepare(self, forced: bool = False) -> Job | None:
        """None unless a solve is due."""
        now_s, tracker = self.clock(), self._tracker
        due = tracker.outgrown or self._schedule.due(now_s, self.window.links)
        if not (forced or (due and len(self.site.anchors) >= FEWEST_ANCHORS)):
            return None
        self._track(now_s)
        snapshot, moved, tracker.moved = tracker.snapshot(now_s), tracker.moved, set()
        moved.update(self.roster.names[k] for k in np.flatnonzero(self.records.states.moving).tolist())
        eager = bool(snapshot.early or snapshot.trails or snapshot.footprints)
        self._schedule.solving(now_s, self.window.links, eager)
        carried = frozenset(self.records.carried)
        return Job(
            snapshot, self.site, self._options, self.previous, moved, carried, self._survey, self._epoch
        )

    def finish(self, job: Job, links: Links, solution: Solution) -> None:
        """Publish the outcome, unless the site has changed meanwhile."""
        if job.epoch != self._epoch:
            self._tracker.moved |= job.moved
            return
        self.solved, self.solves = (links, solution), self.solves + 1
        if solution.model is not None and not job.snapshot.early:
            self.previous = solution
        now_s = self.clock()
        self.reports.offer(self._tracker.solved(job.snapshot, solution), now_s, solution.reasons)
        for notice in self.notices.update(solution.warnings, now_s):
            if node := self.roster.by_id.get(notice.node or ""):
                state = self.reports.state(node)
                self._emit(NodeEvent(self._calendar(now_s), "anchor_moved", state, message=notice.message))
        self._schedule.want(self.notices.recheck_s)

    def reset_calibration(self) -> None:
        """The next solve starts from the readings alone."""
        self.previous = self.solved = None
        self._tracker.forget_map()
        self._schedule.want(self.clock())
        self._epoch += 1

    def forget(self, node_id: str) -> bool:
        """At a user's request. False if no node has that id."""
        if node := self.roster.by_id.get(node_id):
            self._forget(node, requested=True)
        return node is not None

    def nodes(self) -> list[NodeState]:
        return [self.reports.state(node) for node in self.roster]

    def calibration(self) -> Calibration | None:
        return self.previous.calibration() if isinstance(self.previous, Solution) else self.previous

    def _change_site(self) -> None:
        old, gateways = self.site, self.ingest.gateways
        self.site = site = gateways.added_to(self._configured)
        self.gateways_revision = gateways.revision
        if site.origin != old.origin:  # metres have another meaning now
            self._epoch += 1
            known = self.calibration()
            self.previous = known and replace(known, positions={})
        for node_id in site.nodes:
            self.roster.add(node_id, self.clock())
        self._tracker.configure(site, self.clock())
        self.reports.configure(site)
        self._emit(SiteChanged(self._calendar(self.clock()), site))

    def _pause_s(self) -> float:
        """Where nodes send seldom, a few ticks' readings are taken together, which costs far less."""
        rounds_s = self.records.states.nodes["round_s"]
        rounds_s = rounds_s[rounds_s > 0]
        return min(float(rounds_s.min()) * PAUSE_ROUNDS, LONGEST_PAUSE_S) if len(rounds_s) else 0.0

    def _track(self, now_s: float) -> None:
        if not self.waiting:
            return
        new, self.waiting, self._tracked_s = Readings.joined(self.waiting), [], now_s
        new = replace(new, nodes=self.roster.names)  # nodes may have joined since the last tick
        placed = self._tracker.step(new)
        self._schedule.note(len(new), news=bool(placed))
        if self._tracker.wants_solve:
            self._tracker.wants_solve = False
            self._schedule.want(now_s)
        self.reports.offer(placed, now_s)

    def _forget(self, node: RosterEntry, requested: bool) -> None:
        """A node that the site names starts afresh; any other is gone until it is heard again."""
        self.waiting += filter(len, [self.ingest.take()])
        self._track(self.clock())  # its index may go to another
        self.ingest.forget(node)
        self.records.forget(node.index)
        self.reports.forget(node)
        self.notices.forget(node.id)
        self.roster.remove(node)
        self._emit(NodeForgotten(self._calendar(self.clock()), node.id, requested))
        if node.id in self._configured.nodes:
            self.roster.add(node.id, self.clock())
        if requested:
            self._epoch += 1
            self._schedule.want(self.clock())
