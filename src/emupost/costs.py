"""What a study would cost: the runs that it needs, those that the store has, and the time for the rest."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emupost.designs import design_points, read_design
from emupost.errors import EmupostError
from emupost.parameters import Space
from emupost.plan import STORE, Plan
from emupost.simulation import Source
from emupost.study.designs import Posterior


@dataclass(frozen=True)
class Cost:
    """A run is one point, at every redshift."""

    design: str
    runs: int
    stored: int
    core_hours: float | None
    """For the runs that are not stored. None if the store has no timings yet."""


def design_costs(plan: Plan, designs: Iterable[str], redrawn: Container[str]) -> list[Cost]:
    """The points of the `redrawn` designs are still to come from a posterior, and count as new."""
    source, space = Source(plan.simulator, plan.study.parameters, STORE, plan.key), Space(plan.study.parameters)
    resources = plan.simulator.resources
    timings = [source.shelf(group).timings() for group in source.groups()]
    known = [np.mean(each) for each in timings if each]
    hours = (
        np.array([np.mean(each or known or np.nan) for each in timings])
        * resources.threads
        * (resources.tasks or 1)
        / 3600
    )
    costs = []

    def points_of(name: str) -> np.ndarray | None:
        design, earlier = plan.designs[name], list(map(points_of, plan.extended_designs(name)))
        if isinstance(design, Posterior):
            path = Path("results", plan.study.name, "designs", f"{name}.csv")
            return None if name in redrawn or not path.exists() else read_design(path)
        unknown = any(each is None for each in earlier)
        return None if unknown else design_points(design, space, [each for each in earlier if each is not None])

    for name in designs:
        missing = np.ones((len(timings), plan.size(name)), bool)
        if (points := points_of(name)) is not None:
            missing = np.array([[run is None for run in source.find(points, group)] for group in source.groups()])
        total = float(hours @ missing.sum(axis=1))
        costs.append(
            Cost(name, missing.shape[1], int((~missing.any(axis=0)).sum()), None if np.isnan(total) else total)
        )
    return costs


def check_budget(plan: Plan, designs: Iterable[str], redrawn: Container[str], exact: list[str]) -> None:
    """`designs` are about to be simulated, and the `exact` analyses sampled."""
    if (limit := plan.study.max_new_runs) is None or not plan.study.simulator:
        return
    if exact:
        raise EmupostError(f"analyses.{exact[0]} simulates at every step. Remove it, or max_new_runs.")
    new = {cost.design: cost.runs - cost.stored for cost in design_costs(plan, sorted(designs), redrawn)}
    if sum(new.values()) > limit:
        parts = ", ".join(f"{count} for {design}" for design, count in new.items() if count)
        raise EmupostError(
            f"This would take {sum(new.values())} new runs ({parts}), and max_new_runs is {limit}. "
            "Draws from a chain that is sampled again count as new. Look for a changed setting, or raise the limit."
        )
