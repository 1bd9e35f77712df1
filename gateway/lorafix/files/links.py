"""The links table: one row per reading."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lorafix.errors import InputError
from lorafix.files import series
from lorafix.files.blocks import Block, ColumnSpec, Progress, Warn, ignore
from lorafix.files.cells import Labels, numbers
from lorafix.files.frames import Tabular, block_of, path_of
from lorafix.files.table import read_blocks
from lorafix.files.text import quoted
from lorafix.files.times import TimeColumn
from lorafix.limits import MAX_CHANNELS, MAX_LINKS, MAX_NODES, MAX_SERIES_BYTES, RSSI_RANGE_DBM
from lorafix.readings.columns import Readings

REQUIRED = ("tx", "rx", "rssi")
OPTIONAL = ("time", "snr", "channel", "tx_power")
NUMBERS = {"rssi": RSSI_RANGE_DBM, "snr": (-128.0, 128.0), "tx_power": (-128.0, 128.0)}
ADAPTIVE = "adr"  # in place of a power: the sender changes it without saying so


def read_links(
    source: Tabular,
    progress: Progress = ignore,
    optional: Sequence[str] = OPTIONAL,
    *,
    warn: Warn = ignore,
    lenient_times: bool = False,
) -> Readings:
    """The readings in the table's order, with the nodes sorted. A rotated recording is read as one file.

    With `lenient_times`, times that cannot be read are left out and `warn` is told, instead of an InputError.
    """
    path, spec = path_of(source), ColumnSpec([REQUIRED], optional)
    table = _LinksTable()
    parts = _newest_parts(path, warn) if path else []
    for block in read_blocks(parts, spec, progress) if parts else [block_of(source, "links", spec)]:
        table.add(block)
    readings = table.readings()
    _check_size(path or "links", readings)
    try:
        return table.with_times(readings)
    except InputError as error:
        if not lenient_times:
            raise
        warn(f"the times were not used, so every node is taken to have stood still: {error}")
        return readings


def _newest_parts(path: Path, warn: Warn) -> list[Path]:
    parts = series.parts(path)
    from_here = np.cumsum([series.text_bytes(part) for part in reversed(parts)])[::-1]
    if first := min(int(np.sum(from_here > MAX_SERIES_BYTES)), len(parts) - 1):
        warn(
            f"the recording holds over {MAX_SERIES_BYTES >> 30} GiB, so the parts before "
            f"{parts[first].name} were left out; name one of them to read it."
        )
    return parts[first:]


class _LinksTable:
    """Turns each block into arrays as it comes, so that its text need not be kept."""

    def __init__(self) -> None:
        self._times = TimeColumn()
        self._blocks: list[Block] = []  # without their cells, to give the line of a mistake
        self._labels = {name: Labels(name, MAX_NODES) for name in ("tx", "rx")}
        self._labels["channel"] = Labels("channel", MAX_CHANNELS, needed=False)
        self._parts: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)

    def add(self, block: Block) -> None:
        if self._blocks and block.units.keys() != self._blocks[0].units.keys():
            raise InputError(f"{block.source}: its columns are not those of {self._blocks[0].source}")
        lines: Any = block.lines if isinstance(block.lines, range) else np.array(block.lines, np.int32)
        self._blocks.append(Block(block.source, lines, {}, units=block.units))
        for name, labels in self._labels.items():
            if name in block:
                self._parts[name].append(labels.codes(block))
        adaptive = np.zeros(len(lines), bool)
        if ADAPTIVE in (powers := block.columns.get("tx_power", ())):
            adaptive = np.array(powers) == ADAPTIVE
            blanked = ["" if cell == ADAPTIVE else cell for cell in powers]
            block = replace(block, columns={**block.columns, "tx_power": blanked})
        self._parts["adaptive"].append(adaptive)
        for name, limits in NUMBERS.items():
            if name in block:
                self._parts[name].append(numbers(block, name, limits, needed=name in REQUIRED))
        self._times.add(block)

    def readings(self) -> Readings:
        senders, receivers = self._labels["tx"].labels(), self._labels["rx"].labels()
        nodes = sorted({*senders, *receivers})
        tx, rx = _indices(senders, nodes)[self._column("tx")], _indices(receivers, nodes)[self._column("rx")]
        for row in np.flatnonzero(tx == rx)[:1]:
            problem = f"tx and rx are both {quoted(nodes[tx[row]])}; correct the row or delete it"
            raise self._error(row, problem)
        channel = self._column("channel")
        return Readings.of(
            nodes,
            tx,
            rx,
            self._column("rssi"),
            snr_db=self._column("snr"),
            channel=None if channel is None else _channels(self._labels["channel"].labels())[channel],
            tx_power_dbm=self._column("tx_power"),
            adaptive_power=self._column("adaptive"),
        )

    def with_times(self, readings: Readings) -> Readings:
        if (time_s := self._times.seconds()) is None:
            return readings
        for row in np.flatnonzero(np.isnan(time_s))[:1]:
            raise self._error(row, "time has no value; fill it in or delete the row")
        return replace(readings, time_s=time_s, dated=bool(self._times.dated))

    def _column(self, name: str) -> Any:
        return np.concatenate(self._parts.pop(name)) if name in self._parts else None

    def _error(self, row: int, problem: str) -> InputError:
        for block in self._blocks:
            if row < len(block.lines):
                break
            row -= len(block.lines)
        return block.error(row, problem)


def _indices(labels: list[str], ordered: Sequence[str]) -> NDArray[np.int32]:
    index = {label: k for k, label in enumerate(ordered)}
    return np.array([index[label] for label in labels], dtype=np.int32)


def _channels(labels: list[str]) -> NDArray[np.int32]:
    """The table's own numbers if all are whole, and otherwise one code for each label."""
    if all(label.isdecimal() and len(label) < 10 for label in labels):
        return np.array([int(label) for label in labels], dtype=np.int32)
    return _indices(labels, sorted(set(labels)))


def _check_size(name: Path | str, readings: Readings) -> None:
    if (nodes := len(readings.nodes)) > MAX_NODES:
        raise InputError(f"{name}: {nodes:,} nodes, and the limit is {MAX_NODES:,}; split the site")
    if len(readings) > MAX_LINKS and (links := readings.count_links()) > MAX_LINKS:
        raise InputError(f"{name}: {links:,} links, and the limit is {MAX_LINKS:,}; split the site")
