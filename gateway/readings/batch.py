"""Readings in columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gateway.arrays import Flags, Floats, Indices
from gateway.positions.types import REFERENCE_POWER_DBM

Row = tuple[int, int, float, float, float, int]  # one reading, in the order of Batch's columns


class Batch(NamedTuple):
    tx: Indices  # roster indices
    rx: Indices
    time_s: Floats  # monotonic; when it was measured, which may be well before it was reported
    rssi_dbm: Floats
    tx_power_dbm: Floats  # NaN if unknown
    channel: Indices

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Batch":
        tx, rx, time_s, rssi, power, channel = (
            np.array(rows, dtype=float).reshape(-1, len(cls._fields)).T.copy()
        )
        return cls(tx.astype(np.intp), rx.astype(np.intp), time_s, rssi, power, channel.astype(np.intp))

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def rows(self, which: Indices | Flags) -> "Batch":
        return Batch._make(column[which] for column in self)

    @property
    def level_dbm(self) -> Floats:
        """RSSI with transmit power taken out."""
        return self.rssi_dbm - np.where(
            np.isnan(self.tx_power_dbm), 0, self.tx_power_dbm - REFERENCE_POWER_DBM
        )
