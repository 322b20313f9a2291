"""What each job asks of a scheduler. These are generous guesses, and a retry doubles them."""

import math
from dataclasses import dataclass

from emupost.planning.plan import Plan
from emupost.study.resources import megabytes, seconds

_MARGIN = 3  # for a slower machine than the one on which the simulators were timed


@dataclass(frozen=True)
class Needs:
    megabytes: float = 2000
    seconds: float = 1800

    def mem_mb(self, attempt: int) -> int:
        return math.ceil(self.megabytes * 2 ** (attempt - 1))

    def minutes(self, attempt: int) -> int:
        return math.ceil(self.seconds / 60 * 2 ** (attempt - 1))


def preparation(plan: Plan) -> Needs:
    memory, time = plan.simulator.preparation_cost(plan.study.parameters)
    return Needs(1000 + 1.5 * memory, 600 + _MARGIN * time)


def simulation(plan: Plan, runs: int) -> Needs:
    """For a job that makes so many runs, one after another."""
    stated, (memory, time) = plan.simulator.resources, plan.simulator.run_cost(plan.study.parameters)
    each = seconds(limit) if (limit := stated.runtime or plan.simulator.time_limit) else _MARGIN * time
    total = 600 + runs * each
    # Partitions have limits. A batch that is cut off goes on from where it was, so only one run has to fit.
    return Needs(
        megabytes(stated.memory) if stated.memory else 1000 + 1.5 * memory, min(total, max(12 * 3600, 600 + each))
    )


def batch(plan: Plan, design: str) -> Needs:
    return simulation(plan, math.ceil(plan.size(design) / plan.batch_count(design)))


def training(plan: Plan, designs: list[str], repeats: int = 1) -> Needs:
    runs = sum(map(plan.size, designs))
    return Needs(2000 + 0.2 * runs, 600 + _MARGIN * repeats * (10 + 0.04 * runs))


def emulator(plan: Plan, name: str) -> Needs:
    spec = plan.study.emulators[name]
    fits = (1 + getattr(spec.validation, "folds", 0)) * (26 if spec.tune else 1) * (1 + len(spec.k_segments))
    return training(plan, spec.training_designs, fits)


def placement(plan: Plan) -> dict[str, int | str]:
    """The nodes and MPI tasks of one run. With `mpi` set, the plugin leaves it to the command to call srun."""
    if not plan.study.simulator:
        return {}
    stated = plan.simulator.resources
    tasks = stated.tasks or stated.nodes or 1
    mpi: dict[str, int | str] = {"tasks": tasks, "mpi": "srun"} if tasks > 1 else {}
    return mpi | {"nodes": stated.nodes} if stated.nodes else mpi
