"""The `21cmfast` simulator."""

from pathlib import Path

import numpy as np
import py21cmfast as p21

from emupost.simulators import Description, Outputs, Runner
from emupost.simulators.fast21cm.fields import SharedFields
from emupost.simulators.fast21cm.inputs import check_inputs, make_inputs
from emupost.simulators.fast21cm.spectrum import SpectrumEstimator
from emupost.study.parameters import Parameter
from emupost.study.simulators.fast21cm import Fast21cmSpec

CELL_RADIUS = 0.620350491  # of the sphere with a cell's volume, in cells


class Fast21cm:
    def __init__(self, spec: Fast21cmSpec, parameters: list[Parameter], store: Path) -> None:
        self._spec = spec
        self._inputs = check_inputs(spec, parameters)
        self._fields = SharedFields(self._inputs, store)
        box = self._inputs.simulation_options
        self._spectrum = SpectrumEstimator(box.HII_DIM, box.BOX_LEN)

    def describe(self) -> Description:
        box, astro, cosmo = (self._inputs.simulation_options, self._inputs.astro_params, self._inputs.cosmo_params)
        least_radius = max(astro.R_BUBBLE_MIN, CELL_RADIUS * box.BOX_LEN / box.HII_DIM)
        return Description(
            k=self._spectrum.k.tolist(),
            k_edges=self._spectrum.edges.tolist(),
            k_unit="1/Mpc",
            units={"power": "mK^2", "neutral_fraction": "1"},
            cosmology={"H0": 100 * cosmo.hlittle, "Om0": cosmo.OMm, "Ob0": cosmo.OMb},
            steps={"R_BUBBLE_MAX": (least_radius, astro.DELTA_R_HII_FACTOR)},
        )

    def prepare(self) -> None:
        self._fields.make(self._spec.redshifts)

    def start(self, redshifts: list[float]) -> Runner:
        (z,) = redshifts
        perturbed = p21.PerturbedField.new(inputs=self._inputs, redshift=z)
        perturbed.set("density", self._fields.load("density", z))
        unused = p21.InitialConditions.new(inputs=self._inputs, dummy=True)
        neutral_brightness = self._fields.load("neutral_brightness", z)

        def run(theta: dict[str, float]) -> list[Outputs]:
            ionised = p21.compute_ionization_field(
                perturbed_field=perturbed, initial_conditions=unused, inputs=make_inputs(self._spec, theta)
            )
            neutral = ionised.get("neutral_fraction")
            power = self._spectrum(neutral * neutral_brightness)
            return [{"power": power, "neutral_fraction": neutral.mean(dtype=np.float64)}]

        return run
