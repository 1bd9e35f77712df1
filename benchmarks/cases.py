"""Simulated and measured sites in one form, with their truth."""

import csv
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks import sites
from lorafix.files import read_anchors, read_links
from lorafix.locate.averaging import average
from lorafix.locate.types import Links
from lorafix.readings.columns import Readings
from lorafix.site.model import Site

# Folders of measured data, each with how many of its nodes become anchors; 0 for those that it marks itself.
STUDIED = {
    "mercator-lille": 0,
    "mercator-grenoble": 0,
    "mercator-strasbourg": 6,
    "patwari-44": 8,
    "flocklab-lora": 5,
    "antwerp-lorawan": 0,
    "powder-campus": 0,
    "sod-three-floors": 0,
    "sod-hcxy": 0,
    "uji-library": 0,
}
UNSEEN = {"rti-basement-1": 4, "rti-utah-outdoor": 4, "lora-goldoni-indoor": 11}  # not in held_out.py
BEARINGS = np.radians([30, 120, 210, 300])


class Case(NamedTuple):
    """Anchors come first."""

    links: Links
    site: Site
    xy: np.ndarray
    floor: np.ndarray
    model: tuple[float, float]  # dBm at 1 m and exponent, for the peers

    def errors(self, xy):
        """Metres, for each node that is no anchor and has a link. One without a position is at the middle."""
        anchors = len(self.site.anchors)
        xy = np.where(np.isnan(xy), self.xy[:anchors].mean(axis=0), xy)
        return np.linalg.norm(xy - self.xy, axis=1)[self.scored]

    @property
    def scored(self):
        linked = np.unique(np.r_[self.links.tx, self.links.rx])
        return linked[linked >= len(self.site.anchors)]


def simulated(plan, seed):
    scene = sites.build(plan, seed)
    return Case(scene.links(seed), scene.site(), scene.xy, scene.floor, (sites.LEVEL_DBM, plan.exponent))


def measured(folder, anchors):
    """One case with the folder's own anchors, or four with anchors far apart from each corner in turn.

    The folder holds links.csv, and nodes.csv with every node's true place. The model is fitted to the truth.
    """
    truth, readings = read_anchors(folder / "nodes.csv"), read_links(folder / "links.csv")
    xy = np.array([truth.anchors[name] for name in readings.nodes])
    length_m = np.linalg.norm(xy[readings.tx] - xy[readings.rx], axis=1)
    apart = length_m > 0
    exponent, level_dbm = np.polyfit(-10 * np.log10(length_m[apart]), readings.rssi_dbm[apart], 1)
    if not anchors:
        with (folder / "nodes.csv").open() as file:
            marked = {row["node"] for row in csv.DictReader(file) if row["anchor"] == "1"}
        marked = np.isin(readings.nodes, list(marked))
    elif (marked := np.bincount(readings.tx, minlength=len(xy)) > 0).sum() != anchors:
        marked = None  # otherwise those that transmit are the anchors
    if marked is None:
        firsts = (xy @ [np.cos(BEARINGS), np.sin(BEARINGS)]).argmax(axis=0)
        orders = [sites.anchors_first(xy, anchors, first) for first in firsts]
    else:
        orders, anchors = [np.argsort(~marked, kind="stable")], marked.sum()

    def case(order):
        names, rank = [readings.nodes[k] for k in order], np.argsort(order)
        links = average(Readings.of(names, rank[readings.tx], rank[readings.rx], readings.rssi_dbm))
        site = replace(
            truth, nodes={name: replace(truth.nodes[name], height=None) for name in names[:anchors]}
        )
        floor = np.array([truth.nodes[name].floor or 0 for name in names])
        return Case(links, site, xy[order], floor, (level_dbm, exponent))

    return [case(order) for order in orders]
