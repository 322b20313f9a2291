"""The checks that need heavy imports. They run once, before the first job."""

import re
from collections.abc import Iterator

import numpy as np
from matplotlib.mathtext import MathTextParser

from emupost.errors import EmupostError
from emupost.observations.mocks import bins_in_range
from emupost.plan import STORE, Plan
from emupost.report.text import axis_label
from emupost.simulators import Description, build_simulator
from emupost.study.simulators.base import installed_version
from emupost.study.study import Study


def check_study(plan: Plan) -> None:
    study = plan.study
    if study.simulator:
        description = build_simulator(study.simulator, study.parameters, STORE).describe()
    else:
        first = next(iter(plan.finished.values()))
        description = Description(k=first.k, k_unit=first.units.get("k", ""), units=first.units)
    if problems := [*_label_problems(study), *_observation_problems(study, description)]:
        raise EmupostError("The study has mistakes:\n  " + "\n  ".join(problems))


def _label_problems(study: Study) -> Iterator[str]:
    for parameter in study.parameters:
        # LaTeX or getdist would each read these as something else.
        usable = not re.search(r"[$#!&\x00-\x1f]|(?<!\\)%", parameter.label)
        try:
            MathTextParser("path").parse(f"${axis_label(parameter)}$")
        except ValueError:
            usable = False
        if not usable:
            yield (
                f"parameters: the label of {parameter.name}, {parameter.label!r}, is not LaTeX maths that matplotlib "
                r"can draw. Write it in single quotes and without $, #, ! or &, as in 'R_{\rm mfp}'."
            )


def _observation_problems(study: Study, description: Description) -> Iterator[str]:
    k = np.array(description.k)
    for name, mock in study.observations.items():
        if not bins_in_range(k, mock.k_range).any():
            yield f"observations.{name}.k_range: no bin lies in it. The bins run from {k[0]:.3g} to {k[-1]:.3g}."
        if mock.noise.instrument:
            installed_version("21cmSense")
            if description.units.get("power") != "mK^2" or len(k) < 2 or not description.k_unit:
                yield (
                    f"observations.{name}.noise: an instrument measures Delta^2 in mK^2, in two or more bins. If the "
                    "simulator gives that, say so with units: {power: mK^2} and k_unit."
                )
