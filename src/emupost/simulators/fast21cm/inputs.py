"""From the study's settings to 21cmFAST's inputs, refusing what 21cmFAST would silently reinterpret."""

import itertools
import math
import warnings
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import py21cmfast as p21

from emupost.errors import EmupostError, suggest
from emupost.simulators.fast21cm.excursion import CELL_RADIUS
from emupost.study.parameters import Parameter
from emupost.study.simulators.fast21cm import COSMOLOGY, Fast21cmSpec

_STRUCTS = (p21.CosmoParams, p21.SimulationOptions, p21.MatterOptions, p21.AstroParams, p21.AstroOptions)
# Leaves out the names that 21cmFAST has deprecated, some of which a template's value silently overrides.
_FIELDS = {field.alias: field for struct in _STRUCTS for field in attrs.fields(struct) if field.eq}
_ASTROPHYSICS = {field.alias for field in attrs.fields(p21.AstroParams)}
_RENAMED = {
    "L_X": "LX_OVER_SFR_ACG",
    "L_X_MINI": "LX_OVER_SFR_MCG",
    "M_TURN": "M_TURN_STELLAR_FEEDBACK",
    "INHOMO_RECO": "RECOMB_MODEL",
    "USE_MINI_HALOS": "USE_MCGS",
}
_REFUSED = {
    "N_THREADS": "its random fields depend on the number of threads, so emupost runs points side by side instead",
    "NON_CUBIC_FACTOR": "the spectrum and the velocity gradient need a cubic box",
}


def make_inputs(spec: Fast21cmSpec, theta: Mapping[str, float]) -> p21.InputParameters:
    chosen = spec.chosen()
    # Without this, the constant-zeta model takes its least halo mass from M_TURN and ignores T_vir.
    defaults = {"M_MIN_in_Mass": False} if chosen.get("SOURCE_MODEL") == "CONST-ION-EFF" else {}
    nodes = None
    if spec.has_history():
        steps = p21.SimulationOptions(
            **{key: chosen[key] for key in chosen.keys() & {"Z_HEAT_MAX", "ZPRIME_STEP_FACTOR"}}
        )
        nodes = node_redshifts(spec.redshifts, steps.ZPRIME_STEP_FACTOR, steps.Z_HEAT_MAX)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Your model .*uses the EPS")  # as the paper's model does
        inputs = p21.InputParameters.from_template(
            spec.template, random_seed=spec.seed, node_redshifts=nodes, **(defaults | spec.settings), **theta
        )
        # Given a mean free path below its first filter radius, 21cmFAST ionises nothing at all.
        least = least_radius(inputs) * (1 + 1e-6)
        return inputs if least <= inputs.astro_params.R_BUBBLE_MAX else inputs.evolve_input_structs(R_BUBBLE_MAX=least)


def node_redshifts(wanted: list[float], step: float, earliest: float) -> list[float]:
    """Steps of at most `step` in 1 + z that land on each wanted redshift. 21cmFAST fails on one between its nodes."""
    nodes = set(wanted)
    for low, high in itertools.pairwise(wanted):
        count = math.ceil(math.log((1 + high) / (1 + low)) / math.log(step))
        nodes.update((np.geomspace(1 + low, 1 + high, count + 1)[1:-1] - 1).tolist())
    return sorted(nodes.union(p21.get_logspaced_redshifts(wanted[-1], step, earliest)[:-1]), reverse=True)


def least_radius(inputs: p21.InputParameters) -> float:
    """The first filter radius, in Mpc."""
    cell = inputs.simulation_options.BOX_LEN / inputs.simulation_options.HII_DIM
    whole_cell = (
        inputs.matter_options.lagrangian_source_grid and not inputs.astro_options.IONISE_ENTIRE_SPHERE and cell < 1
    )
    return max(inputs.astro_params.R_BUBBLE_MIN, cell if whole_cell else CELL_RADIUS * cell)


def check_inputs(spec: Fast21cmSpec, parameters: list[Parameter]) -> p21.InputParameters:
    """The inputs at the centre of the ranges, once 21cmFAST has accepted the ends of each."""
    for name, value in spec.settings.items():
        expected = _type_of(name, "simulator.settings")
        if (
            expected
            and value is not None
            and type(value) is not expected
            and not (expected is float and type(value) is int)
        ):
            wanted = {bool: "true or false", int: "a whole number", float: "a number"}[expected]
            raise EmupostError(f"simulator.settings: {name} takes {wanted}, not {value!r}.")
    for parameter in parameters:
        if _type_of(parameter.input, "parameters") is not float or parameter.input not in _ASTROPHYSICS | COSMOLOGY:
            raise EmupostError(f"parameters: {parameter.input} cannot be free. Fix it in simulator.settings.")
    centre = {parameter.input: parameter.at(0.5) for parameter in parameters}
    try:
        for parameter in parameters:
            for end in parameter.range:
                make_inputs(spec, centre | {parameter.input: end})
        return make_inputs(spec, centre)
    except (ValueError, TypeError, NotImplementedError, ZeroDivisionError) as error:
        reason = str(error.args[0]).partition("To ignore this error")[0].strip()
        raise EmupostError(f"21cmFAST refuses these settings or ranges: {reason}") from None


def _type_of(name: str, where: str) -> Any:
    if name in _REFUSED:
        raise EmupostError(f"{where}: remove {name}: {_REFUSED[name]}.")
    if name not in _FIELDS:
        raise EmupostError(f"{where}: 21cmFAST has no input '{name}'. {suggest(_RENAMED.get(name, name), _FIELDS)}")
    field = _FIELDS[name]
    return next(
        (kind for kind in (bool, int, float) if field.converter is kind or field.type in (kind, kind | None)), None
    )
