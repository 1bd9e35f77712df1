"""Tables as the Python API takes them: a path, columns such as a pandas frame, or a list of rows."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from lorafix.errors import InputError
from lorafix.files.blocks import UNITS, Block, ColumnSpec, find_columns

_MISSING = ("None", "nan", "<NA>", "NaT")  # as Python, NumPy and pandas print it


class ColumnsInMemory(Protocol):
    """A dict of lists or arrays, a pandas or Polars frame, or a NumPy record array."""

    def __getitem__(self, name: str, /) -> Any: ...


Tabular = str | os.PathLike[str] | ColumnsInMemory | Iterable[Any]


def path_of(source: object) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None


def block_of(source: Any, name: str, spec: ColumnSpec) -> Block:
    """Of a table in memory. `name` stands for it in messages."""
    if isinstance(source, Sequence | Iterator):
        source = _columns_of(source, name)
    elif hasattr(source, "reset_index"):
        source = _with_index(source)
    if isinstance(source, np.ndarray):
        keys = list(source.dtype.names or ())
    elif hasattr(source, "keys") or hasattr(source, "columns"):
        keys = list(source.keys() if hasattr(source, "keys") else source.columns)
    else:
        raise InputError(f"{name}: give a path, or columns such as a data frame or a dict of lists")
    wanted = {*spec.optional, *(column for form in spec.forms for column in form)}
    places, units = find_columns([str(key) for key in keys], wanted, name)
    form, missing = spec.nearest(places)
    if missing:
        raise InputError(f"{name}: no column named {' or '.join(missing)}; it needs {spec}")
    columns, values, lengths = {}, {}, set()
    for column in dict.fromkeys([*form, *(name for name in spec.optional if name in places)]):
        array = _array(source[keys[places[column]]])
        lengths.add(len(array) if array.ndim == 1 else -1)
        if array.dtype.kind in "mM" and column == "time":
            units[column] = "unix" if array.dtype.kind == "M" else "s"
            values[column] = (array - np.zeros((), array.dtype)) / np.timedelta64(1, "s")
        elif array.dtype.kind in "iuf" and column in UNITS:
            values[column] = array.astype(float)
        else:
            columns[column] = _texts(array.ravel())
    if len(lengths) > 1 or min(lengths) < 1:
        raise InputError(f"{name}: each column needs one value for every row, and there must be some rows")
    return Block(name, range(min(lengths)), columns, values, units)


def _with_index(table: Any) -> Any:
    """A pandas frame or series with its index among the columns. An unnamed index of dates is the time."""
    frame = table.to_frame() if table.ndim == 1 else table
    names = ["time"] if frame.index.name is None and frame.index.dtype.kind in "mM" else frame.index.names
    taken = {None, *frame.columns}
    return frame.assign(
        **{str(name): frame.index.get_level_values(k) for k, name in enumerate(names) if name not in taken}
    )


def _columns_of(rows: Iterable[Any], name: str) -> dict[str, list[Any]]:
    """Rows may be dicts, named tuples or dataclasses, such as the positions of an earlier result."""

    def as_dict(row: Any) -> Mapping[str, Any]:
        if is_dataclass(row):
            return {each.name: getattr(row, each.name) for each in fields(row)}
        if hasattr(row, "_fields"):
            return dict(zip(row._fields, row, strict=True))
        if not isinstance(row, Mapping):
            raise InputError(f"{name}: the rows do not name their columns; give dicts, or a dict of lists")
        return row

    dicts = list(map(as_dict, rows))
    return {key: [row.get(key) for row in dicts] for key in {key: None for row in dicts for key in row}}


def _array(column: Any) -> NDArray[Any]:
    if getattr(getattr(column, "dtype", None), "kind", None) == "M":
        return np.asarray(column, "datetime64[us]")  # which turns times with a zone into UTC
    if isinstance(column, list | tuple) and not set(map(type, column)) <= {int, float}:
        return np.fromiter(column, object, len(column))  # NumPy would turn None or NaN among text into text
    return np.asarray(column)


def _texts(array: NDArray[Any]) -> list[str]:
    """Whole numbers lose the .0 that a frame gives them once their column has a blank."""

    def text(value: object) -> str:
        if isinstance(value, str):
            return value
        return "" if str(value) in _MISSING else str(value).removesuffix(".0")

    cells = array.tolist()
    if set(map(type, cells)) == {str}:
        return list(cells)
    return list(map(str if array.dtype.kind in "iu" else text, cells))
