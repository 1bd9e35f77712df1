"""The map of `lorafix plan --plot`."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.patches import Polygon

from lorafix.cli.plots.positions import COLOURS, floor_maps
from lorafix.simulation.planning.layout import Accuracy
from lorafix.site.model import Site

PIXELS = 60  # along each side
IMAGE_STYLE: Any = {"alpha": 0.7, "origin": "lower", "interpolation": "bilinear"}
STAR_STYLE: Any = {"marker": "*", "edgecolors": "white", "zorder": 5}


def draw_plan(path: Path, site: Site, accuracy: Accuracy) -> None:
    before_m, after_m = accuracy.mean_error_m, accuracy.mean_error_with_next_m
    scale = Normalize(accuracy.error_m.min(), accuracy.error_m.max())
    with floor_maps(path, site, f"Mean error {before_m:.1f} m; {after_m:.1f} m with the next anchor") as maps:
        for k, floor in enumerate(site.floors):
            axes, outline = maps[floor.id], np.array(floor.outline)
            low, high = outline.min(axis=0), outline.max(axis=0)
            pixels = low + (np.indices((PIXELS, PIXELS)).T + 0.5) * (high - low) / PIXELS
            extent, error_m = (low[0], high[0], low[1], high[1]), accuracy.smoothed(pixels, k)
            image = axes.imshow(error_m, "YlOrBr", scale, extent=extent, **IMAGE_STYLE)
            image.set_clip_path(Polygon(outline, transform=axes.transData))
            x, y, next_floor = accuracy.next_anchor
            if next_floor == k:
                axes.scatter(x, y, 220, COLOURS["located"], label="next anchor", **STAR_STYLE)
            axes.use_sticky_edges = False
            axes.autoscale()
        axes.figure.colorbar(image, ax=list(maps.values()), label="mean error of a node here (m)", shrink=0.7)
