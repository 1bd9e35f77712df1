"""The output that keeps the history: which events become rows, and when those reach the disk."""

import asyncio
import math
from collections.abc import Iterator
from pathlib import Path

from lorafix.config.services import MEGABYTE, HistorySettings
from lorafix.locate.position import Position
from lorafix.outputs.history.archive import Archive
from lorafix.outputs.history.database import Change, Database, Place, is_damaged
from lorafix.outputs.history.schema import FAILURES, IDLE_COMMIT_S, Gap, Subject, is_damage, state_of
from lorafix.outputs.history.timeline import SETTLED_MS, Clocks, Timeline
from lorafix.presence.events import PresenceChanged
from lorafix.presence.types import Presence
from lorafix.system.flushing import keep_flushing
from lorafix.system.problems import Problems
from lorafix.system.threads import in_thread
from lorafix.track.events import AvailabilityChanged, Event, NodeForgotten, Output, PositionChanged
from lorafix.track.state import NodeState

LOOK_S = 1.0
RETRY_MS = 10_000
IDLE_SHARE = 0.1  # of the run so far: the wait for a commit that nothing urgent asks for
MAX_WAITING = 20_000  # rows in memory; past this, what the disk does not take becomes a gap
COMMIT_ROWS = 2_000
REPEAT_MS, REPEAT_SHARE = 1_800_000, 0.1  # see `_repeat_ms`
RESUME_MS = 10_000  # a node that is back, and is given no new position in this time, keeps its last
DAY_MS = 86_400_000
ROUNDING_MS = 2  # a row starts this much early, so that the time in its MQTT message finds it


