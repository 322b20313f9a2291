"""Getting runs: from the store where it has them, from the simulator where it does not."""

import json
import logging
from contextlib import closing
from pathlib import Path

import numpy as np

from emupost.designs import read_design
from emupost.digests import digest
from emupost.errors import EmupostError
from emupost.files import write_text
from emupost.jobs import Progress
from emupost.simulators import Description, Runner, build_simulator
from emupost.simulators.worker import Worker
from emupost.store import Run, Shelf
from emupost.study.parameters import Parameter
from emupost.study.resources import seconds
from emupost.study.simulators import SimulatorSpec

logger = logging.getLogger(__name__)


class Source:
    """A simulator with its part of the store. Points have their columns in the order of `parameters`."""

    def __init__(self, simulator: SimulatorSpec, parameters: list[Parameter], store: Path, key: str) -> None:
        self.spec, self.parameters, self._store = simulator, parameters, store.absolute()
        self._identity = simulator.identity(parameters)
        if digest(self._identity) != key:
            raise EmupostError("The simulator's files changed while the study was running. Run it again.")
        self._inputs = [parameter.input for parameter in parameters]
        self._stored_order = np.argsort(self._inputs)

    def _shelf(self, redshifts: list[float]) -> Shelf:
        return Shelf(self._store, self._identity, redshifts, self.spec.retry)

    def _time_limit(self, slowest: float) -> float:
        if stated := self.spec.time_limit or self.spec.resources.runtime:
            return seconds(stated)
        return max(600, 100 * slowest) if slowest else np.inf

    def groups(self) -> list[list[float]]:
        return self.spec.redshift_groups(self.parameters)

    def find(self, points: np.ndarray, redshifts: list[float]) -> list[Run | None]:
        return self._shelf(redshifts).find(points[:, self._stored_order])

    def get(self, points: np.ndarray, redshifts: list[float], bins: int, label: str) -> list[Run]:
        """A run for each point. The simulator starts only if some are missing."""
        keys = [tuple(point) for point in points.tolist()]
        runs = {key: run for key, run in zip(keys, self.find(points, redshifts), strict=True) if run}
        missing = [key for key in dict.fromkeys(keys) if key not in runs]
        progress, stored = Progress(), len(runs)

        slowest = max(self._shelf(redshifts).timings(), default=0) if missing else 0

        def start() -> Runner:
            return build_simulator(self.spec, self.parameters, self._store).start(redshifts)

        def while_waiting() -> None:
            writer.save_if_due()
            progress.report(f"{label}: {len(runs) - stored} of {len(missing)} runs")

        with self._shelf(redshifts).writer() as writer, closing(Worker(start, bins)) as worker:
            for key in missing:
                theta = dict(zip(self._inputs, key, strict=True))
                runs[key] = worker.run(theta, self._time_limit(slowest), while_waiting)
                slowest = slowest if runs[key].reason else max(slowest, runs[key].seconds)
                writer.add(np.array(key)[self._stored_order], runs[key])
                while_waiting()
        return [runs[key] for key in keys]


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
