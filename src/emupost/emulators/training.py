"""Training an emulator at one redshift."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from emupost.datasets import output_names
from emupost.digests import digest, seed_from
from emupost.emulators.emulator import save_redshift
from emupost.emulators.models import assign_folds, fit_model, out_of_fold
from emupost.emulators.selection import split_runs, training_set
from emupost.study.emulators import EmulatorSpec, Folds
from emupost.study.observations import RunReference
from emupost.study.parameters import Parameter


def train_emulator(
    name: str,
    emulator: EmulatorSpec,
    parameters: list[Parameter],
    seed: int,
    z: float,
    datasets: list[Path],
    model: Path,
    withheld: Sequence[RunReference] = (),
    ball: bool = False,
) -> None:
    """With `ball`, the runs fill only the ball inside the ranges, and the emulator keeps to it."""
    everywhere = split_runs(emulator, seed, datasets, withheld)[0]
    runs = everywhere.sel(z=z)
    segment = np.searchsorted(emulator.k_segments, runs["k"].values, side="right")
    surrogates, unseen = {}, {}
    with threadpool_limits(1):  # sums split over threads round differently
        for output in output_names(runs):
            data = training_set(runs, parameters, output, f"emulators.{name}")
            fit = partial(fit_model, options=emulator, seed=seed_from(seed, "train", z, output))
            parts = (
                [replace(data, y=data.y[:, segment == each]) for each in np.unique(segment)]
                if "k" in runs[output].dims
                else [data]
            )
            surrogates[output] = list(map(fit, parts))
            if isinstance(emulator.validation, Folds):
                # The same folds at every redshift, as for a run that was held out whole.
                fold = assign_folds(runs.sizes["point"], emulator.validation.folds, seed)[runs["ok"].values]
                unseen[output] = np.full((runs.sizes["point"], data.y.shape[1]), np.nan)
                unseen[output][runs["ok"].values] = np.hstack([out_of_fold(part, fit, fold) for part in parts])
    settings = {
        "emulator": emulator,
        "parameters": parameters,
        "ball": ball,
        "seed": seed,
        "simulator": everywhere.attrs["settings"],
        "points": digest(everywhere["theta"].values.tolist()),
        "redshifts": everywhere["z"].values.tolist(),
    }
    save_redshift(model, surrogates, unseen, runs, settings)
