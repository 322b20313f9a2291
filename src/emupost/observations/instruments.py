"""Thermal noise and sample variance from 21cmSense."""

import math
from functools import cached_property

import numpy as np
import py21cmsense as sense
from astropy import units
from astropy.cosmology import FlatLambdaCDM, Planck18
from astropy.cosmology.units import littleh

from emupost.simulators import Description
from emupost.study.observations import Noise

_HOURS_PER_NIGHT = 6
_HERA_LATITUDE = -30.7215 * units.deg

sense.config.PROGRESS = False


class _MockSpectrum(sense.theory.TheoryModel):
    """Left alone, 21cmSense takes its sample variance from a spectrum of its own."""

    use_littleh = False

    def __init__(self, k: np.ndarray, power: np.ndarray) -> None:
        # 21cmSense divides by the spectrum, which is zero in a fully ionised box.
        self._k, self._power = k, np.maximum(np.abs(power), 1e-30)

    def delta_squared(self, z: float, k: np.ndarray) -> units.Quantity:
        return np.interp(np.log(k), np.log(self._k), self._power) * units.mK**2


class _Sensitivity(sense.PowerSpectrum):
    @cached_property
    def X2Y(self) -> units.Quantity:
        # 21cmSense 3.0 leaves the observation's cosmology out of this one factor.
        return sense.conversions.X2Y(self.observation.redshift, self.cosmo)


def sensitivity(noise: Noise, z: float, power: np.ndarray, description: Description) -> sense.PowerSpectrum:
    """HERA with 331 dishes, as in section 5.1 of Schmit & Pritchard (2018)."""
    nights = math.ceil(noise.hours / _HOURS_PER_NIGHT)
    observatory = sense.Observatory(
        antpos=sense.antpos.hera(hex_num=11, separation=14 * units.m),
        beam=sense.GaussianBeam(dish_size=14 * units.m),
        latitude=_HERA_LATITUDE,
        Trcv=100 * units.K,
    )
    observation = sense.Observation(
        observatory=observatory,
        frequency=sense.conversions.z2f(z),
        n_days=nights,
        time_per_day=noise.hours / nights * units.hour,
        bandwidth=8 * units.MHz,
        tsky_amplitude=60 * units.K,
        tsky_ref_freq=300 * units.MHz,
        spectral_index=2.55,
        cosmo=FlatLambdaCDM(**description.cosmology) if description.cosmology else Planck18,
    )
    k = np.array(description.k) * _to_per_mpc(description, observation)
    return _Sensitivity(observation=observation, foreground_model="moderate", theory_model=_MockSpectrum(k, power))


def _to_per_mpc(description: Description, observation: sense.Observation) -> float:
    return float(observation.cosmo.h) if description.k_unit == "h/Mpc" else 1.0


def instrument_noise(noise: Noise, z: float, power: np.ndarray, description: Description) -> np.ndarray:
    """The standard deviation of Delta^2 in each of the simulator's bins, in mK^2; infinite where unmeasured."""
    survey = sensitivity(noise, z, power, description)
    edges = np.array(description.k_edges or _edges_between(np.array(description.k)))
    edges = edges * _to_per_mpc(description, survey.observation) / survey.cosmo.h
    # 21cmSense's own binning goes by the nearest centre and drops the outer half-bins, so bin its modes here.
    parallel = survey.kparallel.to_value(littleh / units.Mpc)
    weight = np.zeros(len(power))
    for across, sigma in survey.calculate_sensitivity_2d().items():
        k = np.hypot(parallel, across.to_value(littleh / units.Mpc))
        weight += np.bincount(np.digitize(k, edges), sigma.to_value("mK2") ** -2, len(edges) + 1)[1:-1]
    with np.errstate(divide="ignore"):
        return weight**-0.5


def _edges_between(k: np.ndarray) -> np.ndarray:
    inner = np.sqrt(k[1:] * k[:-1])
    return np.concatenate([[k[0] ** 2 / inner[0]], inner, [k[-1] ** 2 / inner[-1]]])
