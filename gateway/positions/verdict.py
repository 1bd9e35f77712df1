"""What to tell the user about a fit: each node's radius and status, and whether the model makes sense."""

from dataclasses import dataclass

import numpy as np

from gateway.arrays import Flags, Floats
from gateway.positions import correlation, symmetry
from gateway.positions.energy import SLOPE
from gateway.positions.fit import Fit
from gateway.positions.outline import Polygon
from gateway.positions.search import Estimate
from gateway.positions.types import Notice

CURVED = 1.12  # ranges are not linear in position, and so errors have longer tails than a Gaussian's
PRIOR_FREEDOM = 6.0  # what the prior on the noise is worth, in links
SECOND_PLACE = 2.0  # a surveyed radius this many times the Gaussian one has found another place
VAGUE = 0.4  # a radius over this share of the site's span needs explaining

LEAST_SIGNAL = 0.25  # variance in dB² that distance explains, over the noise's
LEAST_PAIRS = 10  # to judge that by
EXPONENTS = (1.3, 6.8)
LEVELS_DBM = (-100.0, 40.0)
MOST_SIGMA_DB = 15.0


@dataclass(frozen=True)
class Verdict:
    """For each node of the network."""

    xy: Floats  # (2, n)
    radius_m: Floats
    ambiguous: Flags
    reasons: dict[int, str]
    warnings: tuple[Notice, ...]


def gaussian_radius(estimate: Estimate) -> Floats:
    """The 95 % circle from the joint covariance, widened for correlated links and an uncertain noise."""
    fit = estimate.fit
    network, covariance = fit.problem.network, fit.curvature.covariance()
    half = (covariance[:, 0, 0] + covariance[:, 1, 1]) / 2
    split = np.hypot(covariance[:, 0, 0] - half, covariance[:, 0, 1])
    variance = np.maximum(half + [[1], [-1]] * split, 1e-18)  # along the major and minor axes

    # Student's t in two dimensions has r² = ν (0.05^(-2/ν) - 1) where a Gaussian has -2 ln 0.05.
    freedom = max(len(network.a) - 2 * np.count_nonzero(~network.anchored) - 2, 0) + PRIOR_FREEDOM
    widen = CURVED**2 * freedom * (0.05 ** (-2 / freedom) - 1) / (-2 * np.log(0.05))
    effect = correlation.design_effect(estimate.correlated, fit.shadowed(), network.degree.astype(float))
    widen = widen * np.maximum(effect * fit.problem.trust, 1)
    # Only what the links say is widened, not what the outline does.
    share = np.minimum(variance / (0.2 * _extent_m(fit)) ** 2, 1)
    major, minor = np.sqrt(variance * widen / (1 + (widen - 1) * share))
    radius: Floats = major * (1.96 + 0.488 * (minor / major) ** 2.7)
    return np.hypot(radius, 2 * estimate.doubt_m)


def judge(estimate: Estimate) -> Verdict:
    fit = estimate.fit
    network, xy, radius_m = fit.problem.network, fit.xy + estimate.shift_m, gaussian_radius(estimate)
    ambiguous, reasons = np.zeros(network.size, dtype=bool), {}

    def doubt(nodes: Flags, reason: str) -> None:
        ambiguous[nodes] = True
        reasons.update(dict.fromkeys(np.flatnonzero(nodes).tolist(), reason))

    symmetries = [each for each in symmetry.find(network, xy) if each.anchors not in estimate.unmirrored]
    if (found := estimate.survey) is not None:
        nodes, usual_m = found.nodes, radius_m[found.nodes]
        # The mean is the best guess where the grid resolves one blob; between two blobs it fits nothing.
        mean = found.mean()
        blob = (usual_m > 3 * found.cell_m) & (found.radius(mean, 0.05) < 0.3 * usual_m) & bool(1)
        xy[:, nodes] = np.where(blob, mean, xy[:, nodes])
        surveyed_m = found.radius(xy[:, nodes], 0.95)
        resolved = surveyed_m > 3 * found.cell_m
        radius_m[nodes] = np.where(resolved, np.maximum(usual_m, surveyed_m + found.cell_m / 2), usual_m)
        elsewhere = np.zeros_like(ambiguous)
        elsewhere[nodes] = resolved & (surveyed_m > SECOND_PLACE * usual_m)
        doubt(
            elsewhere,
            "its links fit another place about as well; a neighbour off to one side would settle it",
        )
        doubt(
            ~network.anchored & (network.degree == 1),
            "it has a link to one other node only, which gives a distance but no direction",
        )

    for each in symmetries:
        across_m = np.hypot(*(each.image(xy) - xy)) + gaussian_radius(estimate)
        radius_m = np.where(each.members, np.maximum(radius_m, across_m), radius_m)
        if each.normal is None:
            doubt(
                each.members, "its links lead to one anchor only, so it could be anywhere on a ring around it"
            )
        else:
            doubt(
                each.members,
                "the anchors that its links lead to lie in a line, so its mirror image fits as well; add an anchor off that line",
            )

    corners = fit.problem.outline.corners(fit.margins_m)
    farthest_m = np.hypot(xy[0] - corners[:, :1], xy[1] - corners[:, 1:]).max(axis=0)
    warnings = _warnings(fit)
    if warnings and warnings[0].code == "poor_fit":
        radius_m = np.maximum(radius_m, 0.8 * farthest_m)
    if isinstance(fit.problem.outline, Polygon):
        radius_m = np.minimum(radius_m, farthest_m)
    for node in np.flatnonzero((radius_m > VAGUE * fit.problem.outline.span_m) & ~network.anchored).tolist():
        reasons.setdefault(node, _why_vague(int(network.degree[node]), bool(warnings)))
    return Verdict(xy, radius_m, ambiguous, reasons, warnings)


def _extent_m(fit: Fit) -> float:
    return float(np.hypot(*np.ptp(fit.problem.outline.corners(fit.margins_m), axis=0)))


def _why_vague(links: int, warned: bool) -> str:
    if warned:
        return "the readings do not fit a usual path-loss model; see the warning"
    return f"its {links} links are too few or too noisy to place it closely; a node or anchor nearer to it would help"


def _warnings(fit: Fit) -> tuple[Notice, ...]:
    """One at most: the likeliest cause."""
    model, heard = fit.model(), fit.problem.pairs.heard
    signal_db2 = fit.shared[SLOPE] ** 2 * fit.point.log_distance[:heard].var()
    given = fit.options.exponent is not None or fit.options.rssi_at_1m is not None
    advice = "the given path-loss model and " * given + "the anchors' positions, which must be in metres"
    if heard >= LEAST_PAIRS and signal_db2 < LEAST_SIGNAL * model.sigma**2:
        message = "signal strength hardly changes with distance here, so the positions say little; check the antennas, "
        return (Notice("poor_fit", message + advice),)
    if fit.options.exponent is None and not EXPONENTS[0] <= model.exponent <= EXPONENTS[1]:
        odd = f"a path-loss exponent of {model.exponent:.1f}"
    elif fit.options.rssi_at_1m is None and not LEVELS_DBM[0] <= model.rssi_at_1m <= LEVELS_DBM[1]:
        odd = f"a level of {model.rssi_at_1m:.0f} dBm at 1 m"
    elif model.sigma > MOST_SIGMA_DB:
        odd = f"a noise of {model.sigma:.0f} dB"
    else:
        return ()
    return (
        Notice(
            "calibration_limit", f"the calibration found {odd}, which real sites do not have; check {advice}"
        ),
    )
