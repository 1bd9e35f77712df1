"""The picture of `lorafix presence --plot`: the track, one moment's image, and that moment's L-curve."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from lorafix.api.sensing import PresenceStep
from lorafix.cli.plots import figure
from lorafix.cli.plots.positions import COLOURS, INK, draw_site
from lorafix.files.text import printable
from lorafix.presence.monitor import Step
from lorafix.presence.tikhonov import LCurve
from lorafix.presence.types import Image
from lorafix.site.model import Site


class PresencePlot:
    """Watches the steps go by, and keeps the image of the one that shows somebody most clearly."""

    _clearest: tuple[Step, Image, LCurve] | None = None

    def watch(self, step: Step) -> None:
        if self._clearest is None or _vagueness(step) < _vagueness(self._clearest[0]):
            image, curve = step.tracker.image(), step.tracker.l_curve()
            if image and curve:
                self._clearest = step, image, curve

    def draw(self, path: Path, steps: Sequence[PresenceStep], site: Site) -> None:
        with figure(path, (14.0, 4.6)) as drawing:
            left, middle, right = drawing.subplots(1, 3, width_ratios=(1.2, 1.2, 1))
            _track(left, steps, site, self._clearest[0].floor if self._clearest else 0)
            if self._clearest:
                step, image, curve = self._clearest
                _image(middle, step, image, step.time_s - steps[0].time, site)
                _curve(right, curve)
            else:
                middle.set_axis_off()
                right.set_axis_off()


def _vagueness(step: Step) -> tuple[float, float]:
    found = step.presence
    return min((person.radius95 for person in found.people), default=math.inf), -(found.probability or 0.0)


def _track(axes: Axes, steps: Sequence[PresenceStep], site: Site, floor: int) -> None:
    here = site.floors[floor].id
    seen = [(step.time - steps[0].time, p.x, p.y) for step in steps for p in step.people if p.floor == here]
    draw_site(axes, site, floor)
    title = f"Track on floor {printable(here)}" if here else "Track"
    axes.set_title(title if seen else f"{title}: nobody was placed")
    if seen:
        time_s, x, y = np.transpose(seen)
        dots = axes.scatter(x, y, 10, time_s, cmap="viridis", linewidths=0)
        axes.figure.colorbar(dots, label="seconds from the start", shrink=0.8)


def _image(axes: Axes, step: Step, image: Image, elapsed_s: float, site: Site) -> None:
    height_m, width_m = np.multiply(image.values.shape, image.pixel_m)
    extent = (image.x0, image.x0 + width_m, image.y0, image.y0 + height_m)
    shown = axes.imshow(image.values, cmap="YlOrRd", vmin=0, vmax=1, origin="lower", extent=extent)
    for person in (each for each in step.presence.people if each.floor == site.floors[step.floor].id):
        axes.add_patch(Circle((person.x, person.y), person.radius95, fill=False, edgecolor=INK))
        axes.plot(person.x, person.y, "+", color=INK)
    draw_site(axes, site, step.floor)
    axes.set_title(f"Image at {elapsed_s:.1f} s, the clearest moment")
    axes.figure.colorbar(shown, label="sign of a body", shrink=0.8)


def _curve(axes: Axes, curve: LCurve) -> None:
    axes.set(xlabel="log₁₀ of the residual norm ‖Ax − y‖", ylabel="log₁₀ of the solution norm ‖x‖")
    axes.set_title("L-curve at that moment" + ("" if curve.corner else ": no corner"))
    if curve.solution_norm.all():
        x, y = np.log10(curve.residual_norm), np.log10(curve.solution_norm)
        axes.plot(x, y, color=COLOURS["located"])
        used = int(np.abs(np.log(curve.lambdas / curve.chosen)).argmin())
        axes.plot(x[used], y[used], "o", color=INK, label=f"λ = {curve.chosen:.3g}")
        axes.legend()
