"""Readings in columns, from a file or from the radios."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lorafix.arrays import Flags, Floats, Indices
from lorafix.readings.reading import Reading

REFERENCE_POWER_DBM = 14.0  # a reading with a known transmit power is restated as if sent at this one

_OPTIONAL: dict[str, tuple[type, float]] = {  # each column's type, and its value when unknown
    "snr_db": (np.float32, np.nan),
    "tx_power_dbm": (np.float32, np.nan),
    "channel": (np.int32, 0),
    "time_s": (np.float64, 0),
    "adaptive_power": (np.bool_, False),
}
COLUMNS = Reading._fields


@dataclass(frozen=True)
class Readings:
    """Readings in columns. Those with one sender and one time are of one packet."""

    nodes: tuple[str, ...]
    tx: NDArray[Any]  # indices into `nodes`
    rx: NDArray[Any]
    time_s: Floats  # all zero for a file without times
    rssi_dbm: NDArray[Any]
    snr_db: NDArray[Any]  # NaN if unknown
    tx_power_dbm: NDArray[Any]  # NaN if unknown
    channel: NDArray[Any]
    adaptive_power: Flags
    dated: bool = False  # a file gave its times as dates, so `time_s` is Unix time

    @property
    def timed(self) -> bool:
        return bool(self.time_s.any())

    @property
    def power_db(self) -> Floats:
        """Transmit power above the reference; 0 where it is unknown."""
        power_db: Floats = self.tx_power_dbm.astype(float) - REFERENCE_POWER_DBM
        power_db[np.isnan(power_db)] = 0
        return power_db

    @property
    def level_dbm(self) -> Floats:
        """RSSI with transmit power taken out."""
        level_dbm: Floats = self.rssi_dbm - self.power_db
        return level_dbm

    def count_links(self) -> int:
        links = np.sort(self.tx.astype(np.int64) << 32 | self.rx)
        return int(np.count_nonzero(np.diff(links, prepend=-1)))

    @classmethod
    def of(
        cls, nodes: Sequence[str], tx: ArrayLike, rx: ArrayLike, rssi_dbm: ArrayLike, **given: Any
    ) -> Self:
        """The other columns may be given by name. One that is left out, or None, is unknown."""
        count = np.size(tx)
        columns: dict[str, Any] = {
            name: np.full(count, blank, kind) if given.get(name) is None else np.asarray(given[name], kind)
            for name, (kind, blank) in _OPTIONAL.items()
        }
        ends = np.asarray(tx, np.int32), np.asarray(rx, np.int32)
        return cls(tuple(nodes), *ends, rssi_dbm=np.asarray(rssi_dbm, float), **columns)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All must number the nodes alike. The last one's names are kept."""
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS}
        return cls(parts[-1].nodes, **columns, dated=parts[-1].dated)

    def rows(self, which: Indices | Flags | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[which] for name in COLUMNS})

    def one_by_one(self) -> Iterator[Reading]:
        columns = (getattr(self, name).tolist() for name in COLUMNS)
        for tx, rx, rssi_dbm, snr_db, power_dbm, *rest in zip(*columns, strict=True):
            known = None if math.isnan(snr_db) else snr_db, None if math.isnan(power_dbm) else power_dbm
            yield Reading(self.nodes[tx], self.nodes[rx], rssi_dbm, *known, *rest)

    def __len__(self) -> int:
        return len(self.tx)


def extremes(size: int, values: Floats, *ends: Indices) -> tuple[Floats, Floats]:
    """For each node, the least and greatest value of the rows in which it is one of the `ends`."""
    least, greatest = np.full(size, np.inf), np.full(size, -np.inf)
    for end in ends:
        np.minimum.at(least, end, values)
        np.maximum.at(greatest, end, values)
    return least, greatest
