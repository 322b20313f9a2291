"""Getting runs: from the store where it has them, from the simulator where it does not."""

import json
import logging
from collections import deque
from contextlib import closing
from multiprocessing.connection import wait
from pathlib import Path

import numpy as np

from emupost.designs import read_design
from emupost.digests import digest
from emupost.errors import EmupostError
from emupost.files import write_text
from emupost.jobs import Progress
from emupost.simulators import Description, Runner, build_simulator
from emupost.simulators.worker import Worker
from emupost.store import Run, Shelf, Writer, point_keys
from emupost.study.parameters import Parameter
from emupost.study.resources import seconds
from emupost.study.simulators import SimulatorSpec

logger = logging.getLogger(__name__)


class Source:
    """A simulator with its part of the store. Points have their columns in the order of `parameters`."""

    def __init__(self, simulator: SimulatorSpec, parameters: list[Parameter], store: Path, key: str) -> None:
        self.spec, self.parameters, self.store = simulator, parameters, store.absolute()
        self._identity, self._key, self._files = simulator.identity(parameters), key, simulator.files()
        self._stamps: list[tuple[int, int]] | None = None
        self.check_unchanged()

    def check_unchanged(self) -> None:
        """Or new code's runs would be stored under the old code's key."""
        stamps = [(status.st_ctime_ns, status.st_size) for status in map(Path.stat, self._files)]
        if stamps != self._stamps and digest(self.spec.identity(self.parameters)) != self._key:
            raise EmupostError("The simulator's files changed while the study was running. Run it again.")
        self._stamps = stamps

    def groups(self) -> list[list[float]]:
        return self.spec.redshift_groups(self.parameters)

    def shelf(self, redshifts: list[float]) -> Shelf:
        return Shelf(self.store, self._identity, redshifts, self.spec.retry)

    def as_stored(self, points: np.ndarray) -> np.ndarray:
        return points[:, np.argsort([each.input for each in self.parameters])]

    def find(self, points: np.ndarray, redshifts: list[float]) -> list[Run | None]:
        return self.shelf(redshifts).find(self.as_stored(points))

    def get(self, points: np.ndarray, redshifts: list[float], bins: int, label: str) -> list[Run]:
        with closing(Session(self, redshifts, bins, label)) as session:
            return session.get(points)


class Session:
    """Running simulators for one set of redshifts. They start only when a run is missing from the store."""

    def __init__(
        self,
        source: Source,
        redshifts: list[float],
        bins: int,
        label: str,
        processes: int = 1,
        read_ahead: bool = False,
    ) -> None:
        """With `read_ahead` the store is read once, which suits many small requests."""
        self._source, self.redshifts, self._label = source, redshifts, label
        self._shelf, self._progress = source.shelf(redshifts), Progress()
        self._writer = Writer(self._shelf, job=label)
        self._stored = self._shelf.everything() if read_ahead else None
        self._workers = [Worker(self._start, bins) for _ in range(processes)]
        self._slowest: float | None = None
        self._made = 0

    def _start(self) -> Runner:
        return build_simulator(self._source.spec, self._source.parameters, self._source.store).start(self.redshifts)

    def _time_limit(self) -> float:
        if stated := self._source.spec.time_limit or self._source.spec.resources.runtime:
            return seconds(stated)
        if self._slowest is None:
            self._slowest = max(self._shelf.timings(), default=0)
        return max(600, 100 * self._slowest) if self._slowest else np.inf

    def get(self, points: np.ndarray) -> list[Run]:
        stored = self._source.as_stored(points)
        keys = point_keys(stored)
        found = self._shelf.find(stored) if self._stored is None else [self._stored.pop(key, None) for key in keys]
        runs = {key: run for key, run in zip(keys, found, strict=True) if run}
        waiting = deque({key: row for row, key in enumerate(keys) if key not in runs}.values())
        inputs, total = [each.input for each in self._source.parameters], len(waiting)
        busy: dict[Worker, int] = {}
        while waiting or busy:
            for worker in self._workers:
                if waiting and worker not in busy:
                    busy[worker] = waiting.popleft()
                    worker.submit(dict(zip(inputs, points[busy[worker]].tolist(), strict=True)))
            wait([worker.pipe for worker in busy], timeout=0.25)
            for worker in list(busy):
                if run := worker.result(self._time_limit()):
                    self._source.check_unchanged()
                    runs[keys[row := busy.pop(worker)]] = run
                    self._writer.add(stored[row], run)
                    self._slowest = self._slowest if run.reason else max(self._slowest or 0, run.seconds)
            self._writer.save_if_due()
            done = total - len(waiting) - len(busy)
            count = f"{done} of {total}" if self._stored is None else f"{self._made + done:,} new"
            self._progress.report(f"{self._label}: {count} runs")
        self._made += total
        return [runs[key] for key in keys]

    def close(self) -> None:
        try:
            self._writer.save()
        finally:
            for worker in self._workers:
                worker.close()


def prepare_simulator(
    simulator: SimulatorSpec, parameters: list[Parameter], store: Path, key: str, description: Path
) -> None:
    """Make what all points share, and record what the outputs will be."""
    built = build_simulator(simulator, parameters, store.absolute())
    described = built.describe()
    if described.note:
        logger.info(described.note)
    built.prepare()
    write_text(description, described.model_dump_json(indent=1))


def read_description(path: Path) -> Description:
    return Description.model_validate_json(path.read_bytes())


def simulate_batch(
    simulator: SimulatorSpec,
    parameters: list[Parameter],
    store: Path,
    key: str,
    redshifts: list[float],
    batch: tuple[int, int],
    description: Path,
    points: Path,
    receipt: Path,
) -> None:
    """Put batch `i` of `n` of a design in the store. The receipt lists its points, and those that were interrupted."""
    design = read_design(points)
    rows = range(batch[0], len(design), batch[1])
    label = f"{points.stem}, {receipt.parent.name}, batch {batch[0] + 1} of {batch[1]}"
    source = Source(simulator, parameters, store, key)
    runs = source.get(design[rows], redshifts, len(read_description(description).k), label)
    interrupted = {row: run.reason for row, run in zip(rows, runs, strict=True) if run.interrupted}
    write_text(receipt, json.dumps({"redshifts": redshifts, "batch": batch, "interrupted": interrupted}))
