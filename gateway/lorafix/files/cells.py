"""Numbers and node ids from a table's cells."""

import math
import re
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from lorafix.arrays import Floats
from lorafix.errors import InputError
from lorafix.files.blocks import UNITS, Block, is_unit_of
from lorafix.files.text import WHOLE_NUMBER_AS_FLOAT, from_cell, quoted
from lorafix.limits import MAX_ID_CHARS
from lorafix.site.ids import is_visible, normal_id

NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})

# Minus and dash, fixed spaces, the apostrophe, and full-width signs. `float` takes any script's digits.
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u00a0\u202f\u2019＋－．，", "--  '+-.,")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([,. '])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 and 1.234
_CLOCK_THEN_TEXT = re.compile(r"\d\d:\d\d:\d\d\S* +\S")
_DECIMAL_MARK = re.compile(r"([.,])\d+$")


def parse_number(cell: str) -> float:
    """A number with a decimal point or comma, or NaN for no value. Raises ValueError."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        text = cell.strip().translate(_TYPOGRAPHY)
    if text.casefold() in NO_VALUE:
        return math.nan
    if not _EITHER_WAY.fullmatch(text) and (match := _GROUPED.fullmatch(text)):
        return float(f"{match[1].replace(match[2], '')}.{match[3] or 0}")
    return float(text.replace(",", "."))


class DecimalMarks:
    """Refuses a cell like 1,234 unless other cells, in any block, or the delimiter show how to read it."""

    def __init__(self) -> None:
        self._certain: set[str] = set()
        self._ambiguous: dict[str, InputError] = {}
        self._semicolons = False

    def add(self, block: Block, name: str) -> None:
        self._semicolons = block.delimiter == ";"
        cells = block.columns.get(name, ())
        if not {".", ","}.intersection("".join(cells).translate(_TYPOGRAPHY)) - self._certain:
            return
        for cell in dict.fromkeys(cells):
            text = cell.strip().translate(_TYPOGRAPHY)
            if not (match := _EITHER_WAY.fullmatch(text)):
                self._certain.update(_DECIMAL_MARK.findall(text))
            elif match[1] not in self._ambiguous:
                self._ambiguous[match[1]] = block.cell_error(
                    name,
                    cell,
                    f"could be {text.replace(match[1], '')} or a decimal; write it with no thousands "
                    "separator, and with the same decimal mark as the other cells",
                )

    def check(self) -> None:
        marks = self._certain or {"," if self._semicolons and "," in self._ambiguous else "."}
        for mark, error in self._ambiguous.items():
            if mark not in marks:
                raise error


def check_unit(block: Block, name: str) -> None:
    if (unit := block.units.get(name)) and not is_unit_of(name, unit):
        raise InputError(f"{block.source}: {name} is in {quoted(unit)}; convert it to {UNITS[name][0]}")


def numbers(block: Block, name: str, limits: tuple[float, float], *, needed: bool) -> Floats:
    """A column within its limits, with NaN for blank cells unless a value is `needed`."""
    check_unit(block, name)
    values = block.values[name] if name in block.values else _parsed(block, name)
    low, high = limits
    if needed and (blank := np.isnan(values)).any():
        raise block.error(int(blank.argmax()), f"{name} has no value; fill it in or delete the row")
    if (outside := (values < low) | (values > high)).any():
        row = int(outside.argmax())
        cell = block.columns[name][row].strip() if name in block.columns else f"{values[row]:g}"
        fix = "is its minus sign missing?" if low <= -values[row] < 0 else "correct it or delete the row"
        raise block.error(
            row, f"{name} {quoted(cell)} is outside {low:g} to {high:g} {UNITS[name][0]}; {fix}"
        )
    return values


def _parsed(block: Block, name: str) -> Floats:
    cells = block.columns[name]
    with suppress(ValueError):
        return np.fromiter(map(float, cells), float, len(cells))
    parsed = dict.fromkeys(cells, 0.0)
    for cell in parsed:
        try:
            parsed[cell] = parse_number(cell)
        except ValueError:
            problem = f"is not a number; write the figure alone, in {UNITS[name][0]}"
            raise block.cell_error(name, cell, problem) from None
    return np.fromiter(map(parsed.__getitem__, cells), float, len(cells))


class Labels:
    """One column of node ids or other labels, as a code for each distinct cell."""

    def __init__(self, name: str, most: int, *, needed: bool = True) -> None:
        self._name, self._most, self._needed = name, most, needed
        self._codes: dict[str, int] = {}

    def codes(self, block: Block) -> NDArray[np.int32]:
        cells = block.columns[self._name]
        try:
            return np.fromiter(map(self._codes.__getitem__, cells), np.int32, len(cells))
        except KeyError:
            for cell in dict.fromkeys(cells):
                if cell not in self._codes:
                    self._check(block, cell)
                    self._codes[cell] = len(self._codes)
            return self.codes(block)

    def _check(self, block: Block, cell: str) -> None:
        label = from_cell(normal_id(cell))
        if self._needed and not label:
            row = block.columns[self._name].index(cell)
            raise block.error(row, f"{self._name} is blank; fill it in or delete the row")
        if len(label) > MAX_ID_CHARS:
            raise block.cell_error(self._name, cell, f"is over {MAX_ID_CHARS} characters long; shorten it")
        if not is_visible(label):
            raise block.cell_error(self._name, cell, "holds an invisible character; remove it")
        if self._needed and _CLOCK_THEN_TEXT.search(label):
            problem = f"the id {quoted(label)} holds a time stamp; give times a column of their own"
            raise block.error(block.columns[self._name].index(cell), problem)
        if len(self._codes) == self._most:
            problem = f"is one more than the limit of {self._most:,} different values; split the file"
            raise block.cell_error(self._name, cell, problem)

    def labels(self) -> list[str]:
        """The label of each code. In a column whose numbers all read like 7.0, an export added the .0."""
        cells = list(map(normal_id, self._codes))
        numeric = [cell for cell in cells if re.fullmatch(r"\d+([.,]\d+)?", cell)]
        exported = set(numeric) if all(re.fullmatch(WHOLE_NUMBER_AS_FLOAT, c) for c in numeric) else set()
        return [cell.rstrip("0")[:-1] if cell in exported else from_cell(cell) for cell in cells]
