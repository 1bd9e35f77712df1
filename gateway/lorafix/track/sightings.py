"""Readings against the last solve's radio map: how likely they are from each cell of its grid."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate.network import ADAPTIVE_POWER_DB
from lorafix.locate.priors import SAMPLE, TAILS
from lorafix.locate.propagation import Table
from lorafix.locate.radio_map import Evidence, RadioMap, Tables, misfit
from lorafix.readings.columns import Readings
from lorafix.site.model import Site
from lorafix.track.roaming import RoamingPrior

CHUNK_CELLS = 100_000  # nodes × cells that are scored at once
KEPT_CELLS = 600_000  # sources × cells whose tables are kept from one step to the next
GAIN_DB = 1.5  # how well a node's gain is known from its former places
KNOWN_TAILS = 20.0  # Student-t degrees of freedom of that: it is seldom far off, as in a metal drawer
NEARNESS = 4.0  # how steeply a tag's chance falls with its distance from the anchors that hear it
LASTING = 0.25  # the least share of the shadowing that outlasts a step: the map's own error


class Senders(NamedTuple):
    """What is known of each node beforehand."""

    gain_db: Floats  # NaN if it is not
    renewed_db2: Floats  # the part of its links' shadowing that is new at each step
    shared: Floats  # the steps that have the rest in common; 1 for a node that is placed only once

    @classmethod
    def still(cls, gain_db: Floats) -> "Senders":
        return cls(gain_db, np.zeros(len(gain_db)), np.ones(len(gain_db)))


class Sighting(NamedTuple):
    """Of n nodes."""

    nodes: Indices
    log_likelihood: Floats  # (n, cells)


class _Peers(NamedTuple):
    nodes: Indices
    tables: Tables
    near: Table  # (peers, cells): 1 at the peer, and falling over the spacing of the anchors


class Sightings:
    """Nodes go by their roster indices, whose `names` are given."""

    def __init__(self, radio_map: RadioMap, site: Site, names: Sequence[str], fading_db: float) -> None:
        self.map, self.roaming = radio_map, RoamingPrior(radio_map)
        self._site, self._fading_db2 = site, fading_db**2
        self.row: Indices = np.array([radio_map.row.get(name, -1) for name in names], np.intp)
        self._kept: _Peers | None = None

    def add_anchors(self, nodes: Indices, names: Sequence[str], site: Site) -> None:
        """Put on the map these anchors, which it lacks."""
        given = [site.nodes[name] for name in names]
        floor = np.array([node.floor or 0 for node in given], np.intp)
        self.row = np.pad(self.row, (0, max(nodes.max() + 1 - len(self.row), 0)), constant_values=-1)
        self.row[nodes] = len(self.map.nodes) + np.arange(len(nodes))
        self.map = self.map.with_anchors(names, np.array([node.position for node in given]), floor)

    def of(
        self, readings: Readings, which: Flags, sources: Flags, listening: Flags, senders: Senders
    ) -> Iterator[Sighting]:
        """In chunks, the nodes of `which` that have readings to or from the `sources`.

        A node that sent was too far from those that were `listening` and did not hear it.
        """
        out = np.flatnonzero(which[readings.tx] & sources[readings.rx])
        back = np.flatnonzero(which[readings.rx] & sources[readings.tx])
        node = np.concatenate([readings.tx[out], readings.rx[back]])
        peer = np.concatenate([readings.rx[out], readings.tx[back]])
        level_dbm = readings.level_dbm[np.concatenate([out, back])]
        sent = np.bincount(readings.tx[out], minlength=len(which)) > 0
        adaptive = np.bincount(readings.tx, readings.adaptive_power, len(which)) > 0
        nodes, size = np.unique(node), max(CHUNK_CELLS // len(self.map.grid), 1)
        for chunk in (nodes[start : start + size] for start in range(0, len(nodes), size)):
            own = np.flatnonzero((node >= chunk[0]) & (node <= chunk[-1]))
            peers, tables, near = self._tables(peer[own], level_dbm[own], listening)
            own = own[np.isin(peer[own], peers)]
            cell = np.searchsorted(chunk, node[own]) * len(peers) + np.searchsorted(peers, peer[own])
            count, total_dbm = (
                np.bincount(cell, values, len(chunk) * len(peers)).reshape(len(chunk), -1)
                for values in (None, level_dbm[own])
            )
            silent = (count == 0) & sent[chunk, None] & listening[peers] & (peers != chunk[:, None])
            mean_dbm = np.where(count > 0, total_dbm / count.clip(1), np.nan)
            evidence = self._weighted(
                self.map.evidence(mean_dbm, silent, self.row[peers]), count, chunk, senders
            )

            known = ~np.isnan(senders.gain_db[chunk])
            gain_db = np.where(known, senders.gain_db[chunk], 0)
            gain_db2 = np.where(known, GAIN_DB**2, self.map.gain_db2) + ADAPTIVE_POWER_DB**2 * adaptive[chunk]
            tails = np.where(known, KNOWN_TAILS, TAILS).astype(np.float32)[:, None]
            fit = misfit(tables, evidence._replace(gain_db=gain_db, gain_db2=gain_db2), tails)
            if not self.map.knows_reach:
                fit.log_likelihood[:] += self._nearness(evidence.heard, near)
            self._pin_floors([readings.nodes[k] for k in chunk.tolist()], fit.log_likelihood)
            yield Sighting(chunk, fit.log_likelihood)

    def _weighted(self, evidence: Evidence, count: Indices, nodes: Indices, senders: Senders) -> Evidence:
        """An error that links or steps share must count only once. Fading is not shared, so it is spared."""
        radio_map, shared = self.map, senders.shared[nodes, None]
        lasting_db2 = radio_map.shadowing_db2 - senders.renewed_db2[nodes, None]
        lasting_db2 = lasting_db2.clip(LASTING * radio_map.shadowing_db2)
        # The map's own noise is that of the long averages that it was made from.
        noise_db2 = (radio_map.shadowing_db2 + self._fading_db2 / count.clip(1)).clip(radio_map.noise_db2)

        def weight(times: Floats) -> Floats:
            return np.asarray(noise_db2 / (noise_db2 + lasting_db2 * (times - 1)), np.float32)

        return evidence._replace(
            heard=weight(np.maximum(shared, 1 / evidence.heard.clip(1e-6))) * (count > 0),
            silent=weight(shared) * evidence.silent,
            precision=(radio_map.noise_db2 / noise_db2).astype(np.float32),
        )

    def _nearness(self, heard: Table, near: Table) -> Table:
        """Where most pairs go unheard, a tag is near the anchors that hear it, whatever their levels."""
        weight = NEARNESS * self.map.unheard**2 * heard.max(axis=1, keepdims=True)
        log_likelihood: Table = weight * np.log(np.sign(heard) @ near + 1e-30)
        return log_likelihood

    def _pin_floors(self, names: list[str], log_likelihood: Floats) -> None:
        for row, name in zip(log_likelihood, names, strict=True):
            if (node := self._site.nodes.get(name)) and node.floor is not None:
                row[self.map.grid.floor != node.floor] = -np.inf

    def _tables(self, heard: Indices, level_dbm: Floats, listening: Flags) -> _Peers:
        """For the peers that were heard or were listening. Of too many, those that were heard best."""
        if self._kept and np.isin(heard, self._kept.nodes).all():
            return self._kept
        loudest_dbm = np.where(listening, -1e3, -np.inf)
        np.maximum.at(loudest_dbm, heard, level_dbm)
        peers = np.flatnonzero(np.isfinite(loudest_dbm))
        if self._kept:
            peers = np.union1d(peers, self._kept.nodes)
        peers = np.sort(peers[np.argsort(-loudest_dbm[peers], kind="stable")[:SAMPLE]])
        places, cells = self.map.places.rows((self.row[peers], None)), self.map.cells
        spacings2 = ((places.x - cells.x) ** 2 + (places.y - cells.y) ** 2) / self.roaming.spacing_m**2
        found = _Peers(
            peers, self.map.tables(self.row[peers], cells=self.roaming.cells), (1 + spacings2) ** -2
        )
        self._kept = found if len(peers) * len(self.map.grid) <= KEPT_CELLS else None
        return found
