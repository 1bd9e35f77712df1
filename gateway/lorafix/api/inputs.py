"""From the arguments that the API's functions share to a site, its readings and its known places."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from lorafix.errors import InputError
from lorafix.files import read_links, read_site, with_outline
from lorafix.files.blocks import Progress, ignore
from lorafix.files.frames import Tabular, path_of
from lorafix.files.measurements import measured
from lorafix.files.names import as_heard, match_names
from lorafix.files.places import read_known_places
from lorafix.files.text import quoted
from lorafix.limits import EXPONENT_RANGE, RSSI_AT_1M_RANGE_DBM
from lorafix.locate.references.survey import Reference, Survey, cut_survey
from lorafix.locate.types import Method, Optimizer, Options
from lorafix.site.model import Site

if TYPE_CHECKING:
    from lorafix.config import Settings

ConfigFile = str | os.PathLike[str]
# Called with the name of a long step. What it yields is called with the share of that step that is done.
Stages = Callable[[str], AbstractContextManager[Progress]]


def silent(label: str) -> AbstractContextManager[Progress]:
    return nullcontext(ignore)


def _settings(config: ConfigFile) -> "Settings":
    from lorafix.config.loading import load_for_files  # pydantic would double the time to start

    if not (path := path_of(config)):
        raise InputError("config must be the path of a TOML file; to describe a site in memory, give anchors")
    return load_for_files(path)


class Inputs:
    def __init__(
        self,
        links: Tabular,
        config: ConfigFile | None,
        anchors: Tabular | None,
        outline: Tabular | None,
        *,
        columns: Sequence[str] = ("time", "tx_power"),
        times_needed: bool,
        stages: Stages,
    ) -> None:
        """`columns` are the optional ones that the caller will use."""
        if config is not None and (anchors is not None or outline is not None):
            raise InputError(
                "a config describes the whole site; give it alone, or give anchors and an outline"
            )
        path, warnings = path_of(links), list[str]()
        self.name, self.warnings = path or "links", warnings
        self.settings = None if config is None else _settings(config)
        self._references: list[Reference] = []  # those that came with the readings, and then all
        events = None
        if path and path.suffix != ".csv":  # the imports would add a tenth to a small file's time
            from lorafix.sources.lorawan import event_file, saved

            events = path if event_file.holds_events(path) else None
        if self.settings:
            site = self.settings.to_site()
        elif anchors is not None:
            site = read_site(anchors, warn=warnings.append)
        elif events:
            site = Site()  # their gateways are the anchors
        else:
            raise InputError(
                "the site is missing; give its anchors (--anchors FILE) or a config (--config FILE)"
            )
        with stages(f"Reading {Path(self.name).name}") as progress:
            if events:
                readings, site, self._references, skipped = saved.read_events(events, site, progress)
                warnings += skipped
            else:
                lenient = not times_needed
                readings = read_links(links, progress, columns, warn=warnings.append, lenient_times=lenient)
        if outline is not None:
            site = with_outline(site, outline)
        self.readings, heard = measured(readings, self.name, warnings.append), set(readings.nodes)
        if times_needed and not readings.timed:
            raise InputError(f"{self.name}: there is no time column; add one, in seconds or ISO 8601")
        self.site = replace(site, nodes={as_heard(node, heard): given for node, given in site.nodes.items()})
        site_name = path_of(config) or path_of(anchors) or Path("anchors")
        warnings += match_names(self.site, readings.nodes, site_name, Path(self.name))

    def options(self, **given: Any) -> Options:
        """Those of the config's `[solver]`, overridden by the ones given that are not None."""
        options = Options()
        if self.settings:
            solver = self.settings.solver
            options = Options(solver.method, solver.optimizer, solver.rssi_at_1m, solver.exponent)
        options = replace(options, **{name: value for name, value in given.items() if value is not None})
        check_choice("method", options.method, Method)
        check_choice("optimizer", options.optimizer, Optimizer)
        if given.get("optimizer") and options.method != "paper":
            raise InputError("--optimizer applies only to the paper's method; add --method paper")
        for name, (low, high) in ("rssi_at_1m", RSSI_AT_1M_RANGE_DBM), ("exponent", EXPONENT_RANGE):
            if (value := getattr(options, name)) is not None and not low <= value <= high:
                raise InputError(f"{name} must be from {low:g} to {high:g}, or None to have it learned")
        return options

    def survey(self, source: Tabular | None) -> Survey | None:
        """What the references teach, with those that came with the readings."""
        given = [] if source is None else read_known_places(source, "references", self.site, self.readings)
        places = {(each.node, each.x, each.y) for each in given}
        if not self.readings.timed and len(places) > len({each.node for each in given}):
            raise InputError(
                f"{self.name}: the references have a node in several places, so the readings need their "
                "times; add a time column, in seconds or ISO 8601"
            )
        self._references += given
        if not self._references:
            return None
        survey = cut_survey(self.readings, self._references)
        taught = set(survey.references)
        if idle := [each for each in given if each not in taught]:
            self.warnings.append(
                f"{len(idle):,} of {len(given):,} references taught nothing, since their node has no "
                f"readings from about then; the first is of {quoted(idle[0].node)}."
            )
        return survey

    def truth(self, source: Tabular | None, *, of_nodes: bool = True) -> list[Reference]:
        """The places of people need no node."""
        if source is None:
            return []
        truth = read_known_places(source, "truth", self.site, self.readings, named=of_nodes)
        taught = {each for each in self._references if each.node not in self.site.anchors}
        if both := len(taught.intersection(truth)):
            self.warnings.append(
                f"{both:,} true places are references too, so the score flatters; keep the two apart."
            )
        return truth


def check_choice(name: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise InputError(f"{name} must be one of {', '.join(get_args(choices))}")
