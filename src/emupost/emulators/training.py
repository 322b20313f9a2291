"""Choosing an emulator's runs, and training it at one redshift."""

from collections.abc import Callable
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
from emupost.study.parameters import Parameter

_MODELS: dict[str, Callable[[TrainingSet, int], Surrogate]] = {"mlp": mlp.fit, "paper": paper.fit}


def distinct_runs(datasets: list[Path]) -> xr.Dataset:
    """The runs of these datasets, with each point once."""
    runs = xr.concat([read_netcdf(path) for path in datasets], "point", data_vars="minimal", join="exact")
    return runs.isel(point=np.sort(np.unique(runs["theta"].values, axis=0, return_index=True)[1]))


def split_runs(emulator: EmulatorSpec, seed: int, datasets: list[Path]) -> tuple[xr.Dataset, np.ndarray]:
    """The runs in `datasets`, which follow `emulator.designs`, and which of them are for validation alone."""
    runs = distinct_runs(datasets)
    rank = np.arange(runs.sizes["point"])
    if isinstance(emulator.validation, str):
        # A point that both have counts as training, since its first copy is the one kept.
        return runs, rank >= distinct_runs(datasets[:-1]).sizes["point"]
    return runs, np.random.default_rng(seed_from(seed, "hold out")).permutation(rank) < round(
        emulator.validation * len(rank)
    )


def training_runs(emulator: EmulatorSpec, seed: int, datasets: list[Path]) -> xr.Dataset:
    """`datasets` follow `emulator.train`."""
    if isinstance(emulator.validation, str):
        return distinct_runs(datasets)
    runs, held_out = split_runs(emulator, seed, datasets)
    return runs.isel(point=~held_out)


def train_emulator(
    name: str,
    emulator: EmulatorSpec,
    parameters: list[Parameter],
    seed: int,
    z: float,
    datasets: list[Path],
    model: Path,
) -> None:
    everywhere = training_runs(emulator, seed, datasets)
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
