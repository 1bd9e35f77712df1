"""CSV as people save it, read in blocks of rows so that memory stays small."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from lorafix.errors import InputError
from lorafix.files.blocks import UNITS, Block, ColumnSpec, Progress, find_columns, heading, ignore, is_unit_of
from lorafix.files.series import PACKED, open_part, text_bytes
from lorafix.files.text import quoted
from lorafix.limits import MAX_TABLE_BYTES
from lorafix.readings.reading import MONITOR_STAMP

DELIMITERS = (",", ";", "\t", " ")
MAX_TITLE_LINES = 100  # above the header
MAX_LINE_CHARS = 16_384
BLOCK_ROWS = 2_048  # small enough to stay in the processor's cache
RECORDING_HEADER = "time,tx,rx,rssi,snr,channel,tx_power\n"

Cells = tuple[Sequence[Sequence[str]], Sequence[int]]  # by column, and the line of each row

_RECORDED_TIME = "0000-00-00T00:00:00.000000Z"
_LINE_WITHOUT_LAST_DIGIT = re.compile(r"\n(?<!\d\n)")
_FIGURE = re.compile(r"\s*[-+\u2212]?\d[\d.,]*\s*")


def read_blocks(paths: Sequence[Path], spec: ColumnSpec, progress: Progress = ignore) -> Iterator[Block]:
    """The named columns of every row that holds data, file after file. Raises InputError if none does."""
    sizes, found = [text_bytes(path) for path in paths], False
    for k, path in enumerate(paths):
        if len(paths) > 1 and not sizes[k] and path.exists():  # a recording that has just been rotated
            continue

        def advance(done: int, k: int = k) -> None:
            if sizes[k]:
                progress((sum(sizes[:k]) + min(done, sizes[k])) / sum(sizes))

        with open_part(path) as packed, io.TextIOWrapper(packed, encoding="utf-8-sig") as file:  # type: ignore[type-var]
            size = 0 if path.suffix == PACKED else sizes[k]  # a damaged one misstates it
            for block in _CsvReader(
                path, chain.from_iterable(_pieces(path, file, size, advance)), spec
            ).blocks():
                found = True
                yield block
    if not found:
        raise InputError(f"{path}: there are no rows below the header; add some")


def _pieces(path: Path, file: TextIO, size: int, advance: Callable[[int], None]) -> Iterator[io.StringIO]:
    """The file in runs of whole lines, within the limits on its size and theirs. A pipe has size 0."""
    done, lines, recorded = 0, 0, False
    while max(size, done) <= MAX_TABLE_BYTES:
        head, tail = file.read(MAX_LINE_CHARS), file.readline(MAX_LINE_CHARS)
        if not head:
            return
        lines += head.count("\n")
        if len(head) - head.rfind("\n") + len(tail) > MAX_LINE_CHARS + 1:
            raise InputError(f"{path}, line {lines + 1}: over {MAX_LINE_CHARS:,} characters long; is it CSV?")
        lines += tail.count("\n")
        text = head + tail
        recorded = recorded if done else text.startswith(RECORDING_HEADER)
        advance(done := done + len(text))
        if recorded and not text.endswith("\n"):
            text = _without_cut_row(text)
        yield io.StringIO(MONITOR_STAMP.sub("", text) if ">" in text else text)
    raise InputError(f"{path}: larger than the limit of {MAX_TABLE_BYTES >> 20} MiB; split it")


def _without_cut_row(text: str) -> str:
    """A recording that is being written, or that lost its power, may end inside a row or in NULs."""
    whole, newline, last = text.rpartition("\n")
    start = re.sub(r"\d", "0", last.rstrip("\0")[: len(_RECORDED_TIME)])
    return whole + newline if _RECORDED_TIME.startswith(start) else text


class _CsvReader:
    def __init__(self, path: Path, lines: Iterator[str], spec: ColumnSpec) -> None:
        self._path = path
        title, self._delimiter, self._header, required = _find_header(path, lines, spec)
        self._header_line = len(title) + 1
        self._lines, self._next_line = lines, self._header_line + 1
        wanted = (*required, *spec.optional)
        self._places, self._units = find_columns(self._header, wanted, f"{path}, line {self._header_line}")
        self._required = [self._places[name] for name in required]
        self._check_title(title, [self._places[name] for name in required if name in UNITS])

    def _error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self._path}, line {line}: {problem}")

    def _check_title(self, title: list[str], numeric: list[int]) -> None:
        """Sorting a file moves its header down, and the rows above it must not pass for a title."""
        for number, line in enumerate(title, 1):
            cells = _cells(line, self._delimiter)
            if (
                max(self._required) < len(cells) <= len(self._header)
                and not line.startswith("#")
                and all(cells[place] for place in self._required)
                and all(_FIGURE.fullmatch(cells[place]) for place in numeric)
            ):
                raise self._error(
                    number,
                    f"{quoted(line.strip())} looks like data, but the header is on line {self._header_line}; "
                    "move the header above it, or delete it",
                )

    def blocks(self) -> Iterator[Block]:
        while texts := list(islice(self._lines, BLOCK_ROWS)):
            columns, lines = self._split(texts) or self._parse(texts)
            if lines:
                wanted = {name: columns[k] for name, k in self._places.items()}
                yield Block(self._path, lines, wanted, units=self._units, delimiter=self._delimiter)

    def _split(self, texts: list[str]) -> Cells | None:
        """The fast way, for lines that all hold data in full, with no quotation marks or padding."""
        text, mark, step = "".join(texts), self._delimiter, len(self._header) + 1
        text = text.replace("\n", f"{mark}\n{mark}")  # each line's end becomes a cell
        if '"' in text or f"{mark} " in text or text.startswith(" "):
            return None
        cells = text.split(mark)
        if cells[step - 1 :: step] != ["\n"] * len(texts):
            return None
        columns = [cells[k:-1:step] for k in range(step - 1)]
        if not self._all_hold_data(columns):
            return None
        self._next_line += len(texts)
        return columns, range(self._next_line - len(texts), self._next_line)

    def _parse(self, texts: list[str]) -> Cells:
        """As many rows as there are lines here. A quoted cell may run on into further lines."""
        ahead = chain(texts, self._lines)
        reader = csv.reader(ahead, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        rows, starts = [], [self._next_line]
        try:
            for row in islice(reader, len(texts)):
                rows.append(row)
                starts.append(starts[0] + reader.line_num)
        except csv.Error:
            problem = "a quotation mark is unmatched, or text follows it; correct it"
            raise self._error(starts[-1], problem) from None
        *lines, self._next_line = starts
        columns = list(zip(*rows, strict=False))
        if len(columns) == max(map(len, rows)) == len(self._header) and self._all_hold_data(columns):
            return columns, lines
        return self._tidy(rows, lines)

    def _all_hold_data(self, columns: Sequence[Sequence[str]]) -> bool:
        """Whether `_tidy` would keep every row, decided without a Python step per row."""
        return not _LINE_WITHOUT_LAST_DIGIT.search(
            "\n".join(columns[self._required[-1]]).replace(" ", "") + "\n"
        )

    def _tidy(self, rows: list[list[str]], lines: Sequence[int]) -> Cells:
        """Of the rows that hold data, up to the last wanted column."""
        width, used, kept, kept_lines = len(self._header), max(self._places.values()) + 1, [], []
        for row, line in zip(rows, lines, strict=True):
            if not any(row):
                continue
            if len(row) > width and "".join(row[width:]).strip():
                raise self._error(
                    line,
                    f"{len(row)} cells, but the header has {width}; put quotation marks round any cell "
                    f"that holds {quoted(self._delimiter)}, or write decimals with a point",
                )
            full = row + [""] * (used - len(row))
            if not _ends_in_digit(full[self._required[-1]]) and self._holds_no_data(full):
                continue
            if len(row) <= max(self._required):
                raise self._error(
                    line,
                    f"{quoted(self._delimiter.join(row))} has only {len(row)} of the header's {width} "
                    "cells; complete the row or delete it",
                )
            kept.append(full[:used])
            kept_lines.append(line)
        return list(zip(*kept, strict=True)), kept_lines

    def _holds_no_data(self, row: list[str]) -> bool:
        """A blank row, the end of a code fence, the header again as in joined files, or a row of units."""
        if "".join(row).strip() in ("", "```"):
            return True
        cells = {name: row[place].strip(" ()[]-").casefold() for name, place in self._places.items()}
        marked = any(row[place].strip() for place in self._places.values())
        if marked and all(
            not cell or is_unit_of(name, cell) for name, cell in cells.items() if name != "time"
        ):
            return not _ends_in_digit(cells.get("time", ""))
        return all(
            heading(row[place])[0] == heading(self._header[place])[0] for place in self._places.values()
        )


def _ends_in_digit(cell: str) -> bool:
    return cell.rstrip()[-1:].isdigit()


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _find_header(
    path: Path, lines: Iterator[str], spec: ColumnSpec
) -> tuple[list[str], str, list[str], Sequence[str]]:
    """Of the first line that names the columns: the lines above it, its delimiter, its cells and its form."""
    nearest: tuple[int, str, list[str]] | None = None
    title: list[str] = []
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
        for delimiter in DELIMITERS:
            cells = _cells(line, delimiter)
            form, missing = spec.nearest({heading(cell)[0] for cell in set(cells)})
            # A title may well mention the columns, so with spaces between them it must hold little else.
            if not missing and (delimiter != " " or len(cells) <= 2 * len(form) + 2):
                return title, delimiter, cells, form
            if missing and line.strip() and (nearest is None or len(missing) < len(nearest[2])):
                nearest = number, line.strip(), missing
        title.append(line)
    if nearest is None:
        raise InputError(f"{path}: the file is empty; it needs the header {spec} and rows below it")
    number, line, missing = nearest
    raise InputError(
        f"{path}, line {number}: no column named {' or '.join(missing)} in {quoted(line)}; "
        f"the header must name {spec}"
    )
