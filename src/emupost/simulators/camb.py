"""CAMB's matter power spectrum as a simulator."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import camb
import numpy as np
from scipy.interpolate import CubicSpline

from emupost.errors import EmupostError, suggest
from emupost.simulators import Description, Outputs, Runner
from emupost.study.parameters import Parameter
from emupost.study.simulators.camb import CambSpec

_DENSITIES = {"Omega_b": "ombh2", "Omega_cdm": "omch2", "Omega_m": "omch2"}
_OURS = {"redshifts", "nonlinear", "NonLinear"}
# In 1/Mpc. sigma_8 and the non-linear models integrate over smaller scales than the study may ask for.
_LEAST_KMAX = {False: 1.2, True: 20}


@dataclass
class Camb:
    spec: CambSpec
    parameters: list[Parameter]
    store: Path

    def describe(self) -> Description:
        given = self.spec.settings.keys() | {each.input for each in self.parameters}
        if ours := given & _OURS:
            raise EmupostError(f"simulator.settings: remove {ours.pop()}, and use the simulator's own key for it.")
        densities = [_DENSITIES.get(name, name) for name in given]
        if repeated := next((name for name in ("ombh2", "omch2") if densities.count(name) > 1), None):
            raise EmupostError(
                f"simulator: {repeated} is set twice, counting Omega_b, Omega_cdm and Omega_m. Keep one."
            )
        if given & _DENSITIES.keys() and "H0" not in given:
            raise EmupostError("simulator: Omega_b, Omega_cdm and Omega_m need H0, as a setting or a parameter.")
        try:
            centre = self._inputs({each.input: each.at(0.5) for each in self.parameters})
        except camb.CAMBUnknownArgumentError as error:
            name = str(error).split()[-1]
            known = sorted({*camb.get_valid_numerical_params(), *_DENSITIES})
            raise EmupostError(f"simulator: CAMB has no input '{name}'. {suggest(name, known)}") from None
        except (camb.CAMBError, ValueError, TypeError, AttributeError, AssertionError) as error:
            raise EmupostError(f"simulator: CAMB refuses these settings: {error}") from None
        if not centre.H0:
            raise EmupostError("simulator: give CAMB H0 or thetastar, as a setting or a parameter.")
        return Description(
            k=self.spec.k,
            k_unit=self.spec.k_unit,
            units={"power": "(Mpc/h)^3" if self.spec.k_unit == "h/Mpc" else "Mpc^3", "sigma_8": "1"},
            quantity="P",
            on_k={"power": True, "sigma_8": False},
            h=centre.h if "H0" in self.spec.settings else None,
        )

    def _inputs(self, theta: dict[str, float]) -> Any:
        given = self.spec.settings | theta
        values = {name: value for name, value in given.items() if name not in _DENSITIES}
        values |= {_DENSITIES[name]: given[name] * (given["H0"] / 100) ** 2 for name in given.keys() & _DENSITIES}
        if "Omega_m" in given:
            others = camb.set_params(**values)
            values["omch2"] -= others.ombh2 + others.omnuh2
        h = camb.set_params(**values).h if self.spec.k_unit == "h/Mpc" else 1
        kmax = max(values.pop("kmax", _LEAST_KMAX[self.spec.nonlinear]), 1.1 * self.spec.k[-1] * h)
        unneeded = dict.fromkeys(
            ["WantCls", "Want_CMB", "Want_CMB_lensing", "DoLensing", "WantDerivedParameters"], False
        )
        # Without the CMB, CAMB cuts its multipole hierarchies short, which costs P(k) 0.1% near k = 0.03.
        values.setdefault("lAccuracyBoost", 2)
        nonlinear = "NonLinear_pk" if self.spec.nonlinear else "NonLinear_none"
        return camb.set_params(
            redshifts=self.spec.redshifts[::-1], kmax=kmax, NonLinear=nonlinear, **(unneeded | values)
        )

    def prepare(self) -> None:
        """Nothing is shared between points."""

    def start(self, redshifts: list[float]) -> Runner:
        in_h = self.spec.k_unit == "h/Mpc"

        def run(theta: dict[str, float]) -> list[Outputs]:
            results = camb.get_results(self._inputs(theta))
            k, _, power = results.get_linear_matter_power_spectrum(
                hubble_units=in_h, k_hunit=in_h, nonlinear=self.spec.nonlinear
            )
            if self.spec.k[0] < k[0]:
                raise EmupostError(f"CAMB gives no k below {k[0]:.2g} {self.spec.k_unit}")
            power = np.exp(CubicSpline(np.log(k), np.log(power), axis=1)(np.log(self.spec.k)))
            # The spectra come in order of redshift, and sigma_8 in order of time.
            return [
                {"power": row, "sigma_8": sigma} for row, sigma in zip(power, results.get_sigma8()[::-1], strict=True)
            ]

        return run
