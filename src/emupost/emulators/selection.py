"""Choosing an emulator's runs for training and for validation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from emupost.datasets import description_of, within_k
from emupost.digests import seed_from
from emupost.emulators.surrogate import TrainingSet
from emupost.errors import EmupostError
from emupost.files import read_netcdf
from emupost.parameters import Space
from emupost.study.emulators import EmulatorSpec, Folds
from emupost.study.observations import RunReference
from emupost.study.parameters import Parameter


def distinct_runs(datasets: list[Path], withheld: Sequence[RunReference] = ()) -> xr.Dataset:
    """The datasets' runs with the outputs that all have: each point once, and none that a mock was made from."""
    parts = {path.stem: read_netcdf(path) for path in datasets}
    shared = sorted(set.intersection(*(set(map(str, part.data_vars)) for part in parts.values())))
    if "power" not in shared:
        raise EmupostError(f"Every run failed in one of the designs {', '.join(parts)}. See failures.csv.")
    runs = xr.concat(
        [part[shared] for part in parts.values()],
        "point",
        data_vars="minimal",
        coords="minimal",
        compat="override",
        join="exact",
    )
    theta = runs["theta"].values
    kept = np.zeros(len(theta), bool)
    kept[np.unique(theta, axis=0, return_index=True)[1]] = True
    for run in withheld:
        if run.design in parts:
            kept &= (theta != parts[run.design]["theta"].values[run.row]).any(axis=1)
    return runs.isel(point=kept)


def split_runs(
    emulator: EmulatorSpec, seed: int, datasets: list[Path], withheld: Sequence[RunReference] = ()
) -> tuple[xr.Dataset, xr.Dataset]:
    """The runs for training and for validation. `datasets` follow `emulator.designs`; training needs only its own."""

    def runs_of(count: int) -> xr.Dataset:
        return within_k(distinct_runs(datasets[:count], withheld), emulator.k_range)

    runs = runs_of(len(emulator.training_designs))
    if isinstance(emulator.validation, str):
        both = runs_of(len(datasets)) if len(datasets) > len(emulator.training_designs) else runs
        return runs, both.isel(point=~rows_in(both["theta"].values, runs["theta"].values))
    # The runs of `train` come first.
    candidates = runs_of(len(emulator.train)).sizes["point"] if emulator.also_train else runs.sizes["point"]
    if isinstance(emulator.validation, Folds):
        return runs, runs.isel(point=slice(candidates))
    order = np.random.default_rng(seed_from(seed, "hold out")).permutation(candidates)
    held_out = np.isin(np.arange(runs.sizes["point"]), order[: round(emulator.validation * candidates)])
    return runs.isel(point=~held_out), runs.isel(point=held_out)


def rows_in(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    known = set(map(tuple, others.tolist()))
    return np.array([tuple(row) in known for row in rows.tolist()])


def training_set(runs: xr.Dataset, parameters: list[Parameter], output: str, where: str) -> TrainingSet:
    """From the runs at one redshift, without those that failed."""
    ok, stepped = runs["ok"].values, description_of(runs).steps
    if ok.sum() <= len(parameters) + 1:
        raise EmupostError(
            f"{where} has {ok.sum()} runs to train on at z = {runs['z']:g}, too few for {len(parameters)} parameters. "
            "Enlarge its designs."
        )
    steps = {column: stepped[each.input] for column, each in enumerate(parameters) if each.input in stepped}
    return TrainingSet(
        Space(parameters), runs["theta"].values[ok], runs[output].values[ok].reshape(ok.sum(), -1), steps
    )
