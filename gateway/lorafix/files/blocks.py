"""What a CSV file and columns in memory are both read into: blocks of rows, with named columns."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lorafix.arrays import Floats
from lorafix.errors import InputError
from lorafix.files.text import quoted

Progress = Callable[[float], None]  # called with the share done, 0 to 1
Warn = Callable[[str], None]

# The spellings of each column's unit, which a header or a row of units may give.
UNITS = {
    **dict.fromkeys((*"xyz", "height"), ("metres", "m", "meters")),
    **dict.fromkeys(("latitude", "longitude"), ("degrees", "deg", "°", "wgs84")),
    **dict.fromkeys(("rssi", "tx_power"), ("dBm",)),
    "snr": ("dB",),
    "time": ("seconds", "s", "sec", "utc", "unix"),
}
ALIASES = {"txpower": "tx_power", "lat": "latitude", **dict.fromkeys(("lon", "lng", "long"), "longitude")}
SECOND_NAMES = {"height": "z", "timestamp": "time"}  # read only where the first name is absent


def ignore(news: object) -> None:
    """The Progress or Warn of a caller that wants none."""


class ColumnSpec(NamedTuple):
    """The columns to read. A table must have all of one of the `forms`, and the first that fits is used."""

    forms: Sequence[Sequence[str]]
    optional: Sequence[str] = ()

    def nearest(self, names: Collection[str]) -> tuple[Sequence[str], list[str]]:
        """The form that these names come closest to, and what they lack of it."""
        lacking = [(form, [name for name in form if name not in names]) for form in self.forms]
        return min(lacking, key=lambda each: len(each[1]))

    def __str__(self) -> str:
        return " or ".join(",".join(form) for form in self.forms)


@dataclass(frozen=True)
class Block:
    """Consecutive rows, by column."""

    source: Path | str  # a file, or the name of an argument in memory
    lines: Sequence[int]  # where each row starts in a file, or its index in memory
    columns: Mapping[str, Sequence[str]]
    values: Mapping[str, Floats] = field(default_factory=dict)  # columns that came as numbers
    units: Mapping[str, str] = field(default_factory=dict)  # as the header states them
    delimiter: str = ""

    def __contains__(self, name: str) -> bool:
        return name in self.columns or name in self.values

    def place(self, row: int) -> str:
        return f"{'line' if isinstance(self.source, Path) else 'row'} {self.lines[row]}"

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.source}, {self.place(row)}: {problem}")

    def cell_error(self, name: str, cell: str, problem: str) -> InputError:
        """An error at the first row where the column holds this cell."""
        return self.error(self.columns[name].index(cell), f"{name} {quoted(cell.strip())} {problem}")


def is_unit_of(name: str, unit: str) -> bool:
    return unit in map(str.casefold, UNITS.get(name, ()))


def heading(cell: str) -> tuple[str, str]:
    """The name and unit in a header cell: 'Tx Power (dBm)' and 'tx_power_dbm' give tx_power and dbm."""
    text = cell.strip().lstrip("\ufeff#").strip().casefold()
    text, unit = match.groups() if (match := re.fullmatch(r"([^(\[]*)[(\[](.*)[)\]]", text)) else (text, "")
    name = "_".join(text.replace("-", " ").split())
    stem, _, suffix = name.rpartition("_")
    if is_unit_of(ALIASES.get(stem, stem), suffix):
        name, unit = stem, suffix
    return ALIASES.get(name, name), unit.strip()


def find_columns(
    header: Sequence[str], wanted: Collection[str], where: str
) -> tuple[dict[str, int], dict[str, str]]:
    """The index of each wanted column that the header has, and its unit."""
    places, units = {}, {}
    headings = list(map(heading, header))
    renamed = {second: first for second, first in SECOND_NAMES.items() if first not in dict(headings)}
    for place, (given, unit) in enumerate(headings):
        name = renamed.get(given, given)
        if name in places:
            raise InputError(f"{where}: two columns are named {name}; rename one")
        if name in wanted:
            places[name], units[name] = place, unit
    return places, units
