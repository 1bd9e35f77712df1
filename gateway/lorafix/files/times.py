"""A column of times: seconds, ISO 8601, or dates as spreadsheets write them. No zone means UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import repeat
from operator import sub

import numpy as np

from lorafix.arrays import Floats
from lorafix.errors import InputError
from lorafix.files.blocks import Block
from lorafix.files.cells import NO_VALUE, DecimalMarks, check_unit, numbers, parse_number

SECONDS_RANGE = (-1e11, 1e11)  # Unix time in milliseconds lies above this
SPREADSHEET_DAYS = (36_526, 73_051)  # the years 2000 to 2099

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIX = "write seconds, or ISO 8601 like 2026-03-01T14:30:00Z"
_SECONDS = re.compile(r":(?<=[ T\d]\d:\d\d:)(?<![+-]\d\d:\d\d:)([0-5]\d(?:[.,]\d+)?)(?![\d.,:])")
_SPELLED = re.compile(
    r"(?P<date>.{6,30}?)(?:[ ,T]+(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r"\s?(?:(?P<half>[ap])m)? ?(?:UTC|GMT)?(?P<zone>Z|[+-]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def _iso_date(text: str, month_first: bool) -> str:
    """Raises ValueError. dateutil is slow and fills in what is missing, so it is given the date alone."""
    from dateutil.parser import parse

    figures = re.fullmatch(r"(\d\d?)(\W+)\d\d?\W+\d+\W*", text)
    day_first = bool(figures and ("." in figures[2] or not month_first))
    defaults = _EPOCH, _EPOCH.replace(1972, 3, 2, 1)
    date, other = (parse(text, dayfirst=day_first, default=each, ignoretz=True) for each in defaults)
    swapped = figures and int(figures[1]) != (date.day if day_first else date.month)
    if swapped or date.date() != other.date() or date.hour == other.hour:
        raise ValueError(text)
    return date.date().isoformat()


def _moment(cell: str, month_first: bool) -> datetime | None:
    """None for a blank cell. Raises ValueError."""
    text = cell.strip()
    if text.casefold() in NO_VALUE:
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if not (match := _SPELLED.fullmatch(text)):
        raise ValueError(text)
    date, hour, rest, half, zone = match.groups("")
    hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour or 0)
    return datetime.fromisoformat(f"{_iso_date(date, month_first)}T{hours:02}{rest}{zone.upper()}")


def _without_seconds(cell: str) -> tuple[str, float]:
    """The cell's minute, which many cells share and is parsed once for all, and its seconds."""
    if match := _SECONDS.search(cell):
        return cell[: match.start()] + cell[match.end() :], float(match[1].replace(",", "."))
    return cell, 0.0


def _is_number(cell: str) -> bool:
    try:
        parse_number(cell)
    except ValueError:
        return False
    return True


def _are_spreadsheet_days(values: Floats) -> bool:
    """A spreadsheet's bare date is days since 1900: long decimals that come to whole milliseconds."""
    values = values[~np.isnan(values)]
    milliseconds = values * 86_400_000
    return bool(
        SPREADSHEET_DAYS[0] < values.min() <= values.max() < SPREADSHEET_DAYS[1]
        and np.abs(milliseconds - milliseconds.round()).max() < 0.01
        and len(np.unique(values[np.abs(values - values.round(6)) > 1e-9])) > 1
    )


class TimeColumn:
    """Collects the column block by block, since only a later row may show which of 01/02 is the month."""

    def __init__(self) -> None:
        self.dated: bool | None = None  # None until a cell has a value
        self._source: object = None
        self._marks = DecimalMarks()
        self._epoch: datetime | None = None  # with a zone if the first time has one
        self._candidates: dict[bool, list[Floats]] = {False: [], True: []}  # by whether the month is first
        self._ambiguity: InputError | None = None
        self._error: InputError | None = None

    def add(self, block: Block) -> None:
        """A mistake is kept for `seconds` to raise, since the caller may do without the times."""
        if "time" in block and not self._error:
            try:
                self._read(block)
            except InputError as error:
                self._error = error

    def _read(self, block: Block) -> None:
        self._source, cells = block.source, block.columns.get("time", ())
        if "time" in block.values:
            self.dated = None if np.isnan(block.values["time"]).all() else block.units["time"] == "unix"
        elif self.dated is None:
            given = (cell for cell in cells if cell.strip().casefold() not in NO_VALUE)
            self.dated = next((not _is_number(cell) for cell in given), None)
        if not cells or not self.dated:
            self._marks.add(block, "time")
            seconds = numbers(block, "time", SECONDS_RANGE, needed=False)
        else:
            check_unit(block, "time")
            try:
                seconds = self._unix_s(block, list(map(datetime.fromisoformat, cells)), range(len(cells)))
            except ValueError:
                self._read_spelled(block)
                return
        for parts in self._candidates.values():
            parts.append(seconds)

    def _read_spelled(self, block: Block) -> None:
        cells = block.columns["time"]
        split = {cell: _without_seconds(cell) for cell in set(cells)}
        minutes, past_s = zip(*map(split.__getitem__, cells), strict=True)
        for month_first, parts in list(self._candidates.items()):
            moments = {}
            try:
                for minute in dict.fromkeys(minutes):
                    if moment := _moment(minute, month_first):
                        moments[minute] = moment
            except (ValueError, OverflowError):
                del self._candidates[month_first]
                if not self._candidates:
                    cell = cells[minutes.index(minute)]
                    raise block.cell_error("time", cell, f"is not a date and time; {_FIX}") from None
            else:
                seconds = self._unix_s(block, list(moments.values()), map(minutes.index, moments))
                start_s = dict(zip(moments, seconds, strict=True))
                parts.append(np.fromiter(map(start_s.get, minutes, repeat(np.nan)), float) + past_s)
        if len(self._candidates) == 2 and not self._ambiguity:
            differ = np.abs(self._candidates[False][-1] - self._candidates[True][-1]) > 0
            if differ.any():
                problem = f"could have the day or the month first; {_FIX}"
                self._ambiguity = block.cell_error("time", cells[int(differ.argmax())], problem)

    def _unix_s(self, block: Block, moments: list[datetime], rows: Iterable[int]) -> Floats:
        if moments and not self._epoch:
            self._epoch = _EPOCH if moments[0].tzinfo else _EPOCH.replace(tzinfo=None)
        epoch = self._epoch or _EPOCH
        try:
            return np.fromiter(map(timedelta.total_seconds, map(sub, moments, repeat(epoch))), float)
        except TypeError:
            row = list(rows)[[bool(moment.tzinfo) for moment in moments].index(not epoch.tzinfo)]
            raise block.error(
                row, "some times have a zone and some have none; give all of them one"
            ) from None

    def seconds(self) -> Floats | None:
        """Every row's time, which is Unix time if `dated`, or None if no row has one."""
        if self._error:
            raise self._error
        if self.dated is None:
            return None
        if self._ambiguity and len(self._candidates) == 2:
            raise self._ambiguity
        self._marks.check()
        seconds = np.concatenate(next(iter(self._candidates.values())))
        if not self.dated and _are_spreadsheet_days(seconds):
            raise InputError(f"{self._source}: the times look like a spreadsheet's count of days; {_FIX}")
        return seconds
