"""What pairs say. Energies are minus log probabilities, and a residual is predicted less given level."""

import math
from typing import NamedTuple

import numpy as np

from lorafix.arrays import Floats

BLOCKAGE_DB = 10.0  # what something in the way takes, give or take as much again
LOGISTIC = math.sqrt(3) / math.pi  # the scale of a logistic distribution with unit variance
# Two Gaussians with one centre, whose variances on an axis add up to b, have E ln d² = ln(OVERLAP × b).
OVERLAP = 2 * math.exp(-np.euler_gamma)


def sigmoid(z: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * z)


class LogDistance:
    """Mean and variance of ln(distance) between two round Gaussians, whose variances add up to `blur`.

    Both are interpolated between their exact values for Gaussians that coincide and that are far apart.
    """

    def __init__(self, squared: Floats, blur: Floats) -> None:
        self._fade = 1 / OVERLAP - 0.5  # which makes the slope exact where they coincide
        self._ratio = np.minimum(self._fade * squared / blur, 30)
        self._overlap = OVERLAP * np.exp(-self._ratio)
        self._per_mean = 1 / (squared + blur * self._overlap)
        self._squared = squared
        self.per_square: Floats = 1 / (squared + 24 / math.pi**2 * blur)  # 1 / d², but finite
        self.mean: Floats = -0.5 * np.log(self._per_mean)
        self.variance: Floats = blur * self.per_square

    def back(self, d_mean: Floats, d_variance: Floats) -> tuple[Floats, Floats]:
        """Gradients in `squared` and `blur`, from those in the mean and in the first so many variances."""
        first, inner = slice(len(d_variance)), 0.5 * d_mean * self._per_mean
        overlap, outer = inner * self._overlap, d_variance * self.per_square[first]
        d_squared, d_blur = inner - self._fade * overlap, overlap * (1 + self._ratio)
        d_squared[first] -= outer * self.variance[first]
        d_blur[first] += outer * self._squared[first] * self.per_square[first]
        return d_squared, d_blur


class Terms(NamedTuple):
    energy: float
    pull: Floats  # its gradient in each residual
    weight: Floats  # its curvature, made positive
    excess: float  # of the squared residuals over what the noise explains, in variances
    worth: float  # how many observations of the noise they are worth
    exceptions: float  # how many pairs are expected to be blocked, or missed


def measured(residual_db: Floats, blur_db2: Floats, noise_db2: Floats, blocked: float) -> Terms:
    """A link is clear or blocked. `blur_db2` is what the doubt in its ends adds to its squared residual."""
    per_clear, per_blocked = 1 / noise_db2, 1 / (noise_db2 + BLOCKAGE_DB**2)
    clear_misfit = (residual_db**2 + blur_db2) * per_clear
    # On a precise site, links that all miss by a little show a misplaced node, and must not pull it further.
    loss_db = min(BLOCKAGE_DB, 3 * math.sqrt(noise_db2.max()))
    blocked_misfit = ((residual_db - loss_db) ** 2 + blur_db2) * per_blocked
    # Both are divided by the wider one's exponential, which keeps their sum from underflowing.
    clear = (1 - blocked) * np.sqrt(per_clear) * np.exp(0.5 * np.maximum(blocked_misfit - clear_misfit, -200))
    total = clear + blocked * np.sqrt(per_blocked)
    clear /= total
    walled = (1 - clear) * per_blocked
    weight = clear * per_clear + walled
    return Terms(
        float(blocked_misfit.sum() / 2 - np.log(total).sum()),
        weight * residual_db - loss_db * walled,
        weight,
        float(clear @ (clear_misfit - 1) + (walled * noise_db2) @ (blocked_misfit - 1)),
        float(clear.sum()),
        len(clear) - float(clear.sum()),
    )


def bounded(residual_db: Floats, side: Floats, noise_db2: float, missed: float) -> Terms:
    """A pair keeps to its side of the floor or ceiling, or was missed for another reason."""
    if not len(side):
        return Terms(0.0, side, side, 0.0, 0.0, 0.0)
    per_width = side / (LOGISTIC * math.sqrt(noise_db2))
    broken = sigmoid(residual_db * per_width)
    chance = 1 - (1 - missed) * broken
    blamed = missed * broken / chance
    pull = (broken - blamed) * per_width
    weight = pull * per_width * (1 - broken)
    return Terms(
        -float(np.log(chance).sum()),
        pull,
        weight,
        float(pull @ residual_db),
        float(weight @ residual_db**2 + np.abs(pull) @ np.abs(residual_db)) / 2,
        float(blamed.sum()),
    )
