"""One analysis: from a posterior to its chain and the record of its fit."""

from pathlib import Path

from threadpoolctl import threadpool_limits

from emupost.digests import seed_from
from emupost.files import write_netcdf
from emupost.inference import ensemble
from emupost.inference.chains import write_chain
from emupost.inference.derived import check_derived, derive
from emupost.inference.emulated import EmulatedPosterior
from emupost.inference.record import best_fit, fit_record
from emupost.study.analyses import Analysis
from emupost.study.observations import Observation


def sample_analysis(
    name: str,
    analysis: Analysis,
    specs: dict[str, Observation],
    seed: int,
    models: list[Path],
    validation: Path,
    observations: list[Path],
    chain: Path,
    ranges: Path,
    fit: Path,
) -> None:
    with threadpool_limits(1):  # sums split over threads round differently
        posterior = EmulatedPosterior(name, analysis, specs, models, validation, observations)
        problem, prior = posterior.problem, posterior.problem.prior
        check_derived(analysis.derived, posterior.on_k, f"analyses.{name}")
        result = ensemble.sample(
            lambda unit: posterior.log_likelihood(unit) + posterior.log_prior(unit),
            len(prior.space),
            seed=seed_from(seed, "chain", name),
            walkers=analysis.walkers,
            effective_samples=analysis.effective_samples,
            max_steps=analysis.max_steps,
            label=f"analyses.{name}",
        )
        best = best_fit(
            posterior.log_likelihood,
            result.samples[(result.log_density - posterior.log_prior(result.samples)).argmax()],
        )
        theta, redshifts = prior.theta(result.samples), sorted({z for _, z in problem.model.needs})
        derived = derive(analysis.derived, theta, prior.names, redshifts, posterior.derived_outputs(theta, seed))
        record = fit_record(problem, posterior.likelihood, posterior.nodes, result, best, derived, posterior.notes())
        record["emulator_error"] = posterior.error_against_noise(best)
    write_chain(record, chain, ranges)
    write_netcdf(record, fit, analysis=analysis, observations=specs, seed=seed)
