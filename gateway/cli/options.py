"""Types of option that the file commands share."""

import math
from pathlib import Path
from typing import Any

import click


class Number(click.FloatRange):
    """A range that NaN is not in."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number: float = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value!r} is not a number.", param, ctx)
        return number


FILE = click.Path(dir_okay=False, path_type=Path)
EXPONENT = Number(1, 8)
