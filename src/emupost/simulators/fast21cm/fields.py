"""The fields that all points share: one realisation of the box, at each redshift."""

from pathlib import Path

import numpy as np
import py21cmfast as p21

from emupost.digests import digest
from emupost.files import atomic
from emupost.study.base import redshift_label
from emupost.study.simulators.fast21cm import PHYSICS_VERSION


class SharedFields:
    """Kept in the store under what determines them, so that studies with one box share them."""

    def __init__(self, inputs: p21.InputParameters, store: Path) -> None:
        self._inputs = inputs
        structs = (inputs.cosmo_params, inputs.simulation_options, inputs.matter_options)
        key = [PHYSICS_VERSION, p21.__version__, inputs.random_seed, inputs.astro_params.MAX_DVDR]
        self._folder = store / f"fields-{digest([key, [struct.asdict() for struct in structs]])}"

    def _path(self, name: str, z: float) -> Path:
        return self._folder / f"z{redshift_label(z)}" / f"{name}.npy"

    def load(self, name: str, z: float) -> np.ndarray:
        """`density`, or `neutral_brightness`: the brightness temperature in mK that neutral gas would have."""
        self.make([z])
        return np.load(self._path(name, z))

    def make(self, redshifts: list[float]) -> None:
        missing = [
            z for z in redshifts if not all(self._path(name, z).exists() for name in ("density", "neutral_brightness"))
        ]
        if not missing:
            return
        initial = p21.compute_initial_conditions(inputs=self._inputs)
        for z in missing:
            perturbed = p21.perturb_field(redshift=z, initial_conditions=initial)
            for name, box in [
                ("density", perturbed.get("density")),
                ("neutral_brightness", _neutral_brightness(perturbed)),
            ]:
                with atomic(self._path(name, z)) as scratch, scratch.open("wb") as file:
                    np.save(file, box.astype(np.float32))


def _neutral_brightness(perturbed: p21.PerturbedField) -> np.ndarray:
    """Without spin temperature, all of the paper's Eq. 20 but the neutral fraction is fixed for a box."""
    neutral = p21.IonizedBox.new(inputs=perturbed.inputs, redshift=perturbed.redshift)
    for name, array in neutral.arrays.items():
        neutral.set(name, np.ones(array.shape, np.float32))
    brightness = p21.brightness_temperature(ionized_box=neutral, perturbed_field=perturbed)
    return p21.rsds.include_dvdr_in_tau21(
        brightness.get("brightness_temp"),
        perturbed.get("velocity_z"),
        perturbed.redshift,
        perturbed.inputs,
        periodic=True,
    )
