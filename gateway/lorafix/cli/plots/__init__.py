"""Pictures for `--plot`. They need matplotlib, which is an extra, so a command imports them only to draw."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from lorafix.errors import InputError

STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def figure(path: Path, size_in: tuple[float, float] = (8.0, 6.0), dpi: int = 130) -> Iterator[Figure]:
    """A blank figure that is saved to `path` when the block ends."""
    with mpl.rc_context(STYLE):
        drawing = Figure(figsize=size_in, dpi=dpi, layout="constrained")
        yield drawing
        try:
            drawing.savefig(path)
        except OSError as error:
            raise InputError(f"--plot {path}: {error.strerror}; choose another file") from error
