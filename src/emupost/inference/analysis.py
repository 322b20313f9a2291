"""One analysis: from an emulator, its validation and the data to a chain and a record of the fit."""

import json
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from emupost.digests import seed_from
from emupost.emulators.emulator import Emulator
from emupost.errors import EmupostError
from emupost.files import read_netcdf, write_netcdf
from emupost.inference import ensemble
from emupost.inference.chains import write_chain
from emupost.inference.likelihood import BandModel, Likelihood
from emupost.parameters import Space
from emupost.study.analyses import Analysis

PERCENTILES = [2.5, 16, 50, 84, 97.5]
_RUNS_PER_BIN = 2


def sample_analysis(
    name: str,
    analysis: Analysis,
    seed: int,
    models: list[Path],
    validation: Path,
    observation: Path,
    chain: Path,
    ranges: Path,
    fit: Path,
) -> None:
    emulator = Emulator.load(models[0].parent)
    space, bands = emulator.space, read_netcdf(observation)
    if analysis.redshifts:
        if unmeasured := sorted(set(analysis.redshifts) - set(bands["z"].values)):
            raise EmupostError(f"analyses.{name}: '{analysis.observation}' has no data at z = {unmeasured[0]:g}.")
        bands = bands.isel(band=np.isin(bands["z"], analysis.redshifts))
    model = BandModel(emulator, bands)
    residuals, notes = None, []
    if analysis.emulator_error == "propagate":
        residuals = model.project(read_netcdf(validation)["residuals"])
        if len(residuals) < _RUNS_PER_BIN * residuals.shape[1]:
            notes.append(
                f"{len(residuals)} validation runs are too few to measure the emulator's covariance over "
                f"{residuals.shape[1]} bins, so the errors may be too small. "
                f"Use at least {_RUNS_PER_BIN * residuals.shape[1]}."
            )
    with threadpool_limits(1):  # sums split over threads round differently
        likelihood = Likelihood(model, bands["power"].values, np.diag(bands["sigma"].values ** 2), residuals)
        result = ensemble.sample(
            lambda unit: likelihood(space.from_unit(unit)),
            len(space),
            seed=seed_from(seed, "chain", name),
            walkers=analysis.walkers,
            effective_samples=analysis.effective_samples,
            max_steps=analysis.max_steps,
            label=f"analyses.{name}",
        )
        samples = space.from_unit(result.samples)
        best = _best_fit(likelihood, space, result.samples[result.log_likelihood.argmax()])
        predictions = likelihood.prediction(samples[:: max(1, len(samples) // 4000)])
    write_chain(samples, result.log_likelihood, space.parameters, chain, ranges)
    record = bands.assign_coords(parameter=space.names, percentile=PERCENTILES).assign(
        total_sigma=("band", likelihood.sigma, bands["sigma"].attrs),
        prediction=(("percentile", "band"), np.percentile(predictions, PERCENTILES, axis=0), bands["power"].attrs),
        constraint=(("percentile", "parameter"), np.percentile(samples, PERCENTILES, axis=0)),
        ess=("parameter", result.effective_samples),
        best_fit=("parameter", best),
        chi2=likelihood.chi2(best[None])[0],
        autocorrelation_time=result.autocorrelation_time,
        steps=result.steps,
    )
    write_netcdf(record.assign_attrs(notes=json.dumps(notes)), fit, analysis=analysis, seed=seed)


def _best_fit(likelihood: Likelihood, space: Space, start: np.ndarray) -> np.ndarray:
    # No gradients: an emulator may be a step function of a parameter.
    found = minimize(
        lambda unit: -likelihood(space.from_unit(unit[None]))[0],
        start,
        method="Nelder-Mead",
        bounds=[(0, 1)] * len(space),
    )
    return space.from_unit(found.x)
