import os
import re
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from emupost.errors import EmupostError
from emupost.plan import ENDS, ENGINE_POINTS, Plan
from emupost.study.expansion import verification_design
from emupost.study.reading import read_study


@contextmanager
def plain_errors():
    """Snakemake would bury the message in a traceback."""
    try:
        yield
    except EmupostError as error:
        sys.exit(f"Error: {error}")


def study_file():
    # Read from the file, not from `config`, into which Snakemake merges all the files that it is given.
    given = workflow.config_settings.configfiles
    if len(given) > 1:
        raise EmupostError("One file is one study: give --configfile once.")
    return Path(
        given[0] if given else Path(workflow.current_basedir.get_path_or_uri(False)).parents[1] / "config/config.yaml"
    )


with plain_errors():
    plan = Plan(read_study(study_file(), workflow.config_settings.config))
study = plan.study

RESULTS = f"results/{study.name}"
LOGS = f"logs/{study.name}"
ENVIRONMENT = "../../envs/environment.yaml"
NESTED = [name for name in sorted(plan.analyses) if study.analyses[name].sampler == "nested"]
STARTED = time.time()

# Without its records in .snakemake/, Snakemake cannot see that the study was edited, and would keep stale results.
# The first jobs depend on this file, so losing the records runs everything again, from the store.
RECORDS = Path(".snakemake/emupost/records")
if not RECORDS.exists():
    RECORDS.parent.mkdir(parents=True, exist_ok=True)
    RECORDS.touch()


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


def figure(*names):
    return [f"{RESULTS}/figures/{name}.{extension}" for name in names for extension in ("png", "pdf")]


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


def check_before_first_job():
    from emupost.preflight import check_study

    with plain_errors():
        check_study(plan)


def print_results():
    summary = Path(RESULTS, "summary.md")
    if any(str(summary) in job.output for job in workflow.dag.jobs):
        print(f"\n{summary.read_text(encoding='utf-8')}")
    print(f"The results are in {os.path.abspath(RESULTS)}")


def print_errors():
    from emupost.jobs import failure_report

    print(failure_report(Path(LOGS), since=STARTED), file=sys.stderr)
