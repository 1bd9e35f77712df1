"""The history file, as its writer and its readers share it. docs/history.md explains the tables.

Rows are timed in ticks: milliseconds of a clock that only runs forwards, and only while the daemon does.
Each run of the daemon has one offset from ticks to Unix time, so correcting a wrong clock changes one number.
"""

import re
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from lorafix.locate.position import Position
from lorafix.system.storage import site_path

VERSION = 1
APPLICATION_ID = int.from_bytes(b"LoFx")
IDLE_COMMIT_S = 600.0  # the longest that a running daemon leaves the file unchanged
FAILURES = (sqlite3.Error, OSError, UnicodeDecodeError)  # the last if SQLite's message quotes damaged text

Gap = Literal["offline", "stopped", "nobody", "unknown"]

# `places` is only appended to, so that a commit writes one page of it however many nodes have news.
# An index by node would add a page for each of them, so `by_node` is filled in bulk, about once a day.
# A file is recognised by this exact text, so any change to it needs a new VERSION and a migration.
TABLES = f"""
BEGIN;
CREATE TABLE runs (start INTEGER PRIMARY KEY, stop INTEGER NOT NULL, unix_offset INTEGER NOT NULL);
CREATE TABLE subjects (id INTEGER PRIMARY KEY, person INTEGER NOT NULL, node TEXT NOT NULL, name TEXT);
CREATE TABLE states (
    id INTEGER PRIMARY KEY,
    status TEXT NOT NULL, floor TEXT, zone TEXT, other_zone TEXT, on_site INTEGER, moving INTEGER
);
CREATE TABLE places (
    id INTEGER PRIMARY KEY, subject INTEGER NOT NULL, tick INTEGER NOT NULL, state INTEGER NOT NULL,
    x INTEGER, y INTEGER, radius95 INTEGER, floor_probability INTEGER, zone_probability INTEGER,
    latitude INTEGER, longitude INTEGER
);
CREATE TABLE by_node (
    subject INTEGER, tick INTEGER, place INTEGER, PRIMARY KEY (subject, tick, place)
) WITHOUT ROWID;
CREATE TABLE marks (indexed_place INTEGER, expired_before INTEGER, erased_before INTEGER);
INSERT INTO marks VALUES (0, 0, 0);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""
STATE_FIELDS = ("status", "floor", "zone", "other_zone", "on_site", "moving")
UNITS = {  # stored steps in one of each number's units; whole numbers take half the space of floats
    "x": 1000,
    "y": 1000,
    "radius95": 1000,
    "floor_probability": 1000,
    "zone_probability": 1000,
    "latitude": 10**7,
    "longitude": 10**7,
}

StateRow = tuple[str, str | None, str | None, str | None, bool | None, bool | None]


class Subject(NamedTuple):
    """A node, or an untagged person. The two have separate ids."""

    person: bool
    node: str


class Run(NamedTuple):
    """A time in which everything was recorded."""

    start: int
    stop: int
    unix_offset: int  # Unix time in milliseconds, less the tick


class NewerFormatError(sqlite3.Error):
    pass


def history_path(state_folder: Path, site_id: str) -> Path:
    return site_path(state_folder, "history-{}.sqlite", site_id)


def lock_path(path: Path) -> Path:
    """The daemon locks this file for as long as the history is up to date."""
    return path.with_suffix(".lock")


def read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


def has_tables(connection: sqlite3.Connection) -> bool:
    """False for a new file. Raises if it holds anything but a history that this version can read."""
    definitions = {definition for (definition,) in connection.execute("SELECT sql FROM sqlite_master")}
    if not definitions:
        return False
    ours = connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    if ours and (version := connection.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
        raise NewerFormatError(f"it is from a newer lorafix, in format {version}; upgrade, or move it away")
    if not definitions.issuperset(re.findall(r"CREATE[^;]*", TABLES)):
        raise sqlite3.DatabaseError("its tables are not those of a lorafix history")
    return True


def is_damage(error: Exception) -> bool:
    """As opposed to a full, failing or busy disk, which says nothing against the file."""
    if isinstance(error, OSError | NewerFormatError):
        return False
    code = getattr(error, "sqlite_errorcode", None)  # None: Python could not use the content
    damage = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT
    return code is None or code & 0xFF in damage


def state_of(place: Position | Gap) -> StateRow:
    if isinstance(place, str):
        return place, None, None, None, None, None
    return place.status, place.floor, place.zone, place.other_zone, place.on_site, place.moving


def numbers_of(place: Position | Gap) -> list[int | None]:
    values = ((getattr(place, name, None), steps) for name, steps in UNITS.items())
    return [None if value is None else round(value * steps) for value, steps in values]


def position_of(node: str, state: Sequence[object], numbers: Sequence[int | None]) -> Position:
    """The inverse of `state_of` and `numbers_of`."""
    fields: dict[str, object] = dict(zip(STATE_FIELDS, state, strict=True))
    fields |= {name: bool(fields[name]) for name in ("on_site", "moving") if fields[name] is not None}
    for (name, steps), number in zip(UNITS.items(), numbers, strict=True):
        fields[name] = None if number is None else number / steps
    return Position(node, **fields)  # type: ignore[arg-type]
