"""21cmFAST's own ionisation step, on density fields that are made once."""

from collections.abc import Callable

import numpy as np
import py21cmfast as p21

from emupost.simulators.fast21cm.fields import Fields
from emupost.simulators.fast21cm.inputs import make_inputs
from emupost.study.simulators.fast21cm import Fast21cmSpec


def make_fields(inputs: p21.InputParameters, every_redshift: list[Fields]) -> None:
    missing = [fields for fields in every_redshift if not fields.has("density", "neutral_brightness")]
    if not missing:
        return
    initial = p21.compute_initial_conditions(inputs=inputs)
    for fields in missing:
        perturbed = p21.perturb_field(redshift=fields.z, initial_conditions=initial)
        fields.save("density", perturbed.get("density"))
        fields.save("neutral_brightness", _neutral_brightness(perturbed).astype(np.float32))


def _neutral_brightness(perturbed: p21.PerturbedField) -> np.ndarray:
    """Without spin temperature, all of the paper's Eq. 20 but the neutral fraction is fixed for a box. In mK."""
    inputs, z = perturbed.inputs, perturbed.redshift
    neutral = p21.IonizedBox.new(inputs=inputs, redshift=z)
    for name, array in neutral.arrays.items():
        neutral.set(name, np.ones(array.shape, np.float32))
    brightness = p21.brightness_temperature(ionized_box=neutral, perturbed_field=perturbed).get("brightness_temp")
    return p21.rsds.include_dvdr_in_tau21(brightness, perturbed.get("velocity_z"), z, inputs, periodic=True)


def ioniser(
    spec: Fast21cmSpec, inputs: p21.InputParameters, fields: Fields
) -> Callable[[dict[str, float]], np.ndarray]:
    """From the free inputs to each cell's neutral fraction."""
    perturbed = p21.PerturbedField.new(inputs=inputs, redshift=fields.z)
    perturbed.set("density", fields.load("density").copy())
    unused = p21.InitialConditions.new(inputs=inputs, dummy=True)

    def neutral_fraction(theta: dict[str, float]) -> np.ndarray:
        box = p21.compute_ionization_field(
            perturbed_field=perturbed, initial_conditions=unused, inputs=make_inputs(spec, theta)
        )
        return box.get("neutral_fraction")

    return neutral_fraction
