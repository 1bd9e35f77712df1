"""Questions to the history file. They block, work while the daemon writes, and raise InputError."""

import fcntl
import math
import sqlite3
import time
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, get_args

from lorafix.errors import InputError
from lorafix.locate.position import Position
from lorafix.outputs.history import schema
from lorafix.outputs.history.schema import STATE_FIELDS, UNITS, Gap, Run
from lorafix.system.storage import try_lock

COLUMNS = (
    *("time", "node", "x", "y", "radius95", "status", "floor", "zone", "until", "gap"),
    *("floor_probability", "zone_probability", "other_zone", "on_site", "moving", "latitude", "longitude"),
)
LONGEST_SILENCE_MS = int(
    1100 * schema.IDLE_COMMIT_S
)  # a daemon that has committed nothing for longer is hung

_GAPS = get_args(Gap)
_RUNS = """SELECT max(start, expired_before, erased_before) AS first, stop, unix_offset FROM runs, marks
WHERE stop >= first ORDER BY start"""
_ROW = f"SELECT subject, tick, {', '.join(STATE_FIELDS)}, {', '.join(UNITS)} FROM places"
_ROW += " JOIN states ON states.id = state"
_UNINDEXED = "FROM places WHERE id > (SELECT indexed_place FROM marks)"
_LAST_INDEXED = "SELECT place FROM by_node WHERE subject = {} AND tick <= :low ORDER BY tick DESC LIMIT 1"
_TRACK = f"""{_ROW} WHERE places.id IN (
    SELECT * FROM ({_LAST_INDEXED.format(":subject")})
    UNION ALL SELECT place FROM by_node WHERE subject = :subject AND tick > :low AND tick <= :high
    UNION ALL SELECT id {_UNINDEXED} AND subject = :subject AND tick <= :high
) ORDER BY tick, places.id"""
_MOMENT = f"""{_ROW} WHERE places.id IN (
    SELECT ({_LAST_INDEXED.format("subjects.id")}) FROM subjects
    UNION ALL SELECT max(id) {_UNINDEXED} AND tick <= :low GROUP BY subject
) ORDER BY places.id"""


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """A place and the Unix times between which it held; or a gap, whose position is blank."""

    time_s: float
    until_s: float
    position: Position
    gap: Gap | None = None

    def row(self) -> dict[str, Any]:
        status = "gap" if self.gap else self.position.status
        own = {"time": self.time_s, "until": self.until_s, "gap": self.gap, "status": status}
        return {name: own[name] if name in own else getattr(self.position, name) for name in COLUMNS}


