"""Whether neighbouring links err together, as they do when they share a wall or one side of an antenna.

If they do, each counts for less than one observation, and more of them help less than they seem to.
"""

from math import exp, sqrt

import numpy as np

from gateway.arrays import Floats
from gateway.positions.fit import Fit

HARMONICS = 3  # from the second up; the first looks like a shift of the node, so the fit has absorbed it
INDEPENDENT_POWER = 0.92  # a little under 1, since the fit absorbs some of the others too
LEAST_CORRELATION = 0.014  # per harmonic, that counts as correlated
PRIOR_LOG_ODDS = 1.0  # real sites usually are
STRENGTH_BY_EXCESS = ((0.7, 2.5), (1.0, 1.5))
DISCOUNT = 1.3  # a correlated link counts for 1 / (1 + this)
SHARED_PER_LINK = 0.2  # the correlation between the errors that two of a node's links cause in its position
FREE_LINKS = 8  # so few links leave in different directions


def strength(fit: Fit) -> float:
    """From 0 for independent links, through 1 for a usual building, judged by patterns by bearing in each node's residuals.

    For independent residuals r, the power |Σ r exp(ihθ)|² of every harmonic h averages Σ r². A correlation
    ρ adds ρ × links to that ratio.
    """
    pairs, pull = fit.problem.pairs, fit.point.pull
    bearing = np.exp(1j * np.arctan2(fit.point.lean[1], fit.point.lean[0]))
    term, power = pull * bearing, 0.0
    for harmonic in range(2, 2 + HARMONICS):
        term = term * bearing
        gather = pairs.net if harmonic % 2 else pairs.total  # the far end sees the bearing turned by π
        power += float((gather(term.real) ** 2 + gather(term.imag) ** 2).sum()) / HARMONICS
    excess = power / (2 * float(pull @ pull) + 1e-30) - INDEPENDENT_POWER
    links = max(2 * pairs.heard / pairs.size - 1, 0)
    expected, error = LEAST_CORRELATION * links, sqrt(1.3 / (HARMONICS * pairs.size) + 0.05**2)
    expected = max(expected, min(excess, 6 * expected))
    log_odds = PRIOR_LOG_ODDS + expected * (excess - expected / 2) / error**2
    return float(np.interp(excess, *STRENGTH_BY_EXCESS)) / (1 + exp(-max(log_odds, -30)))


def trust(correlated: float, shadowed: float) -> float:
    """What a link counts for in the fit. Only shadowing is shared: fading is each packet's own."""
    return 1 / (1 + DISCOUNT * correlated * shadowed)


def design_effect(correlated: float, shadowed: float, links: Floats) -> Floats:
    """The variance of a position over what it would be were its links independent: 1 + ρ × links."""
    return 1 + correlated * shadowed * np.maximum(SHARED_PER_LINK * (links - FREE_LINKS), DISCOUNT)
