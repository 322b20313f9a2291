import os
import re
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from snakemake.exceptions import WorkflowError

from emupost.planning import needs
from emupost.errors import EmupostError
from emupost.planning.plan import ENDS, ENGINE_POINTS, Plan
from emupost.planning.slices import Slices
from emupost.study.analyses import analyses_in
from emupost.study.expansion import verification_design
from emupost.study.reading import read_study


@contextmanager
def plain_errors():
    """Snakemake would bury the message in a traceback."""
    try:
        yield
    except EmupostError as error:
        sys.exit(f"Error: {error}")


CHECKOUT = Path(workflow.current_basedir.get_path_or_uri(False)).absolute().parents[1]
os.putenv("EMUPOST_CHECKOUT", str(CHECKOUT))  # for envs/environment.post-deploy.sh


def chosen_study():
    """Read from its file, not from `config`, into which Snakemake merges all the files that it is given."""
    if not workflow.modifier.is_main_snakefile():
        if "study" not in config:
            raise EmupostError('As a module, emupost needs config: {"study": "path/to/study.yaml"}.')
        return read_study(Path(config["study"]))
    given = workflow.config_settings.configfiles
    if len(given) > 1:
        raise EmupostError("One file is one study: give --configfile once.")
    return read_study(Path(given[0]) if given else CHECKOUT / "config/config.yaml", workflow.config_settings.config)


with plain_errors():
    plan = Plan(chosen_study())
study, slices = plan.study, Slices(plan)

RESULTS = f"results/{study.name}"
LOGS = f"logs/{study.name}"
ENVIRONMENT = "../../envs/environment.yaml"
NESTED = [name for name in sorted(plan.analyses) if study.analyses[name].sampler == "nested"]
THREADS = study.simulator.resources.threads if study.simulator else 1
STARTED = time.time()

# Without its records in .snakemake/, Snakemake cannot see that the study was edited, and would keep stale results.
# The first jobs depend on this file, so losing the records runs everything again, from the store.
RECORDS = Path(".snakemake/emupost/records")
if not RECORDS.exists():
    RECORDS.parent.mkdir(parents=True, exist_ok=True)
    RECORDS.touch()

# Snakemake's default limit of 100 jobs a second is never reached. But while it is on, each finished job leaves a timer
# that works out all waiting jobs' parameters again every second, which can take a whole core.
_limit = workflow.scheduling_settings and workflow.scheduling_settings.max_jobs_per_timespan
if _limit and _limit.max_jobs >= 100 * _limit.timespan:
    workflow.scheduling_settings.max_jobs_per_timespan = None


wildcard_constraints:
    design=r"[\w.-]+",
    emulator=r"[\w.-]+",
    observation=r"[\w.-]+",
    analysis=r"[\w.-]+",
    experiment=r"[\w.-]+",
    batch=r"\d+",


def datasets(designs):
    return expand(f"{RESULTS}/datasets/{{design}}.nc", design=designs)


def models(emulator):
    return expand(f"{RESULTS}/emulators/{emulator}/z{{z}}.nc", z=plan.redshifts)


def fits(analyses):
    return expand(f"{RESULTS}/chains/{{analysis}}.nc", analysis=analyses)


def reported(path, caption, category):
    """Puts a file in `snakemake --report`."""
    return report(path, caption=f"../report/{caption}.rst", category=category, labels={"file": Path(path).stem})


def figure(*names, caption, category="Posteriors"):
    stems = [f"{RESULTS}/figures/{name}" for name in names]
    return [reported(f"{stem}.png", caption, category) for stem in stems] + [f"{stem}.pdf" for stem in stems]


def experiment_parts(wildcards):
    experiment = study.experiments[wildcards.experiment]
    if experiment.kind == "designs":
        return designs(experiment.designs)
    parts = f"{RESULTS}/experiments/{wildcards.experiment}/{{design}}/{{variant}}.nc"
    return expand(parts, design=experiment.train, variant=range(len(experiment.variants())))


def designs(names):
    return expand(f"{RESULTS}/designs/{{design}}.csv", design=names)


def observations(names):
    return expand(f"{RESULTS}/observations/{{observation}}.nc", observation=names)


def verdicts(analyses):
    return [f"{RESULTS}/verification/{name}.json" for name in analyses if name in plan.verified]


