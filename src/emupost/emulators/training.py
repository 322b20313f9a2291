"""Choosing an emulator's runs, and training it at one redshift."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from emupost.datasets import description_of, output_names
from emupost.digests import digest, seed_from
from emupost.emulators import mlp, paper
from emupost.emulators.emulator import save_redshift
from emupost.emulators.surrogate import Surrogate, TrainingSet
from emupost.errors import EmupostError
from emupost.files import read_netcdf
from emupost.parameters import Space
from emupost.study.emulators import EmulatorSpec
from emupost.study.observations import RunReference
from emupost.study.parameters import Parameter

_MODELS: dict[str, Callable[[TrainingSet, int], Surrogate]] = {"mlp": mlp.fit, "paper": paper.fit}


def distinct_runs(datasets: list[Path], withheld: Sequence[RunReference] = ()) -> xr.Dataset:
    """The datasets' runs with the outputs that all have: each point once, and none that a mock was made from."""
    parts = {path.stem: read_netcdf(path) for path in datasets}
    shared = sorted(set.intersection(*(set(map(str, part.data_vars)) for part in parts.values())))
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
    runs = distinct_runs(datasets[: len(emulator.train)], withheld)
    rank = np.arange(runs.sizes["point"])
    if isinstance(emulator.validation, str):
        both = distinct_runs(datasets, withheld) if len(datasets) > len(emulator.train) else runs
        return runs, both.isel(point=~_rows_in(both["theta"].values, runs["theta"].values))
    held_out = np.random.default_rng(seed_from(seed, "hold out")).permutation(rank) < round(
        emulator.validation * len(rank)
    )
    return runs.isel(point=~held_out), runs.isel(point=held_out)


def _rows_in(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    known = set(map(tuple, others.tolist()))
    return np.array([tuple(row) in known for row in rows.tolist()])


def train_emulator(
    name: str,
    emulator: EmulatorSpec,
    parameters: list[Parameter],
    seed: int,
    z: float,
    datasets: list[Path],
    model: Path,
    withheld: Sequence[RunReference] = (),
) -> None:
    everywhere = split_runs(emulator, seed, datasets, withheld)[0]
    runs = everywhere.sel(z=z)
    runs = runs.isel(point=runs["ok"].values)
    if runs.sizes["point"] <= len(parameters):
        raise EmupostError(
            f"emulators.{name} has {runs.sizes['point']} runs to train on at z = {z:g}, too few for "
            f"{len(parameters)} parameters. Enlarge its designs."
        )
    stepped = description_of(runs).steps
    steps = {column: stepped[each.input] for column, each in enumerate(parameters) if each.input in stepped}
    surrogates = {}
    with threadpool_limits(1):  # sums split over threads round differently
        for output in output_names(runs):
            y = runs[output].values.reshape(runs.sizes["point"], -1)
            data = TrainingSet(Space(parameters), runs["theta"].values, y, steps)
            surrogates[output] = _MODELS[emulator.model](data, seed_from(seed, "train", z, output))
    settings = {
        "emulator": emulator,
        "parameters": parameters,
        "seed": seed,
        "simulator": everywhere.attrs["settings"],
        "points": digest(everywhere["theta"].values.tolist()),
        "redshifts": everywhere["z"].values.tolist(),
    }
    save_redshift(model, surrogates, runs, settings)
