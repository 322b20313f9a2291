"""Short jobs as forks of one process that has the libraries loaded. Importing them takes longer than most such jobs."""

import multiprocessing
import os
from collections.abc import Mapping
from multiprocessing import forkserver

from emupost.jobs import run_job, thread_pools

_PRELOADED = [
    "snakemake.cli",  # a fork imports its parent's main module again
    "netCDF4",
    "matplotlib.backends.backend_pdf",
    "emupost.hypercube",
    "emupost.observations.observe",
    "emupost.inference.verification",
    "emupost.report.corner",
    "emupost.report.page",
    "emupost.report.validation",
]


def warm_up() -> None:
    """Start loading the libraries in the background. Without this, each fork imports what it needs."""
    forkserver.set_forkserver_preload(_PRELOADED)
    os.environ |= thread_pools(1)  # BLAS reads these once, as it loads. Other jobs set their own.
    forkserver.ensure_running()


def run_forked(function: str, spec: str, files: Mapping[str, object], log: str) -> bool:
    """Whether the job succeeded. `files` must hold only plain text and lists."""
    job = multiprocessing.get_context("forkserver").Process(target=run_job, args=(function, spec, files, 1, log))
    job.start()
    job.join()
    return job.exitcode == 0
