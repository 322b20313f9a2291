"""The default study's joint analysis on one core, against emcee's defaults over scikit-learn's `predict`."""

import time
import warnings

import emcee
import numpy as np
from sklearn.neural_network import MLPRegressor

from benchmarks.common import DEFAULT, Figure, design, mean_seconds, reionisation, runs_of
from benchmarks.pipeline import Pipeline
from emupost.inference import ensemble
from emupost.inference.analysis import run_sampler
from emupost.inference.likelihood import Data, Likelihood
from emupost.study.observations import Mock


def _plain_rate(posterior, runs, start):
    """Effective samples a second from one call of `predict` per walker and redshift."""
    space, data = posterior.emulator.space, posterior.problem.data
    power = runs["power"].isel(k=(runs["k"] >= 0.15) & (runs["k"] < 1)).values
    with warnings.catch_warnings(action="ignore"):
        networks = [
            MLPRegressor(
                hidden_layer_sizes=(30, 30), activation="logistic", solver="lbfgs", max_iter=2000, random_state=0
            ).fit(2 * space.to_unit(runs["theta"].values) - 1, np.log(power[:, z] + 0.1))
            for z in range(3)
        ]

    def log_density(unit):
        if (unit < 0).any() or (unit > 1).any():
            return -np.inf
        model = np.exp(np.concatenate([each.predict(2 * unit[None] - 1)[0] for each in networks])) - 0.1
        return -0.5 * np.sum((model - data.value) ** 2 / np.diag(data.covariance))

    sampler, started = emcee.EnsembleSampler(32, 3, log_density), time.perf_counter()
    sampler.run_mcmc(start[:32], 4000)
    return 32 * 4000 / sampler.get_autocorr_time(tol=0).max() / (time.perf_counter() - started)


def _step_seconds(dimensions, bands):
    rng = np.random.default_rng(0)
    matrix, zeros = rng.normal(size=(dimensions, bands)), np.zeros(bands)
    likelihood = Likelihood(
        lambda nodes, _: nodes, Data(zeros, 0.01 * np.eye(bands), zeros, zeros), rng.normal(size=(50, bands)) / 50
    )
    sampler = ensemble._sampler(
        ensemble._on_cube(lambda unit: likelihood((unit - 0.5) @ matrix, unit)), 256, dimensions
    )
    return (
        mean_seconds(lambda start: sampler.run_mcmc(start, 100), [rng.normal(0.5, 0.003, (256, dimensions))] * 3) / 100
    )


def measure():
    study = reionisation()
    pipeline = Pipeline(study.parameters, lambda points: runs_of(study, points, study.simulator.redshifts))
    pipeline.observe("default", Mock(**DEFAULT["observations"]["hera331"]))
    pipeline.train(points := design(study, 1000, 0), 1)
    pipeline.validate(design(study, 50, "check"))
    posterior, started = pipeline.posterior("default"), time.perf_counter()
    chain = run_sampler(posterior, 1)
    seconds = time.perf_counter() - started
    sampler = ensemble._sampler(ensemble._on_cube(posterior.log_density), 256, 3)
    yield Figure(
        "seconds for 210,000 samples",
        mean_seconds(lambda start: sampler.run_mcmc(start, 821), [chain.samples[-256:]] * 2),
    )
    yield Figure("seconds from nothing to a converged chain", seconds)
    plain = _plain_rate(posterior, pipeline.simulate(points), chain.samples[-256:])
    yield Figure(
        "ms per effective sample, with annealing and burn-in",
        1e3 * seconds / chain.effective_samples.min(),
        "plain, with neither",
        1e3 / plain,
    )
    base = _step_seconds(3, 24)
    yield Figure("time per step with 10 times the parameters, as a ratio", _step_seconds(30, 24) / base)
    yield Figure("time per step with 10 times the bins, as a ratio", _step_seconds(3, 240) / base)
