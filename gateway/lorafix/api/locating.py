"""`lorafix.locate`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from lorafix.api import scoring
from lorafix.api.inputs import ConfigFile, Inputs, Stages, silent
from lorafix.errors import listed
from lorafix.files.frames import Tabular
from lorafix.files.text import natural_order, quoted
from lorafix.locate.averaging import average
from lorafix.locate.position import Position
from lorafix.locate.references.solve import solve
from lorafix.locate.references.survey import without_former_places
from lorafix.locate.types import Method, Model, Optimizer
from lorafix.site.model import Site
from lorafix.track.stays import absent, last_stays


@dataclass(frozen=True)
class LocateResult:
    positions: list[Position]  # one for each node, sorted by id
    model: Model | None  # of path loss; None if no link says anything about it
    warnings: list[str]
    notes: Mapping[str, str]  # by node: why it is unlocated or uncertain, or that it moved
    score: scoring.Score | None  # None without `truth`
    solve_ms: float
    site: Site = field(repr=False)


def locate(
    links: Tabular,
    *,
    config: ConfigFile | None = None,
    anchors: Tabular | None = None,
    outline: Tabular | None = None,
    references: Tabular | None = None,
    truth: Tabular | None = None,
    method: Method | None = None,
    optimizer: Optimizer | None = None,
    rssi_at_1m: float | None = None,
    exponent: float | None = None,
    progress: Stages = silent,
) -> LocateResult:
    """Every node's last place, from readings with the columns tx, rx and rssi.

    Each table is a path, or columns in memory such as a pandas frame. The site comes from `config`, or from
    `anchors` and perhaps `outline`. `references` teach the site, and `truth` only scores the result.
    Raises InputError, with the place and the fix, for a mistake in any of them.
    """
    inputs = Inputs(links, config, anchors, outline, times_needed=False, stages=progress)
    site = inputs.site
    options = inputs.options(method=method, optimizer=optimizer, rssi_at_1m=rssi_at_1m, exponent=exponent)
    survey = inputs.survey(references)
    true_places = inputs.truth(truth)
    readings = without_former_places(inputs.readings, survey) if survey else inputs.readings
    readings, moved_s = last_stays(readings, site.anchors)
    unsettled = absent(readings, site.anchors) if readings.timed else ()
    solution = solve(average(readings), site, options, moved=unsettled, survey=survey)
    notes = dict(solution.reasons)
    for node, time_s in moved_s.items():
        moved = f"it moved; this is its place since {_moment(time_s, readings.dated)}"
        notes[node] = f"{moved}; {notes[node]}" if node in notes else moved
    if moved_s:
        movers = f"{listed(map(quoted, moved_s))} moved during the readings"
        inputs.warnings.append(f"{movers}, so only the last place is given; `lorafix track` gives them all")
    positions = sorted(solution.positions(site), key=lambda position: natural_order(position.node))
    return LocateResult(
        positions,
        solution.model,
        [*inputs.warnings, *(notice.message for notice in solution.warnings)],
        notes,
        scoring.score(scoring.last_places(true_places, positions, site), site) if true_places else None,
        solution.solve_ms,
        site,
    )


def _moment(time_s: float, dated: bool) -> str:
    return datetime.fromtimestamp(time_s, UTC).isoformat(timespec="seconds") if dated else f"{time_s:.12g} s"
