"""The record of a fit: its samples, constraints, predictions and goodness of fit, as one dataset."""

import json
from collections.abc import Callable

import numpy as np
import xarray as xr
from scipy.optimize import minimize
from scipy.stats import chi2 as chi2_law

from emupost.inference.constraints import PERCENTILES, constraint_kind
from emupost.inference.ensemble import Chain
from emupost.inference.likelihood import Likelihood
from emupost.inference.problem import Problem

_BAD_FIT = 1e-3


def best_fit(log_likelihood: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> np.ndarray:
    """On the unit cube. No gradients: a model may be a step function of a parameter."""
    options = {"xatol": 1e-7, "fatol": 1e-6, "adaptive": len(start) > 2}
    return minimize(
        lambda unit: -log_likelihood(unit[None])[0],
        start,
        method="Nelder-Mead",
        bounds=[(0, 1)] * len(start),
        options=options,
    ).x


def fit_record(
    problem: Problem,
    likelihood: Likelihood,
    nodes_at: Callable[[np.ndarray], np.ndarray],
    chain: Chain,
    best: np.ndarray,
    derived: dict[str, np.ndarray],
    notes: list[str],
) -> xr.Dataset:
    """`nodes_at` gives the model at (point, parameter). `best` is on the unit cube."""
    prior, space = problem.prior, problem.prior.space
    samples = np.column_stack([space.from_unit(chain.samples), *derived.values()])
    names, unknown = [*space.names, *derived], [np.nan] * len(derived)
    some, at_best = prior.theta(chain.samples[:: max(1, len(samples) // 4000)]), prior.theta(best[None])
    chi2 = likelihood.chi2(nodes_at(at_best), at_best)[0]
    bands = len(problem.data.value)
    chance = chi2_law.sf(chi2, max(1, bands - len(space)))
    if chance < _BAD_FIT:
        notes = [
            *notes,
            f"the best fit is bad: chi^2 = {chi2:.4g} for {bands} bins and {len(space)} parameters (p = {chance:.1g}). "
            "Do not trust these constraints until you have checked the model, the data's units and their errors.",
        ]
    kinds = list(map(constraint_kind, chain.samples.T, prior.quantiles(chain.samples).T))
    return (
        problem.as_dataset()
        .assign_coords(parameter=names, percentile=PERCENTILES)
        .assign(
            samples=(("sample", "parameter"), samples),
            log_posterior=("sample", chain.log_density),
            constraint=(("percentile", "parameter"), np.percentile(samples, PERCENTILES, axis=0)),
            kind=("parameter", kinds + ["interval"] * len(derived)),
            derived=("parameter", [name in derived for name in names]),
            range=(("parameter", "end"), np.transpose([[*space.low, *unknown], [*space.high, *unknown]])),
            log_scale=("parameter", [each.scale == "log" for each in space.parameters] + [False] * len(derived)),
            truth=("parameter", [problem.truth().get(name, np.nan) for name in names]),
            ess=("parameter", [*chain.effective_samples, *[chain.effective_samples.min()] * len(derived)]),
            best_fit=("parameter", [*space.from_unit(best), *unknown]),
            prediction=(
                ("percentile", "band"),
                np.percentile(likelihood.prediction(nodes_at(some), some), PERCENTILES, axis=0),
            ),
            total_sigma=("band", np.sqrt(np.diag(likelihood.covariance(nodes_at(at_best), at_best)[0]))),
            chi2=chi2,
            p_value=chance,
        )
        .assign(chain.diagnostics)
        .assign_attrs(notes=json.dumps(notes), fixed=json.dumps(problem.analysis.fixed))
    )


def points_of(fit: xr.Dataset, names: list[str]) -> np.ndarray:
    """The samples as (sample, parameter) for these names, with the fixed values filled in."""
    fixed = json.loads(fit.attrs["fixed"])
    return np.column_stack(
        [
            np.full(fit.sizes["sample"], fixed[name]) if name in fixed else fit["samples"].sel(parameter=name)
            for name in names
        ]
    )
