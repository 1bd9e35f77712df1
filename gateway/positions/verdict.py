"""What to tell the user about a fit: each node's radius and status, and whether the model makes sense."""

from dataclasses import dataclass, replace

import numpy as np

from gateway.arrays import Flags, Floats
from gateway.positions import correlation, symmetry
from gateway.positions.curvature import Curvature
from gateway.positions.energy import SLOPE
from gateway.positions.fit import Fit
from gateway.positions.outline import Polygon
from gateway.positions.search import Estimate
from gateway.positions.types import Notice

CURVED = (
    1.05,
    1.28,
)  # without and with shadowing: ranges are not linear in position, and so errors have longer tails than a Gaussian's
PRIOR_FREEDOM = 6.0  # what the prior on the noise is worth, in links
SECOND_PLACE = 2.0  # a surveyed radius this many times the Gaussian one has found another place
LOOSE_WALLS = 0.02
VAGUE = 0.4  # a radius over this share of the site's span needs explaining

LEAST_SIGNAL = 0.25  # variance in dB² that distance explains, over the noise's
CLEAR_SIGNAL = 1.5
LEAST_GAIN = 0.9  # in between: the variance that gains alone leave, over the noise's
LEAST_FREEDOM = 8  # spare pairs to judge that by
GAIN_SWEEPS = 12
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
    network, covariance = fit.problem.network, _covariance(fit)
    half = (covariance[:, 0, 0] + covariance[:, 1, 1]) / 2
    split = np.hypot(covariance[:, 0, 0] - half, covariance[:, 0, 1])
    variance = np.maximum(half + [[1], [-1]] * split, 1e-18)  # along the major and minor axes

    # Student's t in two dimensions has r² = ν (0.05^(-2/ν) - 1) where a Gaussian has -2 ln 0.05.
    freedom = max(network.spare_links - 2, 0) + PRIOR_FREEDOM
    widen = (
        np.interp(fit.shadowed(), (0, 1), CURVED) ** 2
        * freedom
        * (0.05 ** (-2 / freedom) - 1)
        / (-2 * np.log(0.05))
    )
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
    gaussian_m = radius_m.copy()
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
        across_m = np.hypot(*(each.image(xy) - xy))
        radius_m = np.where(each.members, np.maximum(radius_m, across_m + gaussian_m), radius_m)
        if each.normal is None:
            doubt(
                each.members, "its links lead to one anchor only, so it could be anywhere on a ring around it"
            )
        else:
            doubt(
                each.members & (each.straight | (across_m > gaussian_m)),
                "the anchors that its links lead to lie in a line, so its mirror image fits as well; add an anchor off that line",
            )

    corners = fit.problem.outline.corners(fit.margins_m)
    farthest_m = np.hypot(xy[0] - corners[:, :1], xy[1] - corners[:, 1:]).max(axis=0)
    warnings = _warnings(fit)
    unscaled = network.anchored.sum() == len(set(network.component)) and fit.options.rssi_at_1m is None
    if unscaled or (warnings and warnings[0].code == "poor_fit"):
        radius_m = np.maximum(radius_m, 0.8 * farthest_m)
    if isinstance(fit.problem.outline, Polygon):
        radius_m = np.minimum(radius_m, farthest_m)
    for node in np.flatnonzero((radius_m > VAGUE * fit.problem.outline.span_m) & ~network.anchored).tolist():
        reasons.setdefault(node, _why_vague(int(network.degree[node]), bool(warnings)))
    return Verdict(xy, radius_m, ambiguous, reasons, warnings)


def _covariance(fit: Fit) -> Floats:
    """Walls that only follow the nodes do not hold them, so they must not count as if they did."""
    if fit.problem.outline.tight:
        return fit.curvature.covariance()
    return Curvature(fit.problem, replace(fit.point, walls=LOOSE_WALLS * fit.point.walls)).covariance()


def _extent_m(fit: Fit) -> float:
    return float(np.hypot(*np.ptp(fit.problem.outline.corners(fit.margins_m), axis=0)))


def _why_vague(links: int, warned: bool) -> str:
    if warned:
        return "the readings do not fit a usual path-loss model; see the warning"
    return f"its {links} links are too few or too noisy to place it closely; a node or anchor nearer to it would help"


def _explains_nothing(fit: Fit) -> bool:
    """Whether distance accounts for little of the readings, and a gain for each node would do about as well."""
    network, noise_db2 = fit.problem.network, fit.point.noise_db2
    signal_db2 = float(fit.shared[SLOPE] ** 2 * fit.point.log_distance[: len(network.a)].var())
    freedom = len(network.a) - network.size + 1
    if freedom < LEAST_FREEDOM or signal_db2 > CLEAR_SIGNAL * noise_db2:
        return False
    residual_db = network.rssi_dbm - network.rssi_dbm.mean()
    for _ in range(GAIN_SWEEPS):
        step_db = (
            (
                np.bincount(network.a, residual_db, network.size)
                + np.bincount(network.b, residual_db, network.size)
            )
            / network.degree
            / 2
        )
        residual_db -= step_db[network.a] + step_db[network.b]
    return signal_db2 < LEAST_SIGNAL * noise_db2 or bool(
        residual_db @ residual_db / freedom < LEAST_GAIN * noise_db2
    )


def _warnings(fit: Fit) -> tuple[Notice, ...]:
    """One at most: the likeliest cause."""
    model = fit.model()
    given = fit.options.exponent is not None or fit.options.rssi_at_1m is not None
    advice = "the given path-loss model and " * given + "the anchors' positions, which must be in metres"
    if _explains_nothing(fit):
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
