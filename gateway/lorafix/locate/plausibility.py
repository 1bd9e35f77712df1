"""Whether the learned path-loss model is one to believe."""

import numpy as np

from lorafix.locate.graph import SWEEPS
from lorafix.locate.placement import Placement
from lorafix.locate.priors import WORTH
from lorafix.locate.types import Notice, Options

POOR_FIT = "poor_fit"

AS_GOOD = 0.9  # of the noise's variance: what a gain for each node leaves, with no distances at all
EXPONENTS = (1.1, 6.8)
LEVELS_DBM = (-100.0, 40.0)
MOST_SIGMA_DB = 15.0


def warning(placement: Placement, options: Options) -> Notice | None:
    """One at most, since the others would follow from it."""
    model, network = placement.model, placement.network
    check = "the anchors' positions, which must be in metres"
    if options.exponent is not None or options.rssi_at_1m is not None:
        check = f"the given path-loss model and {check}"
    # Where most pairs go unheard, those that are heard pile up at the floor, and silence does the locating.
    sources = network.size / 2 if network.meshed else np.count_nonzero(network.anchored)
    censored = 2 * len(network.a) < network.size * sources
    if not censored and (
        _explains_nothing(placement) or (options.exponent is None and model.exponent < EXPONENTS[0])
    ):
        cause = "signal strength hardly changes with distance here, so the positions say little"
        return Notice(POOR_FIT, f"{cause}; check the antennas, and {check}")
    if options.exponent is None and model.exponent > EXPONENTS[1]:
        odd = f"a path-loss exponent of {model.exponent:.1f}"
    elif options.rssi_at_1m is None and not LEVELS_DBM[0] <= model.rssi_at_1m <= LEVELS_DBM[1]:
        odd = f"a level of {model.rssi_at_1m:.0f} dBm at 1 m"
    elif model.sigma > MOST_SIGMA_DB:
        odd = f"a noise of {model.sigma:.0f} dB"
    else:
        return None
    return Notice(
        "calibration_limit", f"the calibration found {odd}, beyond what real sites have; check {check}"
    )


def _explains_nothing(placement: Placement) -> bool:
    """Whether gains alone explain the links better than the fit, given enough pairs to judge that by."""
    network = placement.network
    freedom, left_db = len(network.a) - network.size + 1, network.rssi_dbm - network.rssi_dbm.mean()
    for _ in range(SWEEPS):
        left_db -= network.both(network.total(left_db) / network.degree / 2)
    return freedom >= 2 * WORTH and float(left_db @ left_db) / freedom < AS_GOOD * placement.model.sigma**2
