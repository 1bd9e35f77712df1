"""The paper's method: Tikhonov imaging by SVD, with λ at the greatest curvature of the L-curve.

"Finding Near-Optimal Regularization Parameter for Indoor Device-free Localization", appendix. Equation
numbers are its own. Three are misprinted there, and are corrected here: (13), (31) and (35).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lorafix.arrays import Floats
from lorafix.presence.baseline import LinkChanges
from lorafix.presence.layout import Layout
from lorafix.presence.types import Person

ELLIPSE_M = 0.2  # a link weighs on the pixels whose excess path length is below this
CURVE_POINTS = 120
PERSON_M = 1.5  # pixels this near the brightest belong to the same person


@dataclass(frozen=True)
class LCurve:
    lambdas: Floats
    residual_norm: Floats
    solution_norm: Floats
    curvature: Floats
    corner: float | None  # λ at the greatest curvature; None if the curve has no corner
    chosen: float  # the corner, or failing that the mean singular value, which halves a typical term


def ellipse_weights(layout: Layout) -> Floats:
    """(pairs, pixels): 1/√length inside each link's ellipse."""
    weights = np.empty(layout.bands.shape)
    for pairs in layout.chunks(len(weights)):
        weights[pairs] = (layout.excess_m(pairs) < ELLIPSE_M) / np.sqrt(layout.length_m[pairs, None])
    return weights


class Tikhonov:
    """Minimises ‖Ax − y‖² + λ²‖x‖² for any y and λ from one SVD of A."""

    def __init__(self, weights: Floats, copies: int = 1) -> None:
        """A is `weights` with each row `copies` times in a row, as for the two directions of a pair."""
        u, sigma, vt = np.linalg.svd(weights, full_matrices=False)
        rank = int((sigma > sigma[0] * max(weights.shape) * np.finfo(float).eps).sum())
        self._u = np.repeat(u[:, :rank] / math.sqrt(copies), copies, axis=0)
        self._sigma, self._vt = sigma[:rank] * math.sqrt(copies), vt[:rank]

    def solve(self, y: Floats, lam: float) -> Floats:
        # (12), with (13): f = σ² / (σ² + λ²)
        return np.asarray((self._sigma / (self._sigma**2 + lam**2) * (y @ self._u)) @ self._vt)

    def trade_off(self, y: Floats, lambdas: Floats) -> tuple[Floats, Floats, Floats]:
        """ρ = ‖Ax − y‖², η = ‖x‖² and the curvature κ of (log √ρ, log √η), at each λ."""
        beta = y @ self._u
        unreachable = float(((y - self._u @ beta) ** 2).sum())  # y₀ of (14), which (16) leaves out
        f = self._sigma**2 / (self._sigma**2 + lambdas[:, None] ** 2)
        terms = (f * beta / self._sigma) ** 2
        eta = terms.sum(axis=1)  # (15)
        rho = (((1 - f) * beta) ** 2).sum(axis=1) + unreachable  # (16)
        slope = -4 / lambdas * ((1 - f) * terms).sum(axis=1)  # η′ of (30)
        # (35), with λ⁴ in the denominator and the sign that agrees with (27)
        bend = lambdas**2 * slope * rho + 2 * lambdas * eta * rho + lambdas**4 * eta * slope
        return rho, eta, -2 * eta * rho / slope * bend / (lambdas**4 * eta**2 + rho**2) ** 1.5

    def curve(self, y: Floats) -> LCurve:
        """The L-curve over the span of the singular values.

        A corner is a peak of curvature inside that span that leads on to the flat leg of the L, where the
        slope, −ρ/λ²η by (32), is under 1. Any other peak is a ripple, and its λ would let the noise through.
        """
        lambdas = np.geomspace(self._sigma[-1], self._sigma[0], CURVE_POINTS)
        typical = float(self._sigma.mean())
        if not (y @ self._u).any():
            flat = np.zeros(CURVE_POINTS)
            return LCurve(lambdas, flat + np.linalg.norm(y), flat, flat, None, typical)
        rho, eta, kappa = self.trade_off(y, lambdas)
        peaks = 1 + np.flatnonzero((kappa[1:-1] > kappa[:-2]) & (kappa[1:-1] >= kappa[2:]))
        peaks = peaks[(kappa[peaks] > 0) & (peaks < np.flatnonzero(rho < lambdas**2 * eta).max(initial=0))]
        corner = None
        if len(peaks):
            best = peaks[kappa[peaks].argmax()]
            before, peak, after = kappa[best - 1 : best + 2]
            offset = (before - after) / (2 * (before - 2 * peak + after))  # the vertex of their parabola
            corner = float(lambdas[best] * (lambdas[1] / lambdas[0]) ** offset)
        return LCurve(lambdas, np.sqrt(rho), np.sqrt(eta), kappa, corner, corner or typical)


class Imager:
    """The method applied to a layout. The SVD is taken once, when first needed."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.loss_db = np.zeros(layout.links)  # a link that misses a reading keeps its last

    @cached_property
    def _solver(self) -> Tikhonov:
        return Tikhonov(ellipse_weights(self._layout), copies=2)

    def see(self, changes: LinkChanges) -> None:
        link = changes.stream % len(self.loss_db)
        count = np.bincount(link, minlength=len(self.loss_db))
        total_db = np.bincount(link, -changes.change_db, len(self.loss_db))
        np.divide(total_db, count, out=self.loss_db, where=count > 0)

    def image(self) -> Floats:
        return self._solver.solve(self.loss_db, self.curve().chosen)

    def curve(self) -> LCurve:
        return self._solver.curve(self.loss_db)

    def brightest(self, count: int, blur_m: float) -> tuple[Person, ...]:
        """The brightest pixel, then the brightest away from it, and so on.

        The paper gives no radius. This one reaches the farthest pixel that is at least half as bright.
        """
        if not count:
            return ()
        layout, people = self._layout, []
        left = np.where(layout.walkable, self.image(), -np.inf)
        for _ in range(count):
            pixel = int(left.argmax())
            distance_m = layout.distance_m(layout.centres[pixel])
            reach_m = distance_m[left >= left[pixel] / 2].max(initial=0.0)
            x, y = layout.centres[pixel].tolist()
            people.append(Person(x, y, math.hypot(reach_m, blur_m, layout.grid.pixel_m)))
            left[distance_m < PERSON_M] = -np.inf
        return tuple(people)
