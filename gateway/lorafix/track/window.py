"""The latest readings of every link, since both of its ends came to where they are."""

from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.limits import MAX_LINKS
from lorafix.readings.columns import Readings

DEPTH = 32  # readings kept per directed link
USUAL_READINGS = 40_000  # many links average out fading between them, so a larger site keeps half as many,
MAX_READINGS = 2 * MAX_LINKS  # and the largest fewer still
_COLUMNS = {"time_s": "f8", "rssi_dbm": "f4", "tx_power_dbm": "f4", "adaptive_power": "?"}  # of `Readings`
_READING = np.dtype([*_COLUMNS.items(), ("level_dbm", "f4")])
_EMPTY = np.array((np.nan, 0, 0, False, 0), _READING)


class Steps(NamedTuple):
    """For each new reading. The last three are NaN on a new link."""

    held: Indices  # the readings that its link had
    from_mean_db: Floats
    from_last_db: Floats
    gap_s: Floats


class Window:
    """A row for each directed link, with its newest reading last. Nodes go by their roster indices."""

    def __init__(self) -> None:
        self.nodes: tuple[str, ...] = ()
        self.tx: Indices = np.zeros(0, np.intp)
        self.rx: Indices = np.zeros(0, np.intp)
        self.count: Indices = np.zeros(0, np.intp)  # readings in each row
        self.mean_dbm: Floats = np.zeros(0)
        self._rows = np.full((0, DEPTH), _EMPTY)  # with spare rows at the end
        self._keys: Indices = np.zeros(0, np.intp)  # sorted, for finding a link
        self._row_of_key: Indices = np.zeros(0, np.intp)

    @property
    def links(self) -> int:
        return len(self.tx)

    def add(self, new: Readings) -> Steps:
        """Also says how each reading follows on from its link's earlier ones."""
        self.nodes = new.nodes
        link = self._find(new.tx.astype(np.intp) << 16 | new.rx)
        level_dbm = np.where(self.count[link] > 0, new.level_dbm, np.nan)
        last = self._rows[link, -1]
        from_mean_db, from_last_db = level_dbm - self.mean_dbm[link], level_dbm - last["level_dbm"]
        steps = Steps(self.count[link], from_mean_db, from_last_db, new.time_s - last["time_s"])
        values = np.empty(len(new), _READING)
        for name in (*_COLUMNS, "level_dbm"):
            values[name] = getattr(new, name)

        order = np.lexsort((new.time_s, link))
        link, values, depth = link[order], values[order], self._rows.shape[1]
        first = np.flatnonzero(np.diff(link, prepend=-1))
        touched, added = link[first], np.diff(first, append=len(link))
        source = np.arange(depth) + added[:, None]  # into a row followed by its new readings
        old = self._rows[touched[:, None], source.clip(max=depth - 1)]
        self._rows[touched] = np.where(source < depth, old, values[(first[:, None] + source - depth).clip(0)])
        self._summarise(touched)
        if self.links > MAX_LINKS:
            self.keep(np.argsort(-self.mean_dbm).argsort() < MAX_LINKS)  # the weakest say the least
        return steps

    def touching(self, nodes: Flags) -> Indices:
        """The links of the nodes that are marked."""
        return np.flatnonzero(nodes[self.tx] | nodes[self.rx])

    def of(self, nodes: Flags) -> Readings:
        """The readings of the nodes that are marked."""
        return self.readings(self.touching(nodes))

    def readings(self, links: Indices) -> Readings:
        """A copy."""
        rows = self._rows[links]
        held = ~np.isnan(rows["time_s"])
        link, values = links[held.nonzero()[0]], rows[held]
        columns = {name: values[name] for name in _COLUMNS}
        return Readings.of(self.nodes, self.tx[link], self.rx[link], **columns)

    def times_s(self, ago: int) -> Floats:
        """The time of each link's newest reading but so many; NaN if it has none."""
        return self._rows["time_s"][: self.links, -1 - ago]

    def rounds(self, size: int) -> Floats:
        """Per node, the most readings that any of its links holds."""
        most = np.zeros(size, np.intp)
        np.maximum.at(most, self.tx, self.count)
        np.maximum.at(most, self.rx, self.count)
        return most.astype(float)

    def cut(self, links: Indices, since_s: Floats) -> None:
        """Drop these links' readings from before either end's time in `since_s`."""
        rows = self._rows[links]
        rows[rows["time_s"] < np.maximum(since_s[self.tx[links]], since_s[self.rx[links]])[:, None]] = _EMPTY
        self._rows[links] = rows
        self._summarise(links)

    def keep(self, kept: Flags) -> None:
        """Drop the links that are not marked."""
        if not kept.all():
            self._rows = self._rows[: self.links][kept]
            self.tx, self.rx = self.tx[kept], self.rx[kept]
            self.count, self.mean_dbm = self.count[kept], self.mean_dbm[kept]
            self._index()

    def _index(self) -> None:
        keys = self.tx << 16 | self.rx
        self._row_of_key = np.argsort(keys, kind="stable")
        self._keys = keys[self._row_of_key]

    def _summarise(self, links: Indices) -> None:
        rows = self._rows[links]
        held = ~np.isnan(rows["time_s"])
        self.count[links] = count = held.sum(axis=1)
        self.mean_dbm[links] = rows["level_dbm"].sum(axis=1, where=held) / count.clip(1)

    def _find(self, keys: Indices) -> Indices:
        """The row of each key, new if need be."""
        at = np.searchsorted(self._keys, keys)
        known = self._keys[at.clip(max=self.links - 1)] == keys if self.links else np.zeros(len(keys), bool)
        if not known.all():
            self._add_links(np.unique(keys[~known]))
            at = np.searchsorted(self._keys, keys)
        row: Indices = self._row_of_key[at]
        return row

    def _add_links(self, keys: Indices) -> None:
        if (links := self.links + len(keys)) > len(self._rows):
            capacity = links + links // 4
            depth = max(USUAL_READINGS // capacity, DEPTH // 2)
            depth = min(depth, max(MAX_READINGS // capacity, 2), self._rows.shape[1])
            rows = np.full((capacity, depth), _EMPTY)
            rows[: self.links] = self._rows[: self.links, -depth:]
            self._rows, self.count = rows, self.count.clip(max=depth)
        self.tx, self.rx = np.append(self.tx, keys >> 16), np.append(self.rx, keys & 0xFFFF)
        self.count, self.mean_dbm = np.pad(self.count, (0, len(keys))), np.pad(self.mean_dbm, (0, len(keys)))
        self._index()
