"""A whole study, and the checks that span its sections."""

import re
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Self

from pydantic import Field, model_validator

from emupost.errors import suggest
from emupost.study.analyses import Analysis, Figures
from emupost.study.base import Name, Section, Seed
from emupost.study.designs import MAX_POINTS, Design, LatinHypercube, Points, Posterior, count_points
from emupost.study.emulators import EmulatorSpec
from emupost.study.observations import Mock
from emupost.study.parameters import Parameter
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
    parameters: Annotated[list[Parameter], Field(min_length=1, max_length=100)]
    """The free parameters."""
    designs: Annotated[dict[Name, Design], Field(min_length=1)]
    """Named sets of points to simulate."""
    emulators: dict[Name, EmulatorSpec] = Field(default_factory=dict)
    """Named emulators."""
    observations: dict[Name, Mock] = Field(default_factory=dict)
    """Named data."""
    analyses: dict[Name, Analysis] = Field(default_factory=dict)
    """Named posteriors."""
    figures: Figures = Field(default_factory=Figures)
    """Options for the figures."""

    @model_validator(mode="after")
    def _check_across_sections(self) -> Self:
        problems = [*self._name_problems(), *self._graph_problems(), *self._design_problems(), *self._data_problems()]
        if problems:
            raise ValueError("\n".join(problems))
        return self

    def dependencies(self) -> dict[Node, list[Node]]:
        """The study as a graph: what each named entry needs."""
        graph: dict[Node, list[Node]] = {
            ("observations", name): [("designs", mock.from_run.design)] if mock.from_run else []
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
            graph["analyses", name] = [("emulators", analysis.emulator), ("observations", analysis.observation)]
        graph["figures", "overlay"] = [("analyses", name) for name in self.figures.overlay or ()]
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
        for key in ("name", "input"):
            values = [getattr(parameter, key) for parameter in self.parameters]
            for repeated in sorted({value for value in values if values.count(value) > 1}):
                yield f"parameters: two have the {key} '{repeated}'"
        for parameter in self.parameters:
            if self.simulator and parameter.input in self.simulator.settings:
                yield f"simulator.settings: {parameter.input} is a free parameter too. Remove one of them."
        for section in ("designs", "emulators", "observations", "analyses"):
            names = getattr(self, section)
            if len({name.lower() for name in names}) < len(names):
                yield f"{section}: two names differ only in case, and some file systems would mix them up"
        for name in self.analyses:
            if (numbered := re.fullmatch(r"(.+)_\d+", name)) and numbered[1] in self.analyses:
                yield f"analyses.{name}: getdist would read its chain as part of '{numbered[1]}'. Rename it."

    def _design_problems(self) -> Iterator[str]:
        for name, design in self.designs.items():
            if (size := count_points(design, len(self.parameters)) or 0) > MAX_POINTS:
                yield f"designs.{name}: {size:,} points is more than the limit of {MAX_POINTS:,}"
            for point in design.points if isinstance(design, Points) else ():
                yield from self._point_problems(f"designs.{name}.points", point)

    def _data_problems(self) -> Iterator[str]:
        for name, observation in self.observations.items():
            if observation.truth is not None:
                yield from self._point_problems(f"observations.{name}.truth", observation.truth)
                if not self.simulator:
                    yield f"observations.{name}.truth needs a simulator. Add one, or use from_run."
        for name, analysis in self.analyses.items():
            if analysis.walkers < 4 * len(self.parameters):
                yield f"analyses.{name}.walkers: use at least {4 * len(self.parameters)}, four per parameter"

    def _point_problems(self, where: str, point: Mapping[str, float]) -> Iterator[str]:
        ranges = {parameter.name: parameter.range for parameter in self.parameters}
        for name in sorted(point.keys() - ranges.keys()):
            yield f"{where}: '{name}' is not a parameter. {suggest(name, ranges)}"
        for name, (low, high) in ranges.items():
            if name not in point:
                yield f"{where}: give a value for '{name}'"
            elif not low <= point[name] <= high:
                yield f"{where}: {name} = {point[name]:g} is outside its range [{low:g}, {high:g}]"
