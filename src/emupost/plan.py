"""From a study to its jobs: how they fan out, and the slice of the study that each depends on.

Snakemake reruns a job when its slice changes, so a slice holds all that the job's result depends on and no more.
"""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

from emupost.digests import canonical_json, digest, digests_of_files_in, file_digest, seed_from
from emupost.errors import EmupostError
from emupost.study.base import redshift_label
from emupost.study.designs import Design, LatinHypercube, Points, Posterior, TableDesign, count_points
from emupost.study.emulators import FEWEST_VALIDATION_RUNS
from emupost.study.expansion import expand, is_added, verification_design
from emupost.study.experiments import DesignPlot, Sweep
from emupost.study.functions import source_digests
from emupost.study.observations import Mock, RunReference
from emupost.study.simulators import SimulatorSpec
from emupost.study.study import Study
from emupost.surveying import survey_table

STORE = Path("results/store")
# Designs that the workflow adds. Users' names cannot start with an underscore.
ENDS = "_ends"
ENGINE_POINTS = "_engine"


class Plan:
    def __init__(self, study: Study, cache: Path = Path(".snakemake/emupost")) -> None:
        self.as_written = study
        self.analyses = list(study.analyses)
        """Those that are reported. `study` also holds the steps on the way to them."""
        self.study = study = expand(study)
        used = {study.analyses[name].emulator for name in self.analyses}
        self.emulators = sorted(name for name in study.emulators if name in used or not is_added(name))
        self.verified = [name for name in sorted(self.analyses) if verification_design(name) in study.designs]
        self.datasets = sorted(study.designs.keys() - set(map(verification_design, self.analyses)))
        self._unlabelled = [each.model_dump(exclude={"label", "allow_no_effect"}) for each in study.parameters]
        self._mocks = {name: each for name, each in study.observations.items() if isinstance(each, Mock)}
        self._tables = {
            name: survey_table(design, study.parameters, cache)
            for name, design in study.designs.items()
            if isinstance(design, TableDesign)
        }
        self.finished = {name: survey for name, survey in self._tables.items() if survey.description}
        if not study.simulator and (waiting := sorted(study.designs.keys() - self.finished.keys())):
            raise EmupostError(
                f"designs.{waiting[0]} is to be simulated, but the study has no simulator. Add one. A table of "
                "finished runs needs the columns z, k and power, or a pattern for them under `columns`."
            )
        redshifts = (study.simulator or self.finished[min(self.finished)]).redshifts
        self.redshifts = {redshift_label(z): z for z in redshifts}
        self._check_references()

    def _check_references(self) -> None:
        """Those that need the tables to have been read."""
        for name, analysis in self.study.analyses.items():
            for z in set(analysis.redshifts or ()) - set(self.redshifts.values()):
                raise EmupostError(
                    f"analyses.{name}.redshifts: z = {z:g} is not simulated. Choose from {', '.join(self.redshifts)}."
                )
        for name, emulator in self.as_written.emulators.items():
            if isinstance(emulator.validation, str) and self.size(emulator.validation) < FEWEST_VALIDATION_RUNS:
                raise EmupostError(
                    f"emulators.{name}.validate needs a design of {FEWEST_VALIDATION_RUNS} points at the very least."
                )
        for name, experiment in self.study.experiments.items():
            if not isinstance(experiment, DesignPlot) and experiment.z not in self.redshifts.values():
                raise EmupostError(f"experiments.{name}: z is not simulated. Choose from {', '.join(self.redshifts)}.")
        for name, mock in self._mocks.items():
            if mock.from_run and mock.from_run.row >= (size := self.size(mock.from_run.design)):
                raise EmupostError(f"observations.{name}.from_run: the rows of that design run from 0 to {size - 1}.")

    @property
    def simulator(self) -> SimulatorSpec:
        assert self.study.simulator, "only the jobs that simulate ask for it"
        return self.study.simulator

    @cached_property
    def key(self) -> str:
        return digest(self.simulator.identity(self.study.parameters))

    @cached_property
    def _groups(self) -> dict[str, list[float]]:
        groups = self.simulator.redshift_groups(self.study.parameters)
        return {redshift_label(group[0]) if len(group) == 1 else "all": group for group in groups}

    def size(self, design: str) -> int:
        return count_points(self.designs[design], len(self.study.parameters)) or self._tables[design].size

    def _withheld(self, emulator: str) -> list[RunReference]:
        runs = [mock.from_run for _, mock in sorted(self._mocks.items()) if mock.from_run]
        return [run for run in runs if run.design in self.study.emulators[emulator].designs]

    @cached_property
    def designs(self) -> dict[str, Design]:
        """The study's designs with their seeds, and those that the workflow adds."""
        designs = {
            name: design.model_copy(update={"seed": seed_from(name)}) if getattr(design, "seed", 0) is None else design
            for name, design in self.study.designs.items()
        }
        for name, mock in self._mocks.items():
            if mock.truth:
                designs[self.truth_designs(name)[0]] = Points(kind="points", points=[self._simulated_truth(mock)])
        for name, experiment in self.study.experiments.items():
            if isinstance(experiment, Sweep):
                designs[self.test_design(name)] = Points(kind="points", points=experiment.points())
        if designs.keys() == self.finished.keys():
            return designs
        centre = {each.name: each.at(0.5) for each in self.study.parameters}
        if ends := [
            centre | {each.name: end}
            for each in self.study.parameters
            if not each.allow_no_effect
            for end in each.range
        ]:
            designs[ENDS] = Points(kind="points", points=ends)
        if self.simulator.needs_engine_check(self.study.parameters):
            designs[ENGINE_POINTS] = LatinHypercube(kind="lhs", size=4, seed=0)
        return designs

    def _simulated_truth(self, mock: Mock) -> dict[str, float]:
        return {each.name: (mock.truth or {})[each.name] for each in self.study.parameters}

    def truth_designs(self, observation: str) -> list[str]:
        """The design of a mock's run, named by its values so that mocks with one truth share it. None for real data."""
        if (mock := self._mocks.get(observation)) is None:
            return []
        return [mock.from_run.design if mock.from_run else f"_truth_{digest(self._simulated_truth(mock))[:10]}"]

    def test_design(self, experiment: str) -> str:
        return getattr(self.study.experiments[experiment], "test", f"_sweep_{experiment}")

    def extended_designs(self, name: str) -> list[str]:
        design = self.designs[name]
        if isinstance(design, LatinHypercube) and design.extends:
            return [*self.extended_designs(design.extends), design.extends]
        return []

    def batch_count(self, design: str) -> int:
        simulator, size = self.simulator, self.size(design)
        return math.ceil(size / (simulator.batch_size or simulator.default_batch_size(size, self.study.parameters)))

    def batches(self, design: str) -> list[tuple[str, int]]:
        """(redshifts, batch) for each simulation job."""
        return [(group, batch) for group in self._groups for batch in range(self.batch_count(design))]

    def overlaid(self) -> list[str]:
        return self.study.figures.overlay or sorted(self.analyses)

    @cached_property
    def _code(self) -> str:
        """Snakemake does not notice an edit to an imported module."""
        return digest([file_digest(path) for path in sorted(Path(__file__).parent.rglob("*.py"))])

    def _simulation(self, **slices: Any) -> str:
        simulator = self.simulator.model_dump(exclude={"batch_size"})
        return canonical_json(
            {"simulator": simulator, "parameters": self._unlabelled, "store": STORE, "key": self.key} | slices
        )

    def _downstream(self, **slices: Any) -> str:
        """Stages after gathering run again when emupost changes."""
        return canonical_json({"code": self._code} | slices)

    def design(self, name: str) -> str:
        return canonical_json(self._design(name))

    def _design(self, name: str) -> dict[str, Any]:
        design = self.designs[name]
        return {"design": design, "parameters": self._unlabelled, "digests": digests_of_files_in(design)}

    def import_runs(self, name: str) -> str:
        common = None if self.study.simulator else self.finished[min(self.finished)].description
        return canonical_json(
            self._design(name) | {"name": name, "redshifts": list(self.redshifts.values()), "common": common}
        )

    def prepare(self) -> str:
        return self._simulation()

    def effects(self) -> str:
        return self._simulation(checked=[each.name for each in self.study.parameters if not each.allow_no_effect])

    def engine(self, z: str) -> str:
        return self._simulation(z=self.redshifts[z])

    def simulate(self, design: str, group: str, batch: str) -> str:
        return self._simulation(redshifts=self._groups[group], batch=(int(batch), self.batch_count(design)))

    def gather(self, design: str) -> str:
        if design.endswith(verification_design("")):  # its verdict will say that runs failed
            return self._simulation(title=design, max_failed_share=1)
        if design in self.study.designs:
            return self._simulation(title=f"designs.{design}", max_failed_share=self.simulator.max_failed_share)
        return self._simulation(title="a mock's truth or a sweep", max_failed_share=0)

    def train(self, name: str, z: str) -> str:
        emulator, seed = self.study.emulators[name], self.study.seed
        return self._downstream(
            name=name,
            emulator=emulator,
            parameters=self._unlabelled,
            seed=seed,
            z=self.redshifts[z],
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
        digests = [digests_of_files_in(observation), observation.model and source_digests(observation.model)]
        redshifts = list(self.redshifts.values())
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
        digests = [source_digests(entry) for entry in functions if ":" in entry]
        return {"name": name, "analysis": analysis, "specs": specs, "digests": digests}

    def sample(self, name: str) -> str:
        if self.study.analyses[name].is_exact:
            return self._simulation(code=self._code, seed=self.study.seed, **self._posterior(name))
        return self._downstream(seed=self.study.seed, **self._posterior(name))

    def posterior_designs(self, *, reading_chains: bool) -> list[str]:
        return [
            name
            for name, each in self.designs.items()
            if isinstance(each, Posterior) and each.reads_chain == reading_chains
        ]

    def with_draws(self, design: str) -> str:
        drawn = self.designs[design]
        assert isinstance(drawn, Posterior)
        return self._downstream(design=drawn, **self._posterior(drawn.analysis))

    def coverable(self) -> list[str]:
        """The analyses whose validation runs are draws from their prior, and whose errors are fixed."""

        def is_plain(name: str) -> bool:
            analysis = self.study.analyses[name]
            data = [self.study.observations[each] for each in analysis.observation]
            special = (
                analysis.is_exact
                or analysis.priors
                or analysis.fixed
                or is_added(analysis.emulator)
                or self.study.error_is_local(name)
            )
            return not special and all(
                each.likelihood == "gaussian" and not (each.model or each.model_error) for each in data
            )

        return list(filter(is_plain, self.analyses))

    def coverage(self, name: str) -> str:
        return self._downstream(seed=self.study.seed, dpi=self.study.figures.dpi, **self._posterior(name))

    def labels(self, **more: Any) -> str:
        return self._downstream(parameters=[each.model_dump() for each in self.study.all_parameters()], **more)

    def forecasts(self) -> list[str]:
        """The analyses whose survey designs are compared."""
        on_mocks = [name for name in sorted(self.analyses) if self.study.mock_of(name)]
        differ = len({self.study.analyses[name].observation[0] for name in on_mocks}) > 1
        return self.study.figures.forecast or (on_mocks if differ else [])

    def forecast(self) -> str:
        surveys = {name: mock.noise for name in self.forecasts() if (mock := self.study.mock_of(name))}
        return self.labels(surveys=surveys, dpi=self.study.figures.dpi)

    def figure(self) -> str:
        return self._downstream(dpi=self.study.figures.dpi)

    def leftovers(self, results: Path) -> list[Path]:
        """Results of entries that the study no longer has, which no rule keeps up to date."""
        chains = [path for path in results.glob("chains/*.txt") if path.stem not in self.study.analyses]
        emulators = [path for path in results.glob("emulators/*") if path.name not in self.study.emulators]
        return sorted([*chains, *emulators, *([] if self.analyses else results.glob("summary.*"))])

    def page(self) -> str:
        study = self.as_written
        uses = {each.sampler for each in study.analyses.values()} | {study.simulator.kind if study.simulator else ""}
        uses |= {"telescope" for mock in self._mocks.values() if mock.noise.is_telescope}
        resolved = study.model_dump(mode="json", by_alias=True, exclude_none=True)
        return self.labels(study=resolved, uses=sorted(uses), limits=study.figures.limits)