class History(Output):
    """Real changes are committed within a second. Refinements and heartbeats wait, to spare the card."""

    def __init__(
        self, settings: HistorySettings, path: Path, problems: Problems, clocks: Clocks | None = None
    ) -> None:
        self._settings, self._problems, clocks = settings, problems, clocks or Clocks()
        self.archive = Archive(path, unix_s=clocks.unix_s) if settings.enabled else None
        self._database = Database(path, settings.max_mb * MEGABYTE)
        self._timeline = Timeline(clocks)
        self._latest: dict[Subject, Place] = {}
        self._arrived: dict[Subject, int] = {}  # the tick of each one's last real change
        self._returned: dict[Subject, tuple[int, NodeState]] = {}  # back online, with no new position yet
        self._waiting: list[Change] = []
        self._urgent = True
        self._checking: asyncio.Task[None] | None = None
        self._set_aside: Path | None = None
        self._damaged = False
        self._commit_tick = self._retry_tick = self._expiry_tick = -math.inf

    def knows(self, node: str) -> bool:
        return Subject(False, node) in self._database.subjects or Subject(False, node) in self._latest

    def handle(self, event: Event) -> None:
        match event:
            case NodeForgotten(node=node, requested=requested):
                if last := self._latest.get(Subject(False, node)):
                    self._note(last.subject, last.name, "offline", 0)
                for known in self._latest, self._arrived, self._returned:
                    known.pop(Subject(False, node), None)
                if requested:
                    self._waiting.append(Subject(False, node))
                    self._urgent = True
            case _ if not self._settings.enabled:
                pass
            case PositionChanged(node=node) if _is_current(node):
                self._note(Subject(False, node.id), node.name, node.position, _age_s(event, node.time_s))
            case AvailabilityChanged(node=node) if node.online is False and not _is_anchor(node):
                self._note(Subject(False, node.id), node.name, "offline", _age_s(event, node.last_seen_s))
            case AvailabilityChanged(node=node) if node.online and node.position.x is not None:
                self._returned[Subject(False, node.id)] = self._advance(), node
            case PresenceChanged(presence=presence) if self._settings.people:
                places: dict[str, Position | Gap] = {place.node: place for place in _people(presence)}
                absent: Gap = "unknown" if presence.present is None else "nobody"
                for person in {"person 1", *places, *(known.node for known in self._latest if known.person)}:
                    self._note(Subject(True, person), None, places.get(person, absent), 0)

    async def run(self) -> None:
        try:
            await keep_flushing(self.flush, LOOK_S)
        finally:
            if self._checking:
                self._checking.cancel()

    async def flush(self, last: bool = False) -> None:
        """Commit, if it is time to."""
        now = self._advance()
        for subject, (tick, node) in list(self._returned.items()):
            if now - tick >= RESUME_MS:
                self._note(subject, node.name, node.position, (now - tick) / 1000)
        wait_ms = min(1000 * IDLE_COMMIT_S, IDLE_SHARE * self._timeline.age_ms)
        due = self._urgent or (self._settings.enabled and now - self._commit_tick >= wait_ms)
        if not last and (now < self._retry_tick or not due):
            return
        self._urgent, self._commit_tick = False, now
        try:
            if self._damaged:
                await self._start_afresh()
            await self._commit(last)
        except FAILURES as error:
            self._urgent = True
            if is_damage(error) and self._settings.enabled:
                self._damaged = True
                return
            await in_thread(self._database.close)
            self._retry_tick = now + RETRY_MS
            cause = error.strerror if isinstance(error, OSError) else error
            self._report(f"cannot write the history {self._database.path} ({cause}); positions carry on")
        else:
            self._report(None)

    def _report(self, problem: str | None) -> None:
        full = (
            f"the history has reached [history] max_mb, so it goes back less than "
            f"{self._settings.keep_days:g} days; raise max_mb, or lower keep_days"
        )
        damaged = f"the history was damaged, so a new one has begun; move {self._set_aside} away or delete it"
        self._problems.set("history", problem)
        self._problems.set("history_full", full if self._database.over_size else None)
        self._problems.set("history_damaged", damaged if self._set_aside else None)

    async def _commit(self, last: bool) -> None:
        timeline, database, enabled = self._timeline, self._database, self._settings.enabled
        changes, ended, recording = self._waiting[:], timeline.ended[:], timeline.recording
        runs = ([*ended, timeline.run] if recording else ended) if enabled else []
        if enabled or database.path.exists():
            await in_thread(lambda: database.write(changes, runs))
        del self._waiting[: len(changes)], timeline.ended[: len(ended)]
        if last or not enabled:
            await in_thread(lambda: database.close(for_good=True))
        elif recording:
            await in_thread(self._maintain)
            self._checking = self._checking or asyncio.create_task(self._check(), name="history check")
        else:
            timeline.begin()
            self._carry_over()

    def _maintain(self) -> None:
        timeline, keep_ms = self._timeline, int(self._settings.keep_days * DAY_MS)
        self._database.announce_up_to_date()
        if timeline.run.stop >= self._expiry_tick:
            self._database.expire(keep_ms, timeline.earliest_unix_ms - keep_ms, timeline.settled)
            period_ms = DAY_MS if timeline.settled else SETTLED_MS
            self._expiry_tick = timeline.run.stop + min(period_ms, keep_ms / 10)
        self._database.tidy()
        if self._set_aside and not self._set_aside.exists():
            self._set_aside = None

    async def _check(self) -> None:
        """Once at the start, since appending would not find damage in the older pages."""
        if await in_thread(lambda: is_damaged(self._database.path)):
            self._damaged = self._urgent = True

    async def _start_afresh(self) -> None:
        if self._checking:
            self._checking.cancel()
        self._set_aside = await in_thread(self._database.set_aside)
        self._damaged = False
        self._waiting.clear()
        self._timeline.ended.clear()
        self._timeline.begin()
        self._carry_over()

    def _advance(self) -> int:
        """The tick now."""
        change = self._timeline.advance()
        if change != "steady":
            self._urgent, self._expiry_tick = True, -math.inf
        if change == "new run":
            self._carry_over()
        return self._timeline.run.stop

    def _carry_over(self) -> None:
        """A place holds only within its run, so a new run starts with the latest of each."""
        tick = self._timeline.run.start
        self._latest = {subject: place._replace(tick=tick) for subject, place in self._latest.items()}
        self._waiting += self._latest.values()
        self._urgent = True

    def _note(self, subject: Subject, name: str | None, place: Position | Gap, age_s: float) -> None:
        """The place began to hold `age_s` ago."""
        self._returned.pop(subject, None)
        now, before = self._advance(), self._latest.get(subject)
        if before is None and place == "offline":
            return  # a node is in a gap until its first place of a run
        news = before is None or _is_news(before.place, place)
        if news:
            self._arrived[subject] = now
        elif before and before.name == name and now - before.tick < self._repeat_ms(before, place, now):
            return
        tick = now - math.ceil(1000 * age_s) - ROUNDING_MS
        earliest = before.tick + 1 if before else self._timeline.run.start
        if tick < earliest:  # a new conclusion from old readings must not rewrite the past
            tick = earliest if place == "offline" or not before else max(now, earliest)
        self._latest[subject] = row = Place(subject, name, tick, place)
        if len(self._waiting) >= MAX_WAITING and self._timeline.recording:
            self._timeline.end()
        if self._timeline.recording:
            self._waiting.append(row)
            self._urgent |= news or len(self._waiting) >= COMMIT_ROWS

    def _repeat_ms(self, before: Place, place: Position | Gap, now: int) -> float:
        """How long until much the same place is stored again: the longer it has held, the less is new."""
        if isinstance(place, str):
            return math.inf
        if state_of(place) != state_of(before.place):
            return 0
        return min(REPEAT_MS, REPEAT_SHARE * (now - self._arrived[before.subject]))


def _age_s(event: Event, since_s: float | None) -> float:
    return 0 if since_s is None else max(0, event.time_s - since_s)


def _is_anchor(node: NodeState) -> bool:
    return node.position.status == "anchor"


def _is_current(node: NodeState) -> bool:
    """False for the last position of a node that is away. An anchor's always holds."""
    return bool(node.online) or _is_anchor(node)


def _is_news(old: Position | Gap, new: Position | Gap) -> bool:
    """Whether the old place would now be a wrong answer."""
    if isinstance(old, str) or isinstance(new, str):
        return state_of(old) != state_of(new)
    if (old.floor, old.zone, old.on_site) != (new.floor, new.zone, new.on_site):
        return True
    if old.x is None or old.y is None or new.x is None or new.y is None:
        return old.x != new.x
    narrow_m, wide_m = sorted((old.radius95 or 0, new.radius95 or 0))
    return math.dist((old.x, old.y), (new.x, new.y)) > narrow_m / 2 or wide_m > 1.5 * narrow_m


def _people(presence: Presence) -> Iterator[Position]:
    """Numbered from the longest known. Links too slow to place anybody give one person without a place."""
    for number, person in enumerate(presence.people, 1):
        yield Position(
            f"person {number}", person.x, person.y, person.radius95, "located", person.floor, zone=person.zone
        )
    if presence.present and not presence.people:
        yield Position("person 1")
