"""Failed runs: stopping when there are too many, and listing them."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from emupost.errors import EmupostError
from emupost.files import read_netcdf, write_text
from emupost.parameters import Space

logger = logging.getLogger(__name__)


def check_failures(dataset: xr.Dataset, space: Space, title: str, max_failed_share: float, remedy: str) -> None:
    failed = (~dataset["ok"]).any("z").values
    if failed.any():
        report = f"{failed.sum()} of {len(failed)} points of {title} failed:\n{_failure_list(dataset, space)}"
        if failed.mean() > max_failed_share:
            raise EmupostError(f"{report}\n{remedy}")
        logger.warning(report)


def write_failures(datasets: list[Path], table: Path) -> None:
    """Every failed run, with its parameters and reason."""
    frames = []
    for path in datasets:
        dataset = read_netcdf(path)
        point, at = np.nonzero(~dataset["ok"].values)
        where = {
            "design": path.stem,
            "point": point,
            "z": dataset["z"].values[at],
            "reason": dataset["reason"].values[point, at],
        }
        theta = pd.DataFrame(dataset["theta"].values[point], columns=dataset["parameter"].values)
        frames.append(pd.concat([pd.DataFrame(where), theta], axis=1))
    write_text(table, pd.concat(frames).to_csv(index=False))


def _failure_list(dataset: xr.Dataset, space: Space, most: int = 5) -> str:
    """The commonest reasons, each with an example."""
    places = defaultdict(list)
    reasons = dataset["reason"].values
    for row, column in np.argwhere(~dataset["ok"].values):
        places[reasons[row, column].partition("; see ")[0]].append((row, column))
    lines = [
        f"  {len(found)} x {reason} (as at {space.describe(dataset['theta'].values[found[0][0]])}, "
        f"z = {dataset['z'].values[found[0][1]]:g})"
        for reason, found in sorted(places.items(), key=lambda item: -len(item[1]))
    ]
    return "\n".join(lines[:most] + [f"  and {len(lines) - most} other reasons"] * (len(lines) > most))
