"""The options that the file commands share, and their types."""

import math
from collections.abc import Callable, Iterable
from functools import partial, reduce
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from lorafix.errors import InputError
from lorafix.limits import EXPONENT_RANGE, RSSI_AT_1M_RANGE_DBM

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


class Number(click.FloatRange):
    """A range that NaN is not in."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number: float = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value!r} is not a number.", param, ctx)
        return number


class Whole(click.IntRange):
    name = "whole number"  # as a message calls it


choice = partial(click.Choice[str], case_sensitive=False)
FILE = click.Path(dir_okay=False, path_type=Path)
EXPONENT = Number(*EXPONENT_RANGE)


def _all_of(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def format_option(formats: Iterable[str] = ("table", "csv", "json", "geojson")) -> Decorator:
    return click.option("--format", "output_format", type=choice(formats), default="table", show_default=True)


file_options = _all_of(
    click.argument("links", type=FILE),
    click.option(
        "--config", type=FILE, help="A config that describes the site. It needs no radio or broker."
    ),
    click.option("--anchors", type=FILE, help="Instead: CSV with node,x,y or node,latitude,longitude."),
    click.option("--outline", type=FILE, help="With --anchors: CSV with the corners of the site."),
    click.option("--truth", type=FILE, help="CSV of true places, to score the result against."),
    format_option(),
)
model_options = _all_of(
    click.option(
        "--references", type=FILE, help="CSV with time,node,x,y: known places, which teach the site."
    ),
    click.option(
        "--rssi-at-1m", type=Number(*RSSI_AT_1M_RANGE_DBM), metavar="DBM", help="Learned unless given."
    ),
    click.option("--exponent", type=EXPONENT, metavar="N", help="Of path loss. Learned unless given."),
)


def plot_option(what: str) -> Decorator:
    text = f"Also draw {what} to this .png, .svg or .pdf file."
    return click.option("--plot", type=FILE, callback=_check_plot, help=text)


def _check_plot(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Before the long work, so that it is not wasted."""
    if path and find_spec("matplotlib") is None:
        raise InputError("--plot needs matplotlib; install it with: pip install 'lorafix[plot]'")
    if path and path.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"--plot {path}: end the name with one of {', '.join(PLOT_SUFFIXES)}")
    if path and not path.parent.is_dir():
        raise InputError(f"--plot {path}: there is no folder {path.parent}; create it")
    return path
