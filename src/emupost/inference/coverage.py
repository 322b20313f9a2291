"""How often credible regions hold the truth, with each validation run plus noise as data. It needs no new runs."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from scipy.stats import qmc

from emupost.digests import seed_from
from emupost.files import read_netcdf, write_text
from emupost.inference.emulated import EmulatedPosterior
from emupost.inference.problem import validation_outputs
from emupost.report.style import COLOURS, panels, save_figure, shared_legend
from emupost.study.analyses import Analysis
from emupost.study.observations import Observation

MOCKS = 500
_SAMPLE = 2**17
_CHUNK = 4096
_FEWEST_EFFECTIVE = 30
_LEVELS = np.unique([*np.linspace(0, 1, 21).round(2), 0.68])


def credible_levels(
    sample: np.ndarray,
    emulated: np.ndarray,
    truth: np.ndarray,
    noise: np.ndarray,
    rng: np.random.Generator,
    *,
    propagate: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """For each mock, the posterior's mass that is denser than at the truth, and the effective sample size behind it.

    `sample` is the emulator at draws from the prior, and `emulated` and `truth` are the emulator and the simulator at
    the validation runs, all as (point, band). `noise` is the data's covariance.
    """
    runs = len(truth)
    own = np.arange(max(MOCKS, min(runs, 4 * MOCKS))) % runs
    data = truth[own] + rng.standard_normal((len(own), len(noise))) @ np.linalg.cholesky(noise).T
    residuals = (emulated - truth) * propagate
    centred = residuals - residuals.mean(axis=0)
    # Leaving a run out shifts the bias, and takes one outer product from the covariance (Sherman & Morrison).
    whiten = np.linalg.inv(np.linalg.cholesky(noise + centred.T @ centred / (runs - 2))).T
    centre = sample.mean(axis=0)  # keeps the expanded squares below small
    data = (data + residuals.mean(axis=0) - centred[own] / (runs - 1) - centre) @ whiten
    out = centred[own] @ whiten * np.sqrt(runs / (runs - 1) / (runs - 2))
    out /= np.sqrt(1 - (out**2).sum(axis=1, keepdims=True))
    miss = data - (emulated[own] - centre) @ whiten
    at_truth = (miss**2).sum(axis=1) + (miss * out).sum(axis=1) ** 2
    sums = []
    for start in range(0, len(sample), _CHUNK):
        model = (sample[start : start + _CHUNK] - centre) @ whiten
        chi2 = (data**2).sum(axis=1) - 2 * model @ data.T + (model**2).sum(axis=1)[:, None]
        chi2 += ((data * out).sum(axis=1) - model @ out.T) ** 2
        least = chi2.min(axis=0)
        weights = np.exp(np.maximum(-0.5 * (chi2 - least), -300))
        with np.errstate(divide="ignore"):
            parts = np.log([weights.sum(axis=0), (weights * (chi2 < at_truth)).sum(axis=0), (weights**2).sum(axis=0)])
        sums.append(parts - [[0.5], [0.5], [1]] * least)
    total, denser, squares = logsumexp(sums, axis=0)
    return np.exp(denser - total), np.exp(2 * total - squares)


def write_coverage(
    name: str,
    analysis: Analysis,
    specs: dict[str, Observation],
    seed: int,
    dpi: int,
    models: list[Path],
    validation: Path,
    observations: list[Path],
    table: Path,
    figure: list[Path],
) -> None:
    posterior, runs = (
        EmulatedPosterior(name, analysis, specs, models, validation, observations),
        read_netcdf(validation),
    )
    problem, rng = posterior.problem, np.random.default_rng(seed_from(seed, "coverage"))
    unit = qmc.Sobol(problem.dimensions, rng=rng).random(_SAMPLE)
    theta = problem.prior.theta(unit)
    theta, points = theta[posterior.emulator.beyond_ball(theta) == 0], runs["theta"].values
    sample = problem.model.bands(posterior.nodes(theta), theta)
    truth, residuals = (
        problem.model.bands(problem.model.at_nodes(validation_outputs(runs, each)), points)
        for each in ("truth", "residuals")
    )
    rows = []
    canvas, (axes,) = panels(1)
    spread = 2 * np.sqrt(_LEVELS * (1 - _LEVELS) / min(len(points), MOCKS))
    axes.fill_between(_LEVELS, _LEVELS - spread, _LEVELS + spread, color="0.88", label=r"correct, to $2\sigma$")
    for mode, colour, dashes in zip(("propagate", "ignore"), COLOURS, ("-", "--"), strict=False):
        levels, effective = credible_levels(
            sample, truth + residuals, truth, problem.data.covariance, rng, propagate=mode == "propagate"
        )
        # A posterior that falls between the shared sample's points has no measurable regions.
        rates = (
            (levels <= _LEVELS[:, None]).mean(axis=1) if np.median(effective) >= _FEWEST_EFFECTIVE else np.nan * _LEVELS
        )
        axes.plot(_LEVELS, rates, dashes, color=colour, label=mode + " (too narrow to test)" * bool(np.isnan(rates[0])))
        rows.append(
            pd.DataFrame(
                {
                    "emulator_error": mode,
                    "level": _LEVELS,
                    "coverage": rates,
                    "mocks": len(levels),
                    "median_effective_samples": np.median(effective),
                }
            )
        )
    axes.set(xlabel="credible level", ylabel="share of mocks with the truth inside", xlim=(0, 1), ylim=(0, 1))
    shared_legend(canvas)
    save_figure(canvas, figure, dpi)
    write_text(table, pd.concat(rows).to_csv(index=False))
