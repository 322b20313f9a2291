"""Chains on disk, in getdist's plain-text format."""

from pathlib import Path

import numpy as np

from emupost.files import atomic, write_text
from emupost.study.parameters import Parameter


def write_chain(
    samples: np.ndarray, log_posterior: np.ndarray, parameters: list[Parameter], chain: Path, ranges: Path
) -> None:
    write_text(ranges, "".join(f"{each.name} {each.range[0]!r} {each.range[1]!r}\n" for each in parameters))
    with atomic(chain) as scratch:
        np.savetxt(scratch, np.column_stack([np.ones(len(samples)), -log_posterior, samples]), fmt="%.12g")


def read_samples(chain: Path) -> np.ndarray:
    """(sample, parameter). All weights are one."""
    return np.loadtxt(chain, ndmin=2)[:, 2:]


def write_parameter_names(parameters: list[Parameter], paramnames: Path) -> None:
    """Apart from the chain, so that a new label does not sample again."""
    from emupost.report.text import axis_label

    write_text(paramnames, "".join(f"{each.name}\t{axis_label(each)}\n" for each in parameters))
