"""From a study to its jobs: how they fan out, and the slice of the study that each depends on.

Snakemake reruns a job when its slice changes, so a slice holds all that the job's result depends on and no more.
"""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

from emupost.digests import canonical_json, digest, file_digest, seed_from
from emupost.study.base import redshift_label
from emupost.study.designs import Design, LatinHypercube, Points, count_points
from emupost.study.study import Study

STORE = Path("results/store")
# Designs that the workflow adds. Users' names cannot start with an underscore.
ENDS = "_ends"
ENGINE_POINTS = "_engine"


class Plan:
    def __init__(self, study: Study) -> None:
        self.study = study
        self._unlabelled = [each.model_dump(exclude={"label", "allow_no_effect"}) for each in study.parameters]
        self.key = digest(study.simulator.identity(study.parameters))
        self.redshifts = {redshift_label(z): z for z in study.simulator.redshifts}
        self._groups = {
            redshift_label(group[0]) if len(group) == 1 else "all": group for group in study.simulator.redshift_groups()
        }

    @cached_property
    def designs(self) -> dict[str, Design]:
        """The study's designs with their seeds, and those that the workflow adds."""
        designs = {
            name: design.model_copy(update={"seed": seed_from(name)}) if getattr(design, "seed", 0) is None else design
            for name, design in self.study.designs.items()
        }
        for name, mock in self.study.observations.items():
            designs[self.truth_design(name)] = Points(kind="points", points=[mock.truth])
        centre = {each.name: each.at(0.5) for each in self.study.parameters}
        if ends := [
            centre | {each.name: end}
            for each in self.study.parameters
            if not each.allow_no_effect
            for end in each.range
        ]:
            designs[ENDS] = Points(kind="points", points=ends)
        if self.study.simulator.needs_engine_check(self.study.parameters):
            designs[ENGINE_POINTS] = LatinHypercube(kind="lhs", size=4, seed=0)
        return designs

    def truth_design(self, observation: str) -> str:
        """Named by its values, so that mocks with one truth share a run."""
        return f"_truth_{digest(self.study.observations[observation].truth)[:10]}"

    def extended_designs(self, name: str) -> list[str]:
        design = self.designs[name]
        if isinstance(design, LatinHypercube) and design.extends:
            return [*self.extended_designs(design.extends), design.extends]
        return []

    def _batch_count(self, design: str) -> int:
        simulator, size = self.study.simulator, count_points(self.designs[design], len(self.study.parameters))
        return math.ceil(size / (simulator.batch_size or simulator.default_batch_size(size, self.study.parameters)))

    def batches(self, design: str) -> list[tuple[str, int]]:
        """(redshifts, batch) for each simulation job."""
        return [(group, batch) for group in self._groups for batch in range(self._batch_count(design))]

    def overlaid(self) -> list[str]:
        return self.study.figures.overlay or sorted(self.study.analyses)

    @cached_property
    def _code(self) -> str:
        """Snakemake does not notice an edit to an imported module."""
        return digest([file_digest(path) for path in sorted(Path(__file__).parent.rglob("*.py"))])

    def _simulation(self, **slices: Any) -> str:
        simulator = self.study.simulator.model_dump(exclude={"batch_size", "max_failed_share"})
        return canonical_json(
            {"simulator": simulator, "parameters": self._unlabelled, "store": STORE, "key": self.key} | slices
        )

    def _downstream(self, **slices: Any) -> str:
        """Stages after gathering run again when emupost changes."""
        return canonical_json({"code": self._code} | slices)

    def design(self, name: str) -> str:
        return canonical_json({"design": self.designs[name], "parameters": self._unlabelled})

    def prepare(self) -> str:
        return self._simulation()

    def effects(self) -> str:
        return self._simulation(checked=[each.name for each in self.study.parameters if not each.allow_no_effect])

    def engine(self, z: str) -> str:
        return self._simulation(z=self.redshifts[z])

    def simulate(self, design: str, group: str, batch: str) -> str:
        return self._simulation(redshifts=self._groups[group], batch=(int(batch), self._batch_count(design)))

    def gather(self, design: str) -> str:
        if design in self.study.designs:
            return self._simulation(title=f"designs.{design}", max_failed_share=self.study.simulator.max_failed_share)
        return self._simulation(title="a mock's truth", max_failed_share=0)

    def train(self, name: str, z: str) -> str:
        emulator, seed = self.study.emulators[name], self.study.seed
        return self._downstream(
            name=name, emulator=emulator, parameters=self._unlabelled, seed=seed, z=self.redshifts[z]
        )

    def validate(self, name: str) -> str:
        return self._downstream(name=name, emulator=self.study.emulators[name], seed=self.study.seed)

    def accuracy(self) -> str:
        return self._downstream()

    def observe(self, name: str) -> str:
        return self._downstream(name=name, mock=self.study.observations[name], seed=self.study.seed)

    def sample(self, name: str) -> str:
        return self._downstream(name=name, analysis=self.study.analyses[name], seed=self.study.seed)

    def labels(self) -> str:
        return self._downstream(parameters=self.study.parameters)

    def corner(self, analyses: list[str]) -> str:
        """A true value is marked where all the analyses agree on it."""
        truths = [self.study.observations[self.study.analyses[name].observation].truth for name in analyses]
        truth = {name: value for name, value in truths[0].items() if all(each.get(name) == value for each in truths)}
        return self._downstream(parameters=self.study.parameters, truth=truth, dpi=self.study.figures.dpi)

    def figure(self) -> str:
        return self._downstream(dpi=self.study.figures.dpi)
