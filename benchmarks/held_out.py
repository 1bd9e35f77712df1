"""Each measured site's error when the other sites choose the estimator's constants, for docs/validation.md.

Every constant below is tried at half and at twice its value, one at a time. For a site that is left out, each
takes the value that serves the other sites best, and the site is then solved with all of those together.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np

from benchmarks import cases
from lorafix.cli import output
from lorafix.locate.solver import solve

# Those that were set by their effect on measured sites. The rest are physical priors, limits and step sizes.
CONSTANTS = {
    "centroid": ["SCALE_DB"],
    "correlation": ["USUAL", "DISCOUNT"],
    "drift": ["BENDING"],
    "gaussian.outline": ["WALL", "LOOSE_MARGIN"],
    "edge": ["SPACING"],
    "gaussian.search": ["SWELLING", "SHARED_LINKS"],
    "gaussian.radius": ["RIVAL"],
    "place_prior": ["OUTDOORS_M", "UNENCLOSED"],
    "radio_map": ["NOISE_TAILS"],
    "sharing": ["SHARED_ANGLE"],
    "sampler.calibration": ["FIELD_DB"],
    "sampler.tags": ["SURROUNDING_LINKS"],
}
FACTORS = (1, 0.5, 2)


def score(group, factors):
    """Mean error and the percentage inside radius95, with each (module, constant) times its factor."""
    with ExitStack() as stack:
        for (name, constant), factor in factors.items():
            module = import_module(f"lorafix.locate.{name}")
            stack.enter_context(patch.object(module, constant, factor * getattr(module, constant)))
        solutions = [solve(case.links, case.site) for case in group]
    error_m = np.concatenate([case.errors(found.xy) for case, found in zip(group, solutions, strict=True)])
    radius_m = np.concatenate(
        [found.radius95[case.scored] for case, found in zip(group, solutions, strict=True)]
    )
    return float(error_m.mean()), round(100 * np.mean(error_m <= radius_m))


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data):
    groups = {name: cases.measured(data / name, anchors) for name, anchors in cases.STUDIED.items()}
    keys = [(module, constant) for module, constants in CONSTANTS.items() for constant in constants]
    shipped = [score(group, {}) for group in groups.values()]
    log_error = np.zeros((len(keys), len(FACTORS), len(groups))) + np.log([error_m for error_m, _ in shipped])
    with output.progress("Solving") as progress:
        for k, key in enumerate(keys):
            for f, factor in enumerate(FACTORS[1:], 1):
                log_error[k, f] = np.log([score(group, {key: factor})[0] for group in groups.values()])
            progress((k + 1) / len(keys))
    rows = []
    for left_out, (name, group) in enumerate(groups.items()):
        best = np.delete(log_error, left_out, axis=2).sum(axis=2).argmin(axis=1)
        rows.append(
            [name, *shipped[left_out], *score(group, dict(zip(keys, np.take(FACTORS, best), strict=True)))]
        )
    output.print_table(["site", "as shipped, m", "inside, %", "left out, m", "inside, %"], rows)
    click.echo()
    change = np.exp((log_error - log_error[:, :1]).mean(axis=2))[:, 1:]
    output.print_table(
        ["error with", "half", "twice"],
        [[key[1], *row] for key, row in zip(keys, change.tolist(), strict=True)],
        3,
    )


if __name__ == "__main__":
    main()