def posterior_files(name):
    analysis = study.analyses[name]
    return {
        "models": models(analysis.emulator),
        "validation": f"{RESULTS}/validation/{analysis.emulator}.nc",
        "observations": observations(analysis.observation),
    }


def one_of(names):
    """A wildcard constraint."""
    return "|".join(map(re.escape, sorted(names))) or "(?!)"


def receipts(design):
    return [f"{RESULTS}/batches/{design}/z{z}/{batch}.json" for z, batch in plan.batches(design)]


def simulator_checks():
    """No design is simulated until the simulator has passed its checks."""
    return [f"{RESULTS}/checks/effects.txt"] if ENDS in plan.designs else []


def engine_checks():
    return expand(f"{RESULTS}/checks/engine_z{{z}}.json", z=plan.redshifts) if ENGINE_POINTS in plan.designs else []


def page_tables():
    needed_by = {
        "failures": plan.datasets,
        "verification": plan.analyses,
        "forecast": plan.forecasts(),
        "accuracy": plan.emulators,
        "accuracy_other_outputs": plan.emulators,
        "evidence": NESTED,
        "bayes_factors": NESTED,
    }
    names = [name for name, entries in needed_by.items() if entries]
    names += [f"validation/{emulator}.assumptions" for emulator in plan.emulators]
    return [f"{RESULTS}/{name}.csv" for name in names]


def page_figures():
    names = ["corner"] * (len(plan.analyses) > 1) + ["forecast"] * bool(plan.forecasts())
    names += [f"comparisons/{name}" for name in study.figures.comparisons]
    names += [f"{what}_{analysis}" for analysis in plan.analyses for what in ("corner", "fit")]
    names += [f"validation/{emulator}_{what}" for emulator in plan.emulators for what in ("residuals", "space")]
    names += [f"experiments/{experiment}" for experiment in study.experiments]
    return [f"{RESULTS}/figures/{name}.png" for name in names]


def resources_for(needs_of=lambda wildcards: needs.Needs()):
    return {
        "mem_mb": lambda wildcards, attempt: needs_of(wildcards).mem_mb(attempt),
        "runtime": lambda wildcards, attempt: needs_of(wildcards).minutes(attempt),
    }


def call_here(params, input, output, log):
    """For a local rule, what scripts/call.py does for the others."""
    from emupost.forking import run_forked

    named = [*input.items(), *output.items()]
    files = {name: str(paths) if isinstance(paths, str) else list(map(str, paths)) for name, paths in named}
    try:
        run_forked(params.call, params.spec, files, str(log[0]))
    except EmupostError as error:
        raise WorkflowError(str(error)) from None


def check_before_first_job():
    from emupost.forking import warm_up
    from emupost.planning.costs import check_budget
    from emupost.locks import lock
    from emupost.planning.preflight import check_study

    warm_up()
    global LOCK
    LOCK = lock(RECORDS.with_name(f"{study.name}.lock"), wait=False)
    jobs = list(workflow.dag.needrun_jobs())
    with plain_errors():
        if not LOCK:
            raise EmupostError(f"The study '{study.name}' is already running in this folder. Wait for it, or stop it.")
        check_study(plan)
        check_budget(
            plan,
            designs={job.wildcards.design for job in jobs if job.rule.name == "simulate_batch"},
            redrawn={job.wildcards.design for job in jobs if job.rule.name in ("draw_from_chain", "draw_tempered")},
            exact=[job.wildcards.analysis for job in jobs if job.rule.name == "sample_simulated"],
        )


def print_results():
    summary = Path(RESULTS, "summary.md")
    if any(str(summary) in job.output for job in workflow.dag.jobs):
        print(f"\n{summary.read_text(encoding='utf-8')}")
    elif summary.exists():
        print("summary.md and report.html are from an earlier run. The report stage brings them up to date.")
    if leftovers := plan.leftovers(Path(RESULTS)):
        print("Out of date, from entries that the study no longer has:", *leftovers, sep="\n  ")
    page = any(job.rule.name == "write_page" for job in workflow.dag.jobs)
    print(f"The results are in {os.path.abspath(RESULTS)}" + ". Start with report.html." * page)


def print_errors():
    from emupost.jobs import failure_report

    print(failure_report(Path(LOGS), since=STARTED), file=sys.stderr)
    print("Finished runs are kept. The same command goes on from here.", file=sys.stderr)
