"""Running one library function as a workflow job: its arguments, its log and its errors."""

import gc
import inspect
import json
import logging
import os
import pkgutil
import signal
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path

from pydantic import validate_call

from emupost.errors import EmupostError, is_disk_full

_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_ERROR_MARK = "\n==== Error ====\n"

logger = logging.getLogger("emupost")


def run_job(function: str, spec: str, files: Mapping[str, object], threads: int, log: str) -> None:
    """Call `emupost.<function>` with the job's slice of the study and its files, parsed by their annotations."""
    _send_output_to(Path(log))
    signal.signal(signal.SIGTERM, _terminate)
    os.environ |= thread_pools(threads)  # before any library that reads them is imported
    arguments = json.loads(spec) | dict(files)
    for name in ("after", "code", "digests"):  # these only tell Snakemake when to run the job
        arguments.pop(name, None)
    try:
        call = _import_quickly(f"emupost.{function}")
        if "threads" in inspect.signature(call).parameters:
            arguments["threads"] = threads
        started = time.perf_counter()
        validate_call(call)(**arguments)
        print(f"Done in {time.perf_counter() - started:.3f} s")
    except Exception as error:
        traceback.print_exc()
        if is_disk_full(error):
            logger.error("The disk is full. Free some space and run again: the runs in the store are safe.")
        expected = isinstance(error, EmupostError | OSError)
        sys.exit(_ERROR_MARK + (str(error) if expected else f"{type(error).__name__}: {error}"))


def thread_pools(threads: int) -> dict[str, str]:
    return dict.fromkeys(_THREAD_POOLS, str(threads))


def _terminate(*_: object) -> None:
    """Unwind the stack, so that finished runs are saved. A second signal must not interrupt that."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit("terminated")


def _import_quickly(name: str) -> Callable[..., None]:
    """Most jobs are short, and the garbage collector's passes over the libraries would take a fifth of their time."""
    gc.disable()
    try:
        function: Callable[..., None] = pkgutil.resolve_name(name)
        return function
    finally:
        gc.freeze()
        gc.enable()


def _send_output_to(log: Path) -> None:
    """Everything printed, by C libraries too, goes to the log. emupost's own messages also reach the terminal."""
    terminal = os.fdopen(os.dup(2), "w")
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.handlers = [logging.StreamHandler(terminal), logging.StreamHandler(sys.stderr)]


def failure_report(logs: Path, since: float) -> str:
    """The distinct errors of the jobs that have failed since that time."""
    errors: dict[str, Path] = {}
    for log in sorted(logs.rglob("*.log")):
        if log.stat().st_mtime >= since:
            _, mark, message = log.read_text(errors="replace").rpartition(_ERROR_MARK)
            if mark:
                errors.setdefault(message.strip(), log)
    return "\n".join(f"\nError: {message}\n(log: {log})" for message, log in errors.items())


class Progress:
    """Passes on a message only when the last was a while ago."""

    def __init__(self, interval: float = 15) -> None:
        self._interval = interval
        self._last = time.monotonic()

    def report(self, message: str) -> None:
        if time.monotonic() - self._last >= self._interval:
            self._last = time.monotonic()
            logger.info("  %s", message)
