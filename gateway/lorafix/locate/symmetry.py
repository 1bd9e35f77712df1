"""Parts of the network whose anchors cannot fix it: one lets it turn, and a line of them lets it flip."""

from dataclasses import dataclass

import numpy as np

from lorafix.arrays import Flags, Floats
from lorafix.locate.grid import in_core
from lorafix.locate.network import Network

THIN = 0.3  # anchors whose width is under this share of their length may leave a mirror image
NEGLIGIBLE = 0.03  # a share of their length that no link can show


@dataclass(frozen=True)
class Symmetry:
    anchors: frozenset[str]
    members: Flags  # the part's other nodes
    centre: Floats  # (2, 1)
    normal: Floats | None  # of the mirror; None for a ring
    straight: bool

    def image(self, xy: Floats) -> Floats:
        """The (2, n) layout with this part as far from where it is as fits equally well."""
        offset = (xy - self.centre) * self.members
        return xy - 2 * (offset if self.normal is None else np.outer(self.normal, self.normal @ offset))


def _axes(points: Floats) -> tuple[Floats, Floats]:
    """The deviations of (2, k) points across and along them, and the direction across."""
    offset = points - points.mean(axis=1, keepdims=True)
    variances, directions = np.linalg.eigh(offset @ offset.T / offset.shape[1])
    return np.sqrt(variances.clip(0)), directions[:, 0]


def thin(points: Floats) -> bool:
    """Whether the (2, k) points lie nearly in a line."""
    width, length = _axes(points)[0]
    return bool(width <= THIN * length)


def find(network: Network, xy: Floats) -> list[Symmetry]:
    """Anchors are also in a line, or at one point, if they seem so from a part that is far larger."""
    found = []
    for label in np.flatnonzero(np.bincount(network.component[~network.anchored])):
        part = network.component == label
        anchors = np.flatnonzero(part & network.anchored)
        (width, length), normal = _axes(xy[:, anchors])
        extent = _axes(xy[:, part][:, in_core(xy[:, part].T)])[0][1]  # a node far off the site does not count
        if width <= THIN * max(length, extent * network.meshed):
            names, centre = frozenset(network.names[k] for k in anchors), xy[:, anchors].mean(axis=1)[:, None]
            mirror = None if length <= NEGLIGIBLE * extent else normal
            found.append(
                Symmetry(names, part & ~network.anchored, centre, mirror, width <= NEGLIGIBLE * length)
            )
    return found
