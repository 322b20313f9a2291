"""Runs that were finished elsewhere, as a dataset."""

from pathlib import Path

import numpy as np

from emupost.datasets import new_dataset
from emupost.designs import write_points
from emupost.digests import file_digest
from emupost.errors import EmupostError
from emupost.failures import check_failures
from emupost.files import write_netcdf
from emupost.parameters import Space
from emupost.simulation import read_description
from emupost.simulators import Description
from emupost.study.designs import TableDesign
from emupost.study.parameters import Parameter
from emupost.tables.runs import describe_runs, read_runs


def import_runs(
    name: str,
    design: TableDesign,
    parameters: list[Parameter],
    redshifts: list[float],
    common: Description | None,
    description: list[Path],
    points: Path,
    dataset: Path,
) -> None:
    """The runs go on the simulator's grid if the study has one, and otherwise on the `common` one."""
    space = Space(parameters)
    runs = read_runs(design, space)
    own = describe_runs(runs, design)
    described = read_description(description[0]) if description else common or own
    stated = [("k", own.k_unit, described.k_unit), ("power", own.quantity, described.quantity)]
    for what, theirs, ours in stated + [(key, unit, described.units.get(key)) for key, unit in own.units.items()]:
        if theirs and ours and theirs != ours:
            raise EmupostError(f"designs.{name} has {what} in {theirs}, but the study has it in {ours}. Convert it.")
    runs = runs.on_grid(redshifts, described.k, design.file)
    reason = np.full((len(runs.theta), len(redshifts)), "", dtype=object)
    for output, values in runs.outputs.items():
        reason[~np.isfinite(values).reshape(*reason.shape, -1).all(axis=2)] = f"{output} is missing or not finite"
    imported = new_dataset(runs.theta, redshifts, runs.outputs, reason, parameters, described)
    check_failures(
        imported,
        space,
        f"designs.{name}",
        design.max_failed_share,
        f"Complete {design.file}, or raise the design's max_failed_share.",
    )
    write_points(runs.theta, space, points)
    write_netcdf(imported, dataset, table=design, digest=file_digest(design.file), parameters=parameters)
