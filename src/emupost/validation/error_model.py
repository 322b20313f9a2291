"""An emulator's bias and covariance (Grandon & Sellentin 2022, Eq. 4 and 5)."""

from pathlib import Path

import numpy as np
import xarray as xr

from emupost.datasets import output_names
from emupost.emulators.emulator import Emulator
from emupost.emulators.selection import split_runs
from emupost.errors import EmupostError
from emupost.files import read_netcdf, write_netcdf
from emupost.study.emulators import FEWEST_VALIDATION_RUNS, EmulatorSpec, Folds
from emupost.study.observations import RunReference


def bias_and_covariance(residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (run, bin) to (bin,) and (bin, bin)."""
    return residuals.mean(axis=0), np.atleast_2d(np.cov(residuals, rowvar=False))


def variable_name(quantity: str, output: str) -> str:
    """`residuals` for the spectrum, `neutral_fraction.residuals` for another output."""
    return quantity if output == "power" else f"{output}.{quantity}"


def validate_emulator(
    name: str,
    emulator: EmulatorSpec,
    seed: int,
    withheld: list[RunReference],
    datasets: list[Path],
    models: list[Path],
    validation: Path,
) -> None:
    seen, runs = split_runs(emulator, seed, datasets, withheld)
    trained = Emulator.load(models[0].parent)
    # The covariance is joint, so a run needs every redshift.
    usable = np.flatnonzero(runs["ok"].all("z").values & (trained.beyond_ball(runs["theta"].values) == 0))
    unseen, folds = runs.isel(point=usable), isinstance(emulator.validation, Folds)
    if unseen.sizes["point"] < FEWEST_VALIDATION_RUNS:
        raise EmupostError(
            f"emulators.{name} has {unseen.sizes['point']} finished validation runs that it was not trained on, and "
            f"needs at least {FEWEST_VALIDATION_RUNS}. Validate on a larger share, or a design with its own seed."
        )
    result = unseen[["theta"]].drop_attrs(deep=False)
    for output in output_names(runs):
        truth = unseen[output]
        if folds:
            predicted = np.stack([read_netcdf(path)[f"{output}.out_of_fold"].values[usable] for path in models], axis=1)
        else:
            predicted = trained.predict(unseen["theta"].values, output).values
        residuals = truth.copy(data=predicted.reshape(truth.shape) - truth.values)
        bias, covariance = bias_and_covariance(residuals.values.reshape(len(residuals), -1))
        dims, shape, unit = residuals.dims[1:], residuals.shape[1:], truth.attrs["units"]
        quantities = {
            "truth": truth,
            "residuals": residuals,
            "bias": (dims, bias.reshape(shape), truth.attrs),
            "covariance": (
                (*dims, *(f"{dim}2" for dim in dims)),
                covariance.reshape(shape * 2),
                {"units": unit and f"({unit})^2"},
            ),
        }
        result = result.assign({variable_name(quantity, output): values for quantity, values in quantities.items()})
    result = result.assign_coords(z2=runs["z"].values, k2=("k2", runs["k"].values, runs["k"].attrs))
    result["training_runs"] = xr.DataArray(trained.training_runs, dims="z")
    result["failed_runs"] = (~seen["ok"]).sum("point") + (not folds) * (~runs["ok"]).sum("point")
    write_netcdf(result.assign_attrs(outputs=" ".join(output_names(runs))), validation, emulator=emulator, seed=seed)
