"""A tag's links that lead the same way pass the same obstacles, so they say less than independent ones."""

import numpy as np

from lorafix.arrays import Floats, Indices
from lorafix.locate import centroid, correlation
from lorafix.locate.propagation import Places, Table

SHARED_ANGLE = 0.3  # radians, as seen from the tag


def _overlaps(level_dbm: Floats, anchors: Places) -> tuple[Indices, Indices, Table]:
    """Each link's tag and anchor, and (links, anchors): how far each of that tag's links shares its way.

    `level_dbm` is (tags, anchors), and NaN where unheard. A tag is taken to be among its loudest anchors.
    """
    squared_m2 = np.sum([(axis[:, None] - axis) ** 2 for axis in anchors[:3]], axis=0)
    across_m2 = SHARED_ANGLE**2 * centroid.weights(level_dbm).astype(np.float32) @ squared_m2 + 1e-6
    tag, anchor = np.nonzero(heard := np.isfinite(level_dbm))
    across_m2 = across_m2[tag, anchor, None]
    return tag, anchor, heard[tag] * across_m2 / (across_m2 + squared_m2[anchor])


def independence(level_dbm: Floats, anchors: Places) -> Table:
    """(tags, anchors): what each link counts for, which is one over the number that lead its way."""
    tag, anchor, overlap = _overlaps(level_dbm, anchors)
    worth = np.zeros(level_dbm.shape, np.float32)
    worth[tag, anchor] = 1 / overlap.sum(axis=1)
    return worth


def strength(level_dbm: Floats, anchors: Places, residual_db: Floats) -> float:
    """From 0 to 1: how far such links do err together, by their (draws, tags, anchors) residuals."""
    tag, anchor, overlap = _overlaps(level_dbm, anchors)
    overlap[np.arange(len(tag)), anchor] = 0
    own_db = residual_db[:, tag, anchor]
    together = np.einsum("dl,la,dla->", own_db, overlap, residual_db[:, tag]) / len(own_db)
    # A regression on the overlaps. Its prior is none, give or take the usual correlation.
    pull, precision = together / np.mean(own_db**2) / 2, float((overlap**2).sum()) / 2
    return float(np.clip(pull / (precision + correlation.USUAL**-2) / correlation.USUAL, 0, 1))
