"""What goes into a solve and what comes out. Metres, dBm and dB throughout."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from lorafix.arrays import Flags, Floats, Indices
from lorafix.locate.position import Estimates, Position, Status
from lorafix.site.model import Site

if TYPE_CHECKING:
    from lorafix.locate.radio_map import RadioMap

DB = 10 / math.log(10)  # slope, in dB per unit of ln(distance), for an exponent of 1

Complexes = NDArray[np.complex128]  # points as x + iy
Method = Literal["auto", "paper", "trilateration"]
Optimizer = Literal["adam", "gd", "nag", "adagrad", "rmsprop", "adadelta"]


@dataclass(frozen=True)
class Links:
    """The sparse distance matrix, in dB: one entry for each directed pair that was heard.

    A pair with no entry counts as below the floor only if one end `transmits` and the other `listens`.
    """

    nodes: tuple[str, ...]
    tx: Indices
    rx: Indices
    rssi_dbm: Floats  # a robust average, with transmit power taken out
    count: Floats  # readings behind each average
    spread_db: Floats  # their standard deviation; 0 for a single reading
    transmits: Flags  # per node
    listens: Flags  # per node
    power_db: Floats  # per node: its highest transmit power above the reference; 0 if unknown
    adaptive: Flags  # per node: it changes its power without saying so


@dataclass(frozen=True)
class Options:
    method: Method = "auto"
    optimizer: Optimizer = "adam"
    rssi_at_1m: float | None = None  # held fixed when given
    exponent: float | None = None


@dataclass(frozen=True)
class Model:
    rssi_at_1m: float
    exponent: float
    sigma: float

    @property
    def relative_error(self) -> float:
        """The deviation of ln(distance) that one link leaves. Beyond 1 it is as good as unknown."""
        return min(self.sigma / DB / self.exponent, 1)


USUAL_MODEL = Model(rssi_at_1m=-35.0, exponent=2.9, sigma=5.0)  # the centre of the priors


@dataclass(frozen=True)
class Notice:
    """A warning for the user. `code` and `node` stay the same for as long as the cause does."""

    code: str
    message: str
    node: str | None = None


@dataclass(frozen=True)
class Calibration:
    """What a restart should remember."""

    model: Model
    gains_db: Mapping[str, float]
    positions: Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Solution:
    """A row for every node of the links and every anchor."""

    nodes: tuple[str, ...]
    estimates: Estimates
    status: tuple[Status, ...]
    gains_db: Floats
    model: Model | None  # None when no link says anything about it
    reasons: Mapping[str, str]  # why a node is unlocated, ambiguous or very uncertain
    warnings: tuple[Notice, ...]
    solve_ms: float
    released: frozenset[str] = frozenset()  # anchors that are not where the user says
    make_radio_map: "Callable[[], RadioMap] | None" = field(default=None, repr=False, compare=False)

    @property
    def radio_map(self) -> "RadioMap | None":
        """What has been learned of the site; None with no `model`. The first use may take milliseconds."""
        return self.make_radio_map() if self.make_radio_map else None

    @property
    def xy(self) -> Floats:
        """(n, 2); NaN where unlocated."""
        return self.estimates.xy

    @property
    def radius95(self) -> Floats:
        """NaN where unlocated, 0 for anchors."""
        return self.estimates.radius95

    def positions(self, site: Site) -> list[Position]:
        return self.estimates.positions(site, self.nodes, self.status)

    def only(self, names: Sequence[str]) -> "Solution":
        """The rows of these nodes."""
        row, kept = {name: k for k, name in enumerate(self.nodes)}, set(names)
        rows = np.array([row[name] for name in names], np.intp)
        return replace(
            self,
            nodes=tuple(names),
            estimates=self.estimates.rows(rows),
            status=tuple(self.status[k] for k in rows),
            gains_db=self.gains_db[rows],
            reasons={name: why for name, why in self.reasons.items() if name in kept},
        )

    def calibration(self) -> Calibration:
        """A start for a later solve. It holds the usual model until links have shown another."""
        placed = [k for k, status in enumerate(self.status) if status != "unlocated"]
        return Calibration(
            self.model or USUAL_MODEL,
            {self.nodes[k]: float(self.gains_db[k]) for k in placed},
            {self.nodes[k]: (float(self.xy[k, 0]), float(self.xy[k, 1])) for k in placed},
        )
