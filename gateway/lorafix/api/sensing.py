"""`lorafix.presence`."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from lorafix.api import scoring
from lorafix.api.inputs import ConfigFile, Inputs, Stages, check_choice, silent
from lorafix.errors import InputError
from lorafix.files.frames import Tabular
from lorafix.locate.position import Position
from lorafix.locate.references.survey import Reference
from lorafix.presence.capability import LEARNING
from lorafix.presence.monitor import Step
from lorafix.presence.replay import replay
from lorafix.presence.tracker import ROUNDS_NEEDED
from lorafix.presence.types import Capability, Method, Person
from lorafix.site.model import Site


@dataclass(frozen=True, slots=True)
class PresenceStep:
    """What was known at one time. The place is that of the person who has been followed longest."""

    time: float  # seconds on the readings' clock
    present: bool | None  # None if it cannot tell
    probability: float | None  # that somebody is there
    capability: Capability
    reason: str | None  # why the capability is less than tracking, or why it cannot tell
    people: tuple[Person, ...]
    zones: dict[str, float | None]  # the probability that somebody is in each
    x: float | None = None
    y: float | None = None
    radius95: float | None = None
    floor: str | None = None
    zone: str | None = None
    latitude: float | None = None
    longitude: float | None = None


@dataclass(frozen=True)
class PresenceResult:
    steps: list[PresenceStep]
    warnings: list[str]
    score: scoring.Score | None  # None without `truth`
    dated: bool  # the readings' times were dates, so each `time` is Unix time
    site: Site = field(repr=False)


def presence(
    links: Tabular,
    *,
    config: ConfigFile | None = None,
    anchors: Tabular | None = None,
    outline: Tabular | None = None,
    truth: Tabular | None = None,
    empty_until: float | None = None,
    method: Method | None = None,
    progress: Stages = silent,
    watch: Callable[[Step], None] | None = None,
) -> PresenceResult:
    """Where people who carry nothing were, from readings with the columns time, tx, rx and rssi.

    Tables and the site are given as for `locate`. Nobody is there before `empty_until`, which counts from
    the first reading if that is later. `watch` is called after each step, for the tracker's image.
    """
    columns = "time", "channel", "tx_power"
    inputs = Inputs(links, config, anchors, outline, columns=columns, times_needed=True, stages=progress)
    readings, site, warnings = inputs.readings, inputs.site, inputs.warnings
    method = method or (inputs.settings.presence.method if inputs.settings else "auto")
    check_choice("method", method, Method)
    true_places = inputs.truth(truth, of_nodes=False)
    first_s, last_s = float(readings.time_s.min()), float(readings.time_s.max())
    empty_s = -math.inf if empty_until is None else empty_until + (first_s if empty_until < first_s else 0)

    steps = []
    with progress("Tracking") as advance:
        for step in replay(readings, site, method, empty_s):
            steps.append(_row(step, site))
            if watch:
                watch(step)
            advance((step.time_s - first_s) / (last_s - first_s or 1))

    watched = [step for step in steps if step.time > empty_s]
    if not watched:
        warnings.append("--empty-until covers the whole recording, so nobody was looked for.")
    elif all(step.present is None for step in watched):
        reason = watched[-1].reason or ""
        if LEARNING in reason:
            reason += (
                f"; record more: it takes {ROUNDS_NEEDED} rounds of beacons, or fewer with --empty-until"
            )
        raise InputError(f"{inputs.name}: cannot tell whether anybody is there: {reason}")
    for reason, count in Counter(step.reason for step in watched if step.reason).items():
        warnings.append(f"no position in {count} of {len(steps)} steps: {reason}.")
    score = scoring.score(_nearest_people(true_places, steps), site) if true_places else None
    return PresenceResult(steps, warnings, score, readings.dated, site)


def _row(step: Step, site: Site) -> PresenceStep:
    found = step.presence
    state = step.time_s, found.present, found.probability, found.capability, found.reason, found.people
    if not found.people:
        return PresenceStep(*state, step.occupancy)
    first = found.people[0]
    degrees = site.origin.to_degrees([first.x, first.y]).tolist() if site.origin else ()
    place = first.x, first.y, first.radius95, first.floor, first.zone
    return PresenceStep(*state, step.occupancy, *place, *degrees)


def _nearest_people(truth: Sequence[Reference], steps: Sequence[PresenceStep]) -> list[scoring.Pair]:
    """Each true place with the nearest person then, or in every step if it has no time."""
    times = [step.time for step in steps]
    pairs: list[scoring.Pair] = []
    for true in truth:
        for people in [step.people for step in scoring.standing(steps, times, true.time)] or [()]:
            p = min(people, key=lambda each: math.dist((each.x, each.y), (true.x, true.y)), default=None)
            said = Position("", p.x, p.y, p.radius95, "located", p.floor, zone=p.zone) if p else None
            pairs.append((true, said))
    return pairs
