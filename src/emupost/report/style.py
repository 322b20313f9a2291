"""What all figures share."""

from itertools import cycle, islice
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from emupost.files import atomic

matplotlib.use("agg")

# Okabe & Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]


def line_styles(count: int) -> list[tuple[str, str]]:
    """(dashes, colour) for so many lines. Both vary, so that lines which coincide can be seen."""
    return list(islice(zip(cycle(["-", "--", "-."]), cycle(COLOURS)), count))


def save_figure(figure: Figure, paths: list[Path], dpi: int) -> None:
    for path in paths:
        with atomic(path) as scratch:
            figure.savefig(scratch, format=path.suffix[1:], dpi=dpi, bbox_inches="tight")
