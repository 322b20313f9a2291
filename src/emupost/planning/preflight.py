"""The checks that need heavy imports or users' data. They run once, before the first job."""

import re
import sys
import warnings
from collections.abc import Iterator

import numpy as np
from matplotlib.mathtext import MathTextParser

from emupost.errors import EmupostError, check_output, describe
from emupost.inference.derived import check_derived
from emupost.markup import axis_label
from emupost.observations.bands import in_range, projections
from emupost.observations.observe import measured_bands, mock_redshifts
from emupost.observations.sensitivity_files import rebinned_sensitivity
from emupost.parameters import Space
from emupost.planning.plan import STORE, Plan
from emupost.simulators import Description, build_simulator
from emupost.study.designs import TableDesign
from emupost.study.functions import check_defined, load_function
from emupost.study.observations import Measurement, Mock, Observation
from emupost.study.simulators.base import installed_version
from emupost.study.simulators.python import PythonSpec
from emupost.study.study import Study
from emupost.tables.runs import read_runs


def check_study(plan: Plan) -> None:
    study, redshifts = plan.study, list(plan.redshifts.values())
    if study.simulator:
        with warnings.catch_warnings(record=True) as advice:
            description = build_simulator(study.simulator, study.parameters, STORE).describe()
        for message in dict.fromkeys(str(each.message) for each in advice if each.category is UserWarning):
            print(f"The simulator warns: {message}", file=sys.stderr)
    else:
        description = Description.model_validate(plan.finished[min(plan.finished)].description)
    if isinstance(study.simulator, PythonSpec):
        check_defined(study.simulator.function)
    for name in plan.finished if study.simulator or len(plan.finished) > 1 else ():
        design = study.designs[name]
        assert isinstance(design, TableDesign)
        read_runs(design, Space(study.parameters)).on_grid(redshifts, description.k, design.file)
    for emulator in study.emulators.values():
        description.within(emulator.k_range)
    problems, measured = list(_label_problems(study)), {}
    for name, observation in study.observations.items():
        try:
            measured[name] = _check_observation(name, observation, description, redshifts, description)
            if observation.model:
                centre = {each.name: each.at(0.5) for each in study.all_parameters()}
                _try_model(name, observation.model, np.array(description.k), centre | {"z": measured[name][0]})
        except EmupostError as error:
            problems.append(str(error))
    for name in plan.analyses:
        analysis = study.analyses[name]
        covered = {z for each in analysis.observation for z in measured.get(each, redshifts)}
        problems += [f"analyses.{name} has no data at z = {z:g}." for z in analysis.redshifts or () if z not in covered]
        try:
            emulated = (
                description if analysis.is_exact else description.within(study.emulators[analysis.emulator].k_range)
            )
            for each in analysis.observation if emulated != description else ():
                _check_observation(each, study.observations[each], description, redshifts, emulated)
            if description.on_k:
                check_derived(analysis.derived, description.on_k, f"analyses.{name}")
            for entry in (entry for entry in analysis.derived if ":" in entry):
                load_function(entry)
        except EmupostError as error:
            problems.append(str(error))
    if problems:
        raise EmupostError("The study has mistakes:\n  " + "\n  ".join(problems))


def _label_problems(study: Study) -> Iterator[str]:
    for parameter in study.all_parameters():
        # LaTeX or getdist would each read these as something else.
        if re.search(r"[$#!&\x00-\x1f]|(?<!\\)%", parameter.label):
            problem = r"Write it in single quotes and without $, #, ! or &, as in 'R_{\rm mfp}'."
        else:
            try:
                MathTextParser("path").parse(f"${axis_label(parameter)}$")
                continue
            except ValueError as error:
                problem = str(error).strip().splitlines()[-1].partition(": ")[2].partition(", found")[0] + "."
        yield f"parameters: the label of {parameter.name} is not LaTeX maths that matplotlib can draw. {problem}"


def _check_observation(
    name: str, spec: Observation, description: Description, redshifts: list[float], emulated: Description
) -> list[float]:
    """Returns the redshifts at which it has data."""
    where, on_k = f"observations.{name}", description.on_k
    if on_k:
        check_output(spec.output, on_k, where)
    if isinstance(spec, Measurement) and spec.output == "power":
        raise EmupostError(f"{where}: name the `output` that this value measures, such as neutral_fraction.")
    if isinstance(spec, Mock):
        _check_mock(where, spec, description)
        is_spectrum = on_k.get(spec.output, spec.output == "power")
        if is_spectrum and not set(description.within(spec.k_range).k) <= set(emulated.k):
            raise EmupostError(f"{where} has bins outside its emulator's k_range. Give it a k_range within that one.")
        return mock_redshifts(name, spec, redshifts)
    return [each.z for each in projections(measured_bands(name, spec, redshifts), emulated, where)]


def _try_model(name: str, model: str, k: np.ndarray, theta: dict[str, float]) -> None:
    """On a made-up spectrum, so only mistakes in names count: any other error may be that spectrum's fault."""
    function = load_function(model)
    try:
        with np.errstate(all="ignore"):
            function(k, np.ones(len(k)), theta)
    except Exception as error:
        if isinstance(error, NameError) or (isinstance(error, KeyError) and isinstance(error.args[0], str)):
            raise EmupostError(
                f"observations.{name}.model failed: {describe(error)}. theta holds {', '.join(theta)}."
            ) from None


def _check_mock(where: str, mock: Mock, description: Description) -> None:
    k, noise = np.array(description.k), mock.noise
    if not in_range(k, mock.k_range).any():
        raise EmupostError(f"{where}.k_range: no bin lies in it. The bins run from {k[0]:.3g} to {k[-1]:.3g}.")
    if noise.is_telescope and (description.units.get("power") != "mK^2" or len(k) < 2 or not description.k_unit):
        raise EmupostError(
            f"{where}.noise: a telescope measures Delta^2 in mK^2, in two or more bins. If the simulator gives that, "
            "say so with units: {power: mK^2} and k_unit."
        )
    for path in (noise.sensitivity or {}).values():
        rebinned_sensitivity(path, description)
    if noise.instrument or noise.array:
        installed_version("21cmSense")
    if noise.array or noise.instrument not in (None, "HERA331"):
        from emupost.observations.instruments import observatory

        observatory(noise)
