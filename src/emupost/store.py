"""Finished simulator runs, kept where Snakemake cannot delete them.

Each simulator identity has a folder, and in it each set of redshifts that are simulated together has one.
Those hold immutable shards that appear by atomic rename, so any number of jobs can write at once without locks.
Between two shards a job keeps its runs in a draft, which becomes a shard if the job is killed.
"""

import logging
import time
import uuid
import zipfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from emupost.digests import canonical_json, digest
from emupost.errors import is_disk_full
from emupost.files import FORMAT_VERSION, atomic, check_format, write_text
from emupost.study.base import redshift_label

SAVE_INTERVAL = 20  # seconds of work in one shard
DRAFT_INTERVAL = 1  # seconds of finished work that a killed job can lose
_OUTPUT = "output."

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """One call of the simulator. Each output has shape (z,) or (z, k). A failed run has a reason instead."""

    outputs: dict[str, np.ndarray] = field(default_factory=dict)
    reason: str = ""
    seconds: float = 0.0
    interrupted: bool = False
    """It was stopped from outside, and so says nothing about these parameter values."""


class Shelf:
    """The runs of one simulator at one set of redshifts. Points have their columns in the identity's order."""

    def __init__(self, store: Path, identity: dict[str, Any], redshifts: list[float], retry: int = 0) -> None:
        self._identity = identity
        self._retry = retry
        label = redshift_label(redshifts[0]) if len(redshifts) == 1 else "all"
        self.folder = store / f"{identity['kind']}-{digest(identity)}" / f"z{label}"

    def find(self, points: np.ndarray) -> list[Run | None]:
        keys = point_keys(points)
        return list(map(self._runs(set(keys)).get, keys))

    def everything(self) -> dict[bytes, Run]:
        return self._runs(None)

    def _runs(self, wanted: set[bytes] | None) -> dict[bytes, Run]:
        """A success wins over a failure, and the first stored over later ones."""
        found: dict[bytes, Run] = {}
        for path in sorted(self.folder.glob("*.npz")):
            for key, run in self._read(path, wanted):
                if key not in found or (found[key].reason and not run.reason):
                    found[key] = run
        return found

    def _read(self, path: Path, wanted: set[bytes] | None) -> list[tuple[bytes, Run]]:
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as shard:
                check_format(int(shard["format"]), path)
                rows = [
                    (row, key) for row, key in enumerate(point_keys(shard["theta"])) if wanted is None or key in wanted
                ]
                arrays = dict(shard) if rows else {}
        except FileNotFoundError:  # another job has just set it aside
            return []
        except (zipfile.BadZipFile, EOFError, KeyError):
            logger.warning("%s is damaged. It is set aside, and its runs will be made again.", path)
            with suppress(FileNotFoundError):
                path.rename(path.with_suffix(".damaged"))
            return []
        outputs = {name.removeprefix(_OUTPUT): array for name, array in arrays.items() if name.startswith(_OUTPUT)}
        if not rows or (not outputs and arrays["retry"] < self._retry):
            return []
        reasons, seconds = arrays["reason"].tolist(), arrays["seconds"].tolist()
        return [
            (key, Run({name: array[row] for name, array in outputs.items()}, reasons[row], seconds[row]))
            for row, key in rows
        ]

    def timings(self) -> list[float]:
        """The seconds that some of the successful runs took."""
        seconds = []
        for path in sorted(self.folder.glob("*.npz"))[:20]:
            with (
                suppress(FileNotFoundError, zipfile.BadZipFile),
                path.open("rb") as file,
                np.lib.npyio.NpzFile(file) as shard,
            ):
                seconds += shard["seconds"][shard["reason"] == ""].tolist()
        return seconds

    def new_shard(self) -> Path:
        return self.folder / f"{time.time_ns()}-{uuid.uuid4().hex[:12]}.npz"

    def save(self, runs: list[tuple[np.ndarray, Run]], draft: str = "") -> None:
        """Write one shard, or one draft of that name, for each layout of outputs; failures have none."""
        layouts = defaultdict(list)
        for point, run in runs:
            layouts[frozenset((name, array.shape) for name, array in run.outputs.items())].append((point, run))
        if runs and not (label := self.folder.parent / "simulator.json").exists():
            write_text(label, canonical_json(self._identity))
        for index, (layout, alike) in enumerate(layouts.items()):
            arrays: dict[str, Any] = {
                "format": FORMAT_VERSION,
                "retry": self._retry,
                "theta": [point for point, _ in alike],
                "reason": [run.reason for _, run in alike],
                "seconds": [run.seconds for _, run in alike],
            } | {_OUTPUT + name: [run.outputs[name] for _, run in alike] for name, _ in layout}
            path = self.folder / f"{draft}-{index}.draft" if draft else self.new_shard()
            with atomic(path) as scratch, scratch.open("wb") as file:
                np.savez(file, **arrays)

    def drafts(self, name: str) -> list[Path]:
        return list(self.folder.glob(f"{name}-*.draft"))


class Writer:
    """Collects runs, so that quick ones share a shard and slow ones are saved at once."""

    def __init__(self, shelf: Shelf, job: str) -> None:
        """Takes over the runs that an earlier attempt at this job had finished when it was killed.

        So too for a draft that is too old to have a living owner, since an edit of the study can rename the jobs.
        """
        self._shelf, self._draft = shelf, digest(job)
        for path in shelf.drafts("*"):
            with suppress(FileNotFoundError):
                if path.name.startswith(self._draft) or time.time() - path.stat().st_mtime > 2 * SAVE_INTERVAL:
                    path.rename(shelf.new_shard())
        self._drafted = 0
        self._pending: list[tuple[np.ndarray, Run]] = []
        self._saved_at = self._drafted_at = time.monotonic()

    def add(self, point: np.ndarray, run: Run) -> None:
        if not run.interrupted:
            self._pending.append((point, run))

    def save_if_due(self) -> None:
        if self._pending and time.monotonic() - self._saved_at >= SAVE_INTERVAL:
            self.save()
        elif len(self._pending) > self._drafted and time.monotonic() - self._drafted_at >= DRAFT_INTERVAL:
            # At a time limit, srun can follow SIGTERM with SIGKILL before anything more is written.
            with suppress(OSError):  # `save` deals with a full disk
                self._shelf.save(self._pending, self._draft)
            self._drafted, self._drafted_at = len(self._pending), time.monotonic()

    def save(self) -> None:
        # On a full disk, wait for space for as long as it would take to make these runs again.
        deadline = time.monotonic() + sum(run.seconds for _, run in self._pending)
        while True:
            try:
                self._shelf.save(self._pending)
                break
            except OSError as error:
                if not is_disk_full(error) or (left := deadline - time.monotonic()) <= 0:
                    raise
                logger.warning(
                    "The disk is full, and %d finished runs are waiting to be saved. Free some space.",
                    len(self._pending),
                )
                time.sleep(min(left, 60))
        for path in self._shelf.drafts(self._draft) if self._drafted else ():
            path.unlink(missing_ok=True)
        self._pending, self._drafted, self._saved_at = [], 0, time.monotonic()


def point_keys(points: np.ndarray) -> list[bytes]:
    return [point.tobytes() for point in points.astype("<f8") + 0.0]  # adding zero makes -0.0 into 0.0
