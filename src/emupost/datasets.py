"""Gathering a design's runs from the store into one xarray dataset."""

import json
import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from emupost.designs import read_design
from emupost.errors import EmupostError
from emupost.files import read_netcdf, write_netcdf, write_text
from emupost.parameters import Space
from emupost.simulation import Source, read_description
from emupost.simulators import Description
from emupost.store import Run
from emupost.study.outputs import RESERVED_NAMES
from emupost.study.parameters import Parameter
from emupost.study.simulators import SimulatorSpec

logger = logging.getLogger(__name__)


def gather_dataset(
    simulator: SimulatorSpec,
    parameters: list[Parameter],
    store: Path,
    key: str,
    title: str,
    max_failed_share: float,
    description: Path,
    points: Path,
    receipts: list[Path],
    dataset: Path,
) -> None:
    theta = read_design(points)
    runs = _collect(Source(simulator, parameters, store, key), theta, receipts)
    gathered = assemble(theta, runs, parameters, read_description(description))
    remedy = (
        "Fix the simulator or narrow the ranges. To go on without some of a design's points, raise "
        "simulator.max_failed_share. To try them again, raise simulator.retry by one."
    )
    try:
        check_failures(gathered, Space(parameters), title, max_failed_share, remedy)
    except EmupostError:
        for path in (path for path in receipts if json.loads(path.read_bytes())["interrupted"]):
            path.unlink()  # so that running again tries the runs that were killed
        raise
    write_netcdf(gathered, dataset, simulator=simulator.identity(parameters), parameters=parameters)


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


def _collect(source: Source, theta: np.ndarray, receipts: list[Path]) -> dict[tuple[float, ...], list[Run]]:
    """For each set of redshifts, the run at each point."""
    contents = {path: json.loads(path.read_bytes()) for path in receipts}
    groups = sorted({tuple(receipt["redshifts"]) for receipt in contents.values()})
    found, stale = {group: source.find(theta, list(group)) for group in groups}, []
    for path, receipt in contents.items():
        runs = found[tuple(receipt["redshifts"])]
        for row, reason in receipt["interrupted"].items():
            runs[int(row)] = runs[int(row)] or Run(reason=reason, interrupted=True)
        first, step = receipt["batch"]
        if None in runs[first::step]:
            stale.append(path)
    for path in stale:
        path.unlink()
    if stale:
        raise EmupostError("Some finished runs are no longer in the store. Run the study again to make them.")
    return {group: [run for run in runs if run] for group, runs in found.items()}


def assemble(
    theta: np.ndarray, runs: dict[tuple[float, ...], list[Run]], parameters: list[Parameter], description: Description
) -> xr.Dataset:
    redshifts = [z for group in runs for z in group]
    shape = (len(theta), len(redshifts))
    reason, seconds = np.full(shape, "", dtype=object), np.zeros(shape)
    layouts = {
        tuple(sorted((name, values.shape[1:]) for name, values in run.outputs.items()))
        for group in runs.values()
        for run in group
        if not run.reason
    }
    if len(layouts) > 1:
        raise EmupostError(f"The simulator must give the same outputs in every run, but gave {sorted(layouts)}.")
    outputs = {name: np.full(shape + tail, np.nan) for layout in layouts for name, tail in layout}
    for group, group_runs in runs.items():
        columns = slice(first := redshifts.index(group[0]), first + len(group))
        for row, run in enumerate(group_runs):
            reason[row, columns], seconds[row, columns] = run.reason, run.seconds / len(group)
            for name, values in run.outputs.items():
                outputs[name][row, columns] = values
    return new_dataset(theta, redshifts, outputs, reason, parameters, description).assign(
        seconds=(("point", "z"), seconds, {"long_name": "time taken by the simulator"})
    )


def new_dataset(
    theta: np.ndarray,
    redshifts: list[float],
    outputs: dict[str, np.ndarray],
    reason: np.ndarray,
    parameters: list[Parameter],
    description: Description,
) -> xr.Dataset:
    variables = {
        name: (("point", "z", "k")[: values.ndim], values, {"units": description.units.get(name, "")})
        for name, values in outputs.items()
    }
    return xr.Dataset(
        {
            "theta": (("point", "parameter"), theta),
            **variables,
            "ok": (("point", "z"), reason == ""),
            "reason": (("point", "z"), reason),
        },
        coords={
            "parameter": [parameter.name for parameter in parameters],
            "parameter_units": ("parameter", [parameter.unit for parameter in parameters]),
            "z": redshifts,
            "k": ("k", description.k, {"units": description.k_unit}),
        },
        attrs={"description": description.model_dump_json()},
    )


def description_of(dataset: xr.Dataset) -> Description:
    return Description.model_validate_json(dataset.attrs["description"])


def within_k(dataset: xr.Dataset, k_range: tuple[float, float] | None) -> xr.Dataset:
    description = description_of(dataset).within(k_range)
    return dataset.sel(k=description.k).assign_attrs(description=description.model_dump_json())


def output_names(dataset: xr.Dataset) -> list[str]:
    """`power` first, then the rest."""
    return ["power", *sorted(set(map(str, dataset.data_vars)) - RESERVED_NAMES - {"power"})]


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
