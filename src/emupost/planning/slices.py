"""The slice of the study that each job depends on, as key-sorted JSON. Its keys are the job's arguments.

Snakemake reruns a job when its slice changes, so a slice holds all that the job's result depends on and no more.
"""

from functools import cached_property
from pathlib import Path
from typing import Any

from emupost.digests import canonical_json, digest, digests_of_files_in, file_digest
from emupost.planning.plan import STORE, Plan
from emupost.study.designs import Posterior
from emupost.study.expansion import verification_design
from emupost.study.experiments import DesignPlot
from emupost.study.functions import function_digests
from emupost.study.observations import RunReference


class Slices:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.study = plan, plan.study
        self._unlabelled = [each.model_dump(exclude={"label", "allow_no_effect"}) for each in plan.study.parameters]

    def _withheld(self, emulator: str) -> list[RunReference]:
        runs = [mock.from_run for _, mock in sorted(self.plan.mocks.items()) if mock.from_run]
        return [run for run in runs if run.design in self.study.emulators[emulator].designs]

    @cached_property
    def _code(self) -> str:
        """Snakemake does not notice an edit to an imported module."""
        return digest([file_digest(path) for path in sorted(Path(__file__).parents[1].rglob("*.py"))])

    def _simulation(self, **slices: Any) -> str:
        simulator = self.plan.simulator.model_dump(exclude={"batch_size"})
        return canonical_json(
            {"simulator": simulator, "parameters": self._unlabelled, "store": STORE, "key": self.plan.key} | slices
        )

    def _downstream(self, **slices: Any) -> str:
        """Stages after gathering run again when emupost changes."""
        return canonical_json({"code": self._code} | slices)

    def design(self, name: str) -> str:
        return canonical_json(self._design(name))

    def _design(self, name: str) -> dict[str, Any]:
        design = self.plan.designs[name]
        return {"design": design, "parameters": self._unlabelled, "digests": digests_of_files_in(design)}

    def import_runs(self, name: str) -> str:
        common = None if self.study.simulator else self.plan.finished[min(self.plan.finished)].description
        return canonical_json(
            self._design(name) | {"name": name, "redshifts": list(self.plan.redshifts.values()), "common": common}
        )

    def prepare(self) -> str:
        return self._simulation()

    def effects(self) -> str:
        return self._simulation(checked=[each.name for each in self.study.parameters if not each.allow_no_effect])

    def engine(self, z: str) -> str:
        return self._simulation(z=self.plan.redshifts[z])

    def simulate(self, design: str, group: str, batch: str) -> str:
        return self._simulation(redshifts=self.plan.groups[group], batch=(int(batch), self.plan.batch_count(design)))

    def gather(self, design: str) -> str:
        if design.endswith(verification_design("")):  # its verdict will say that runs failed
            return self._simulation(title=design, max_failed_share=1)
        if design in self.study.designs:
            return self._simulation(title=f"designs.{design}", max_failed_share=self.plan.simulator.max_failed_share)
        return self._simulation(title="a mock's truth or a sweep", max_failed_share=0)

    def train(self, name: str, z: str) -> str:
        emulator, seed = self.study.emulators[name], self.study.seed
        return self._downstream(
            name=name,
            emulator=emulator,
            parameters=self._unlabelled,
            seed=seed,
            z=self.plan.redshifts[z],
            ball=self.study.keeps_to_ball(name),
            withheld=self._withheld(name),
        )

    def validate(self, name: str) -> str:
        return self._downstream(
            name=name, emulator=self.study.emulators[name], seed=self.study.seed, withheld=self._withheld(name)
        )

    def retrain(self, name: str, variant: str) -> str:
        experiment = self.study.experiments[name]
        assert not isinstance(experiment, DesignPlot)
        options, common = experiment.variants()[int(variant)], experiment.model_dump(include={"z", "repeats"})
        return self._downstream(name=name, options=options, parameters=self._unlabelled, seed=self.study.seed, **common)

    def drawing(self, **more: Any) -> str:
        return self._downstream(parameters=self.study.parameters, dpi=self.study.figures.dpi, **more)

    def nothing(self) -> str:
        return self._downstream()

    def _unlabelled_observation(self, name: str) -> dict[str, Any]:
        return self.study.observations[name].model_dump(exclude={"nuisance": {"__all__": {"label"}}})

    def observe(self, name: str) -> str:
        observation = self.study.observations[name]
        digests = [digests_of_files_in(observation), observation.model and function_digests(observation.model)]
        redshifts = list(self.plan.redshifts.values())
        return self._downstream(
            name=name,
            spec=self._unlabelled_observation(name),
            seed=self.study.seed,
            redshifts=redshifts,
            digests=digests,
        )

    def _posterior(self, name: str) -> dict[str, Any]:
        analysis = self.study.analyses[name]
        specs = {each: self._unlabelled_observation(each) for each in analysis.observation}
        functions = [*analysis.derived, *(each["model"] or "" for each in specs.values())]
        digests = [function_digests(entry) for entry in functions if ":" in entry]
        digests += [digests_of_files_in(self.study.observations[each].depends_on) for each in analysis.observation]
        return {"name": name, "analysis": analysis, "specs": specs, "digests": digests}

    def sample(self, name: str) -> str:
        if self.study.analyses[name].is_exact:
            return self._simulation(code=self._code, seed=self.study.seed, **self._posterior(name))
        return self._downstream(seed=self.study.seed, **self._posterior(name))

    def with_draws(self, design: str) -> str:
        drawn = self.plan.designs[design]
        assert isinstance(drawn, Posterior)
        return self._downstream(design=drawn, **self._posterior(drawn.analysis))

    def coverage(self, name: str) -> str:
        return self._downstream(seed=self.study.seed, dpi=self.study.figures.dpi, **self._posterior(name))

    def labels(self, **more: Any) -> str:
        return self._downstream(parameters=[each.model_dump() for each in self.study.all_parameters()], **more)

    def forecast(self) -> str:
        surveys = {name: mock.noise for name in self.plan.forecasts() if (mock := self.study.mock_of(name))}
        return self.labels(surveys=surveys, dpi=self.study.figures.dpi)

    def figure(self) -> str:
        return self._downstream(dpi=self.study.figures.dpi)

    def page(self) -> str:
        study = self.plan.as_written
        uses = {each.sampler for each in study.analyses.values()} | {study.simulator.kind if study.simulator else ""}
        uses |= {"telescope" for mock in self.plan.mocks.values() if mock.noise.is_telescope}
        resolved = study.model_dump(mode="json", by_alias=True, exclude_none=True)
        return self.labels(study=resolved, uses=sorted(uses), limits=study.figures.limits)
