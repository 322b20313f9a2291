"""The `camb` simulator's section."""

from typing import Any, Literal

from pydantic import StrictBool

from emupost.study.base import KUnit, Wavenumbers
from emupost.study.parameters import Parameter
from emupost.study.simulators.base import BaseSimulatorSpec, installed_version

# Raise this when a change to emupost alters the numbers of a run.
PHYSICS_VERSION = 1


class CambSpec(BaseSimulatorSpec):
    """The total matter power spectrum and sigma_8 from CAMB. Inputs are those of `camb.set_params`."""

    kind: Literal["camb"]
    k: Wavenumbers
    """The wavenumbers: a list, or `{range: [first, last], bins: n}` for even steps in ln k."""
    k_unit: KUnit
    """The unit of `k`. P(k) is in Mpc^3 or (Mpc/h)^3 to match."""
    nonlinear: StrictBool = False
    """Use CAMB's non-linear model, which the setting `halofit_version` chooses."""

    def identity(self, parameters: list[Parameter]) -> dict[str, Any]:
        return super().identity(parameters) | {
            "physics": PHYSICS_VERSION,
            "version": installed_version("camb"),
            "k": self.k,
            "k_unit": self.k_unit,
            "nonlinear": self.nonlinear,
        }

    def evolves_together(self, parameters: list[Parameter]) -> bool:
        return True

    def run_cost(self, parameters: list[Parameter]) -> tuple[float, float]:
        return 500, 2

    def default_batch_size(self, points: int, parameters: list[Parameter]) -> int:
        return 40  # half a second each, against a second to start
