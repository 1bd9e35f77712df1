"""`lorafix.track`."""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import NamedTuple

from lorafix.api import scoring
from lorafix.api.inputs import ConfigFile, Inputs, Stages, silent
from lorafix.files.frames import Tabular
from lorafix.locate.position import Position
from lorafix.site.model import Site
from lorafix.track.events import NodeEvent, PositionChanged
from lorafix.track.pipeline import INTERVAL_S
from lorafix.track.replay import TrackReplay

_values = attrgetter(*(each.name for each in fields(Position)))


@dataclass(frozen=True, slots=True, kw_only=True)
class TimedPosition(Position):
    """It stands until the node's next."""

    time: float  # seconds on the file's clock


class TrackEvent(NamedTuple):
    time: float
    event: str  # as on the daemon's `events` topic
    node: str
    zone: str | None


@dataclass(frozen=True)
class TrackResult:
    positions: list[TimedPosition]  # in order of time
    events: list[TrackEvent]
    warnings: list[str]
    score: scoring.Score | None  # None without `truth`
    dated: bool  # the file's times are dates, so those here are Unix times
    site: Site = field(repr=False)


def track(
    links: Tabular,
    *,
    config: ConfigFile | None = None,
    anchors: Tabular | None = None,
    outline: Tabular | None = None,
    references: Tabular | None = None,
    truth: Tabular | None = None,
    rssi_at_1m: float | None = None,
    exponent: float | None = None,
    progress: Stages = silent,
) -> TrackResult:
    """What the daemon would have published, from readings with the columns time, tx, rx and rssi.

    The arguments are those of `locate`. No position rests on a later reading.
    """
    inputs = Inputs(links, config, anchors, outline, times_needed=True, stages=progress)
    site, options = inputs.site, inputs.options(rssi_at_1m=rssi_at_1m, exponent=exponent)
    survey, true_places = inputs.survey(references), inputs.truth(truth)
    interval_s = inputs.settings.solver.interval_s if inputs.settings else INTERVAL_S
    positions, events = list[TimedPosition](), list[TrackEvent]()
    with progress("Tracking") as done:
        replay = TrackReplay(inputs.readings, site, options, survey, done, interval_s)
        for event in replay:
            if isinstance(event, PositionChanged):
                positions.append(TimedPosition(*_values(event.node.position), time=event.time_s))
            elif isinstance(event, NodeEvent):
                events.append(TrackEvent(event.time_s, event.kind, event.node.id, event.zone))
    timed = ((position.time, position) for position in positions)
    return TrackResult(
        positions,
        events,
        [*inputs.warnings, *(notice.message for notice in replay.warnings)],
        scoring.score(scoring.moments(true_places, timed, site), site) if true_places else None,
        inputs.readings.dated,
        site,
    )
