"""Writing the history file. Everything here blocks, and raises one of FAILURES."""

import fcntl
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from lorafix.locate.position import Position
from lorafix.outputs.history import schema
from lorafix.outputs.history.schema import FAILURES, STATE_FIELDS, UNITS, Gap, Run, StateRow, Subject
from lorafix.system.storage import try_lock

PAGE_BYTES = 1024  # a commit writes whole pages, so small ones spare the card
CACHE_KIB = 512
LOG_PAGES = 1000  # the write-ahead log is moved into the file when it has this many
MAX_UNINDEXED = 20_000  # places, all of which every question has to look through
FULL_SHARE = 0.9  # of the size limit; the rest is for the write-ahead log
ERASED_AT_ONCE = 20_000  # places in one transaction, which bounds that log
BETWEEN_RUNS_MS = 1000


class Place(NamedTuple):
    subject: Subject
    name: str | None
    tick: int
    place: Position | Gap


Change = Place | Subject  # a bare subject is to be erased


class Database:
    """Its caller counts ticks from any start. They are stored so that they follow those in the file."""

    def __init__(self, path: Path, max_bytes: float) -> None:
        self.path, self._max_bytes = path, max_bytes
        self.subjects: dict[Subject, tuple[int, str | None]] = {}  # each one's id and name
        self.over_size = False  # places have been erased before their time, to keep to `max_bytes`
        self._connection: sqlite3.Connection | None = None
        self._lock: int | None = None
        self._states: dict[StateRow, int] = {}
        self._tick_shift: int | None = None
        self._log_is_due = False  # the write-ahead log is large, or still holds what has been erased

    @property
    def _sql(self) -> sqlite3.Connection:
        return self._connection or self._open()

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(0o600)  # SQLite gives its other files the same rights
        self._connection = sql = sqlite3.connect(self.path, timeout=1, check_same_thread=False)
        ready = schema.has_tables(sql)
        sql.executescript(
            f"""PRAGMA page_size = {PAGE_BYTES}; PRAGMA cache_size = -{CACHE_KIB}; PRAGMA secure_delete = ON;
            PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 0;
            PRAGMA wal_autocheckpoint = {min(LOG_PAGES, int(self._max_bytes / PAGE_BYTES / 20))};"""
        )
        if not ready:
            sql.executescript(schema.TABLES)
        self._read_subjects()
        states = sql.execute(f"SELECT id, {', '.join(STATE_FIELDS)} FROM states")
        self._states = {row[1:]: row[0] for row in states}
        return sql

    def write(self, changes: Sequence[Change], runs: Sequence[Run]) -> None:
        """All or nothing. After an error, call `close`."""
        with self._sql as sql:
            if self._tick_shift is None:
                last = self._value("SELECT max(stop) FROM runs") or 0
                self._tick_shift = last + BETWEEN_RUNS_MS - (runs[0].start if runs else 0)
            shift = self._tick_shift
            shifted = [(start + shift, stop + shift, offset - shift) for start, stop, offset in runs]
            sql.executemany("REPLACE INTO runs VALUES (?, ?, ?)", shifted)
            for change in changes:
                if isinstance(change, Place):
                    ids = self._subject_id(change), change.tick + shift, self._state_id(change.place)
                    sql.execute(
                        f"INSERT INTO places VALUES (NULL, ?, ?, ?{', ?' * len(UNITS)})",
                        (*ids, *schema.numbers_of(change.place)),
                    )
                elif change in self.subjects:
                    self._erase_subject(change)
        self._empty_log()

    def tidy(self) -> None:
        """Keep the index and the size within their limits. It costs next to nothing while they are."""
        if (self._value("SELECT max(id) - indexed_place FROM places, marks") or 0) > MAX_UNINDEXED:
            with self._sql:
                self._index()
        limit_pages = FULL_SHARE * self._max_bytes / PAGE_BYTES
        while self._value("PRAGMA page_count") - self._value("PRAGMA freelist_count") > limit_pages:
            self.over_size = True
            if not self._erase_oldest(min(ERASED_AT_ONCE, int(limit_pages))):  # about a twentieth
                break
        if self._value("PRAGMA page_count") * PAGE_BYTES > self._max_bytes:  # the limit was lowered
            self._sql.execute("VACUUM")
            self._log_is_due = True
        self._empty_log()

    def expire(self, keep_ms: int, before_unix_ms: int, clock_trusted: bool) -> None:
        """Hide what is too old. Erase it if the clock is trusted, or the daemon has run that long since."""
        by_ticks = self._value("SELECT max(stop) FROM runs") - keep_ms
        by_clock = self._value(
            """SELECT max(start, :cut - unix_offset) FROM runs WHERE stop + unix_offset >= :cut
            ORDER BY start LIMIT 1""",
            {"cut": before_unix_ms},
        )
        first_tick = max(by_ticks, by_clock or 0)
        with self._sql as sql:
            sql.execute("UPDATE marks SET expired_before = ?", (first_tick,))
            self._index()
        while self._erase_oldest(ERASED_AT_ONCE, before=first_tick if clock_trusted else by_ticks):
            self.over_size = False  # places last until they expire

    def announce_up_to_date(self) -> None:
        """Tell readers that the last run goes on past the last commit, until `close` or the process's end."""
        if self._lock is None:
            self._lock = os.open(schema.lock_path(self.path), os.O_RDONLY | os.O_CREAT, 0o600)
        try_lock(self._lock, fcntl.LOCK_EX)  # if a reader is in the way, the next commit tries again

    def close(self, for_good: bool = False) -> None:
        """For good, the file is left as one that can be copied alone, and read on a full disk."""
        if self._lock is not None:
            os.close(self._lock)
        if self._connection is not None:
            with closing(self._connection), suppress(*FAILURES):
                if for_good:
                    self._connection.execute("PRAGMA journal_mode = DELETE")
        self._lock = self._connection = None

    def set_aside(self) -> Path:
        """Keep a damaged file under a name that no earlier one has. The next write starts a new file."""
        names = (self.path.with_name(f"{self.path.name}.damaged-{number}") for number in count(1))
        kept = next(name for name in names if not name.exists())
        for ending in ("-wal", "-shm", "-journal", ""):  # before closing, which would delete the log
            with suppress(FileNotFoundError):
                Path(f"{self.path}{ending}").rename(f"{kept}{ending}")
        self.close()
        self.subjects, self._tick_shift = {}, None
        return kept

    def _value(self, query: str, arguments: Sequence[int] | dict[str, int] = ()) -> int:
        value: int = (self._sql.execute(query, arguments).fetchone() or [0])[0]
        return value

    def _empty_log(self) -> None:
        if self._log_is_due:  # it stays due if a reader is in the way
            self._log_is_due = bool(self._value("PRAGMA wal_checkpoint(TRUNCATE)"))

    def _read_subjects(self) -> None:
        rows = self._sql.execute("SELECT id, person, node, name FROM subjects")
        self.subjects = {Subject(bool(person), node): (number, name) for number, person, node, name in rows}

    def _subject_id(self, change: Place) -> int:
        number, name = self.subjects.get(change.subject, (None, None))
        if number is None or name != change.name:
            row = number, *change.subject, change.name
            number = self._sql.execute("REPLACE INTO subjects VALUES (?, ?, ?, ?)", row).lastrowid or 0
            self.subjects[change.subject] = number, change.name
        return number

    def _state_id(self, place: Position | Gap) -> int:
        state = schema.state_of(place)
        if state not in self._states:
            cursor = self._sql.execute(f"INSERT INTO states VALUES (NULL{', ?' * len(state)})", state)
            self._states[state] = cursor.lastrowid or 0
        return self._states[state]

    def _index(self) -> None:
        self._sql.execute(
            """INSERT INTO by_node SELECT subject, tick, id FROM places
            WHERE id > (SELECT indexed_place FROM marks) ORDER BY subject, tick"""
        )
        self._mark_indexed()
        self._log_is_due = True

    def _mark_indexed(self) -> None:
        """Also after erasing the newest places, whose ids SQLite will use again."""
        self._sql.execute("UPDATE marks SET indexed_place = (SELECT ifnull(max(id), 0) FROM places)")

    def _erase_places(self, condition: str, value: int) -> int:
        self._index()
        matching = f"FROM by_node WHERE {condition}"
        self._sql.execute(f"DELETE FROM places WHERE id IN (SELECT place {matching})", (value,))
        erased = self._sql.execute(f"DELETE {matching}", (value,)).rowcount
        self._mark_indexed()
        return erased

    def _erase_subject(self, subject: Subject) -> None:
        number, _ = self.subjects.pop(subject)
        self._erase_places("subject = ?", number)
        self._sql.execute("DELETE FROM subjects WHERE id = ?", (number,))

    def _erase_oldest(self, most: int, before: int | None = None) -> int:
        """Erase about `most` places at most, all before a tick if one is given. Returns their number."""
        newest = self._value("SELECT max(tick) FROM (SELECT tick FROM places ORDER BY id LIMIT ?)", (most,))
        tick = (newest or 0) + 1 if before is None else min((newest or 0) + 1, before)
        with self._sql as sql:
            erased = self._erase_places("subject IN (SELECT id FROM subjects) AND tick < ?", tick)
            sql.execute("DELETE FROM runs WHERE stop < ?", (tick,))
            sql.execute("UPDATE marks SET erased_before = max(erased_before, ?)", (tick,))
            sql.execute(
                "DELETE FROM subjects WHERE NOT EXISTS (SELECT 1 FROM by_node WHERE subject = subjects.id)"
            )
        self._read_subjects()
        return erased


def is_damaged(path: Path) -> bool:
    """Read the whole file, on a connection that is in nobody's way."""
    try:
        with closing(schema.read_only(path)) as sql:
            sql.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
            return bool(sql.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok")
    except FAILURES as error:
        return schema.is_damage(error)