class Archive:
    """Times are Unix seconds. Any thread may ask, since each question has its own connection."""

    def __init__(self, path: Path, *, people: bool = False, unix_s: Callable[[], float] = time.time) -> None:
        self.path, self._people, self._unix_s = path, people, unix_s

    @property
    def people(self) -> "Archive":
        """The same questions about untagged people."""
        return Archive(self.path, people=True, unix_s=self._unix_s)

    def span(self) -> tuple[float, float] | None:
        """The first and last time on record."""
        with self._reading() as (_, runs):
            times_ms = [tick + run.unix_offset for run in runs for tick in (run.start, run.stop)]
        return (min(times_ms) / 1000, max(times_ms) / 1000) if runs else None

    def names(self) -> dict[str, str]:
        """Of every node on record, by id."""
        with self._reading() as (sql, _):
            query = "SELECT node, ifnull(name, node) FROM subjects WHERE person = ?"
            return dict(sql.execute(query, (self._people,)))

    def at(self, time_s: float, nodes: Collection[str] | None = None) -> list[HistoryEntry]:
        """An entry for each node on record, from when its place began to hold until `time_s`."""
        unix_ms = round(1000 * time_s)
        with self._reading() as (sql, runs):
            subjects = self._subjects(sql)
            run = next((r for r in reversed(runs) if r.start <= unix_ms - r.unix_offset <= r.stop), None)
            found = sql.execute(_MOMENT, {"low": unix_ms - run.unix_offset}) if run else ()
            rows = {row[0]: row for row in found}
        stops_ms = (r.stop + r.unix_offset for r in runs)
        stopped_ms = max((stop_ms for stop_ms in stops_ms if stop_ms < unix_ms), default=unix_ms)
        return [
            self._entry(node, rows.get(number), run, run.start, unix_ms - run.unix_offset)
            if run
            else _stopped(node, stopped_ms, unix_ms)
            for node, number in subjects.items()
            if nodes is None or node in nodes
        ]

    def track(self, node: str, from_s: float, to_s: float) -> list[HistoryEntry]:
        """Entries that cover the span without a break, in the order in which they were recorded."""
        from_ms, to_ms = round(1000 * from_s), round(1000 * to_s)
        with self._reading() as (sql, all_runs):
            parts = [
                (run, max(run.start, from_ms - run.unix_offset), min(run.stop, to_ms - run.unix_offset))
                for run in all_runs
            ]
            parts = [(run, low, high) for run, low, high in parts if low < high]
            bounds = {"low": parts[0][1], "high": parts[-1][2]} if parts else {"low": 0, "high": 0}
            rows = sql.execute(_TRACK, {"subject": self._subjects(sql).get(node)} | bounds).fetchall()

        entries, covered_ms = [], from_ms
        for run, low, high in parts:
            if covered_ms < low + run.unix_offset:
                entries.append(_stopped(node, covered_ms, low + run.unix_offset))
            first, end = (bisect_right(rows, tick, key=itemgetter(1)) for tick in (low, high - 1))
            held = [rows[first - 1] if first else None, *rows[first:end]]
            untils = [*(row[1] for row in rows[first:end]), high]
            entries += [
                self._entry(node, row, run, low, until) for row, until in zip(held, untils, strict=True)
            ]
            covered_ms = max(covered_ms, high + run.unix_offset)
        if covered_ms < (end_ms := min(to_ms, round(1000 * self._unix_s()))):
            entries.append(_stopped(node, covered_ms, end_ms))
        return entries

    def _entry(self, node: str, row: tuple[Any, ...] | None, run: Run, low: int, until: int) -> HistoryEntry:
        """`row` is the node's last before `until`. One from an earlier run says nothing of this one."""
        tick = max(row[1], low) if row else low
        times_s = (tick + run.unix_offset) / 1000, (until + run.unix_offset) / 1000
        if row is None or row[1] < run.start:
            return HistoryEntry(*times_s, Position(node), "unknown" if self._people else "offline")
        if row[2] in _GAPS:
            return HistoryEntry(*times_s, Position(node), row[2])
        return HistoryEntry(*times_s, schema.position_of(node, row[2 : -len(UNITS)], row[-len(UNITS) :]))

    def _subjects(self, sql: sqlite3.Connection) -> dict[str, int]:
        return dict(sql.execute("SELECT node, id FROM subjects WHERE person = ?", (self._people,)))

    @contextmanager
    def _reading(self) -> Iterator[tuple[sqlite3.Connection, list[Run]]]:
        """One state of the file, and those parts of its runs that have not expired."""
        try:
            running = self._is_up_to_date()
            with closing(self._connect()) as sql:
                runs = [Run(*row) for row in sql.execute(_RUNS)]
                if running and runs:
                    start, stop, unix_offset = runs[-1]
                    now = math.ceil(1000 * self._unix_s()) - unix_offset
                    runs[-1] = Run(start, max(stop, min(now, stop + LONGEST_SILENCE_MS)), unix_offset)
                yield sql, runs
        except PermissionError:
            problem = f"{self.path}: only its owner may read it; run this as the daemon's user"
            raise InputError(problem) from None
        except schema.FAILURES as error:
            fix = "; restart the daemon, which sets it aside and begins a new one" * schema.is_damage(error)
            raise InputError(f"cannot read the history {self.path}: {error}{fix}") from None

    def _connect(self) -> sqlite3.Connection:
        if self.path.exists():
            with ExitStack() as on_failure:
                sql = on_failure.enter_context(closing(schema.read_only(self.path)))
                sql.execute("BEGIN")
                if schema.has_tables(sql):
                    on_failure.pop_all()
                    return sql
        empty = sqlite3.connect(":memory:")
        empty.executescript(schema.TABLES)
        return empty

    def _is_up_to_date(self) -> bool:
        try:
            with schema.lock_path(self.path).open("rb") as file:
                return not try_lock(file.fileno(), fcntl.LOCK_SH)
        except FileNotFoundError:
            return False


def _stopped(node: str, from_ms: int, to_ms: int) -> HistoryEntry:
    return HistoryEntry(from_ms / 1000, to_ms / 1000, Position(node), "stopped")
