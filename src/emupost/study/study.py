"""A whole study, and the checks that span its sections."""

import re
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Self

from pydantic import Field, model_validator

from emupost.errors import suggest
from emupost.study.analyses import Analysis, Figures, model_parameters
from emupost.study.base import MAX_BINS, Name, Section, Seed
from emupost.study.designs import MAX_POINTS, Design, LatinHypercube, Points, Posterior, count_points
from emupost.study.emulators import EmulatorSpec
from emupost.study.experiments import DesignPlot, Experiment, Sweep
from emupost.study.observations import Mock, Observation
from emupost.study.parameters import Nuisance, Parameter
from emupost.study.priors import PriorSpec
from emupost.study.simulators import SimulatorSpec

Node = tuple[str, str]  # (section, name)


class Study(Section):
    """One YAML file is one study."""

    name: Name
    """Results go to `results/<name>/`."""
    seed: Seed = 1
    """Seeds training, noise and chains; never a simulation or a design."""
    simulator: SimulatorSpec | None = None
    """What to run. A study whose designs are all finished runs needs none."""
    max_new_runs: Annotated[int, Field(strict=True, ge=0)] | None = None
    """Refuse, before anything starts, to simulate more points than this."""
    parameters: Annotated[list[Parameter], Field(min_length=1, max_length=100)]
    """The free parameters."""
    designs: dict[Name, Design] = Field(default_factory=dict)
    """Named sets of points to simulate."""
    emulators: dict[Name, EmulatorSpec] = Field(default_factory=dict)
    """Named emulators."""
    observations: dict[Name, Observation] = Field(default_factory=dict)
    """Named data."""
    analyses: dict[Name, Analysis] = Field(default_factory=dict)
    """Named posteriors."""
    experiments: dict[Name, Experiment] = Field(default_factory=dict)
    """Named studies of the emulators' accuracy."""
    figures: Figures = Field(default_factory=Figures)
    """Options for the figures."""

    @model_validator(mode="after")
    def _check_across_sections(self) -> Self:
        problems = [
            *self._name_problems(),
            *self._graph_problems(),
            *self._design_problems(),
            *self._observation_problems(),
            *self._analysis_problems(),
        ]
        if problems:
            raise ValueError("\n".join(problems))
        return self

    def all_parameters(self) -> list[Nuisance]:
        return model_parameters(self.parameters, self.observations.values())

    def dependencies(self) -> dict[Node, list[Node]]:
        """The study as a graph: what each named entry needs."""
        graph: dict[Node, list[Node]] = {
            ("observations", name): [("designs", mock.from_run.design)]
            if isinstance(mock, Mock) and mock.from_run
            else []
            for name, mock in self.observations.items()
        }
        for name, design in self.designs.items():
            needs = graph["designs", name] = []
            if isinstance(design, LatinHypercube) and design.extends:
                needs.append(("designs", design.extends))
            if isinstance(design, Posterior):
                needs.append(("analyses", design.analysis))
        for name, emulator in self.emulators.items():
            graph["emulators", name] = [("designs", design) for design in emulator.designs]
        for name, analysis in self.analyses.items():
            graph["analyses", name] = [("observations", each) for each in analysis.observation]
            if not analysis.is_exact:
                graph["analyses", name].append(("emulators", analysis.emulator))
        for name, each in self.experiments.items():
            used = (
                each.designs
                if isinstance(each, DesignPlot)
                else each.train + ([] if isinstance(each, Sweep) else [each.test])
            )
            graph["experiments", name] = [("designs", design) for design in used]
        for key in ("overlay", "forecast"):
            graph["figures", key] = [("analyses", name) for name in getattr(self.figures, key) or ()]
        return graph

    def _graph_problems(self) -> Iterator[str]:
        graph = self.dependencies()
        for node, needs in graph.items():
            for section, name in needs:
                if (section, name) not in graph:
                    hint = suggest(name, getattr(self, section))
                    yield f"{'.'.join(node)}: there is no '{name}' under {section}. {hint}"
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            path = " needs ".join(".".join(node) for node in reversed(error.args[1]))
            yield f"the study has a cycle: {path}. Point one of these at an earlier entry."

    def _name_problems(self) -> Iterator[str]:
        if self.name.lower() == "store":
            yield "name: results/store/ holds the simulator's runs. Choose another name."
        if "none" in self.emulators:
            yield "emulators: 'none' stands for the simulator itself. Choose another name."
        for key in ("name", "input"):
            values = [getattr(parameter, key) for parameter in self.parameters]
            for repeated in sorted({value for value in values if values.count(value) > 1}):
                yield f"parameters: two have the {key} '{repeated}'"
        for parameter in self.parameters:
            if self.simulator and parameter.input in self.simulator.settings:
                yield f"simulator.settings: {parameter.input} is a free parameter too. Remove one of them."
        for section in ("designs", "emulators", "observations", "analyses", "experiments"):
            names = getattr(self, section)
            if len({name.lower() for name in names}) < len(names):
                yield f"{section}: two names differ only in case, and some file systems would mix them up"
        for name in self.analyses:
            if (numbered := re.fullmatch(r"(.+)_\d+", name)) and numbered[1] in self.analyses:
                yield f"analyses.{name}: getdist would read its chain as part of '{numbered[1]}'. Rename it."

    def _design_problems(self) -> Iterator[str]:
        if not self.designs and not (self.simulator and self.observations):
            yield "designs: give at least one"
        if (
            self.simulator
            and (bins := len(self.simulator.redshifts) * len(getattr(self.simulator, "k", ()))) > MAX_BINS
        ):
            yield f"simulator: {bins:,} bins over all redshifts is more than the limit of {MAX_BINS:,}"
        for name, design in self.designs.items():
            if (size := count_points(design, len(self.parameters)) or 0) > MAX_POINTS:
                yield f"designs.{name}: {size:,} points is more than the limit of {MAX_POINTS:,}"
            if (
                isinstance(design, Posterior)
                and not design.reads_chain
                and (source := self.analyses.get(design.analysis))
                and source.is_exact
            ):
                yield f"designs.{name}: temperature and spread need an analysis with an emulator"
            for point in design.points if isinstance(design, Points) else ():
                yield from self._point_problems(f"designs.{name}.points", point, self.parameters)

        for name, experiment in self.experiments.items():
            for point in experiment.points() if isinstance(experiment, Sweep) else ():
                yield from self._point_problems(f"experiments.{name}", point, self.parameters)
            if isinstance(experiment, Sweep) and not self.simulator:
                yield f"experiments.{name} compares with true runs, so it needs a simulator"

    def _observation_problems(self) -> Iterator[str]:
        known = {each.name: each for each in self.all_parameters()}
        for name, observation in self.observations.items():
            for each in observation.nuisance:
                if each.name in ["z", *(other.name for other in self.parameters)] or each != known[each.name]:
                    yield f"observations.{name}.nuisance: '{each.name}' is already defined otherwise. Rename it."
            if not isinstance(observation, Mock):
                continue
            if observation.truth is not None:
                needed = model_parameters(self.parameters, [observation])
                yield from self._point_problems(f"observations.{name}.truth", observation.truth, needed)
                if not self.simulator:
                    yield f"observations.{name}.truth needs a simulator. Add one, or use from_run."
            elif observation.nuisance:
                yield f"observations.{name}: a run has no values for nuisance parameters. Use truth, not from_run."

    def _analysis_problems(self) -> Iterator[str]:
        for name, analysis in self.analyses.items():
            fitted = [self.observations[each] for each in analysis.observation if each in self.observations]
            parameters = {each.name: each for each in model_parameters(self.parameters, fitted)}
            held = [parameters[each] for each in parameters if each in analysis.fixed]
            for key in sorted({*analysis.priors, *analysis.fixed} - parameters.keys()):
                yield f"analyses.{name}: '{key}' is not one of its parameters. {suggest(key, parameters)}"
            yield from self._point_problems(
                f"analyses.{name}.fixed", {each.name: analysis.fixed[each.name] for each in held}, held
            )
            for key in sorted(analysis.priors.keys() & parameters.keys()):
                if problem := _prior_problem(analysis.priors[key], parameters[key], key in analysis.fixed):
                    yield f"analyses.{name}.priors.{key}: {problem}"
            for key in sorted({entry.rpartition(":")[2] for entry in analysis.derived} & parameters.keys()):
                yield f"analyses.{name}.derived: '{key}' is a parameter's name too. Rename one."
            if not (sampled := len(parameters) - len(held)):
                yield f"analyses.{name}.fixed: leave at least one parameter to sample"
            if analysis.walkers and analysis.walkers < 4 * sampled:
                yield f"analyses.{name}.walkers: use at least {4 * sampled}, four per parameter"
            if not self.simulator and (analysis.is_exact or analysis.refine or analysis.verify):
                yield f"analyses.{name}: verify, refine and emulator: none all need a simulator"
            if analysis.emulator in self.emulators and self.keeps_to_ball(analysis.emulator):
                for point in [analysis.fixed, *(each.truth or {} for each in fitted if isinstance(each, Mock))]:
                    if (
                        sum(
                            (2 * each.share(point[each.name]) - 1) ** 2
                            for each in self.parameters
                            if each.name in point
                        )
                        > 1
                    ):
                        yield f"analyses.{name}: {point} is outside the ball that its emulator is trained in"
            if analysis.sampler == "nested" and self.error_is_local(name):
                yield f"analyses.{name}: an error validated on a posterior depends on the data, so it gives no evidence"
        for name in self.figures.forecast or ():
            if name in self.analyses and not self.mock_of(name):
                yield f"figures.forecast: '{name}' must fit one mock spectrum and nothing else"

    def keeps_to_ball(self, emulator: str) -> bool:
        """Whether an emulator's runs over the prior all lie in the ball inside the ranges."""
        designs = map(self.designs.get, self.emulators[emulator].training_designs)
        in_ball = [getattr(design, "ball", False) for design in designs if not isinstance(design, Posterior)]
        return bool(in_ball) and all(in_ball)

    def error_is_local(self, name: str) -> bool:
        """Whether an analysis's emulator is validated on runs from a posterior."""
        analysis = self.analyses[name]
        emulator = self.emulators.get(analysis.emulator)
        design = self.designs.get(emulator.validation) if emulator and isinstance(emulator.validation, str) else None
        return isinstance(design, Posterior) or bool(analysis.refine and analysis.refine.validation)

    def mock_of(self, analysis: str) -> Mock | None:
        """The mock spectrum that an analysis fits, if that is all it fits."""
        first, *others = map(self.observations.get, self.analyses[analysis].observation)
        return first if isinstance(first, Mock) and first.output == "power" and not others else None

    @staticmethod
    def _point_problems(where: str, point: Mapping[str, float], parameters: Sequence[Nuisance]) -> Iterator[str]:
        ranges = {parameter.name: parameter.range for parameter in parameters}
        for name in sorted(point.keys() - ranges.keys()):
            yield f"{where}: '{name}' is not a parameter. {suggest(name, ranges)}"
        for name, (low, high) in ranges.items():
            if name not in point:
                yield f"{where}: give a value for '{name}'"
            elif not low <= point[name] <= high:
                yield f"{where}: {name} = {point[name]:g} is outside its range [{low:g}, {high:g}]"


def _prior_problem(prior: PriorSpec, parameter: Nuisance, fixed: bool) -> str | None:
    low, high = prior.range or parameter.range
    if fixed:
        return "this parameter is fixed too. Remove one."
    if low < parameter.range[0] or high > parameter.range[1]:
        return f"its range must lie inside the parameter's, {list(parameter.range)}: an emulator cannot extrapolate"
    if prior.kind == "log_uniform" and low <= 0:
        return "a log-uniform prior needs a range above zero"
    if prior.kind == "gaussian" and not low <= prior.mean <= high:
        return f"its mean is outside the range [{low:g}, {high:g}]"
    return None
