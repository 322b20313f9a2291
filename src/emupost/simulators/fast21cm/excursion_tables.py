"""What the fast engine needs, made once from 21cmFAST's own density, sigma(M), growth and mass function."""

import warnings

import numpy as np
import py21cmfast as p21
import scipy.fft
from py21cmfast.wrapper import cfuncs
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline

from emupost.simulators.fast21cm import excursion
from emupost.simulators.fast21cm.excursion import CODES_PER_INTERVAL, NODES, WEIGHTS_PER_INTERVAL
from emupost.simulators.fast21cm.fields import Fields
from emupost.study.simulators.fast21cm import ENGINE_LOG_T_VIR

# 21cmFAST's constants.
_SHARP_K_CUT = 1 / 0.413566994  # k R
_GREATEST_MASS = 1e16
_CRITICAL_DENSITY = 3 * 3.2407e-18**2 / (8 * np.pi * 6.6743e-8) * 3.08567758e24**3 / 1.989e33  # h^2 M_sun / Mpc^3
_MARGIN = 0.001  # of the nodes beyond the least and greatest density


def make_tables(inputs: p21.InputParameters, fields: Fields, radii: int) -> None:
    names = excursion.array_names(radii)
    if fields.has(*names):
        return
    cells, length = inputs.simulation_options.HII_DIM, inputs.simulation_options.BOX_LEN
    radius = excursion.least_radius(cells, length) * excursion.RADIUS_RATIO ** np.arange(radii)
    codes, weights, lowest, highest = _filter(fields.load("density"), length, radius)
    cosmology = inputs.cosmo_params
    mass = 4 / 3 * np.pi * radius**3 * cosmology.OMm * cosmology.hlittle**2 * _CRITICAL_DENSITY
    scales = np.array([lowest, highest, cfuncs.evaluate_sigma(inputs=inputs, masses=mass)[0], np.log(mass)])
    box = np.array([cells, length, cfuncs.get_growth_factor(inputs=inputs, redshift=fields.z)])
    for name, array in zip(names, [box, _sources(inputs, fields.z), codes, weights, scales], strict=True):
        fields.save(name, array)


def _filter(density: np.ndarray, length: float, radii: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each radius: every cell's code, the histogram of their densities, and the densities of the end nodes."""
    side = 2 * np.pi * np.fft.fftfreq(len(density), length / len(density))
    modes = scipy.fft.rfftn(np.maximum(density, -1))
    k = np.sqrt(side[:, None, None] ** 2 + side[:, None] ** 2 + side[: modes.shape[2]] ** 2)
    codes = np.empty((len(radii), density.size), np.uint16)
    weights = np.zeros((len(radii), WEIGHTS_PER_INTERVAL + 1, NODES - 1), np.float32)
    lowest, highest = np.empty((2, len(radii)))
    for index, radius in enumerate(radii):
        # At the first radius 21cmFAST leaves the cells as they are.
        filtered = scipy.fft.irfftn(modes * (k * radius <= _SHARP_K_CUT), density.shape) if index else density
        lowest[index], highest[index] = float(filtered.min()) - _MARGIN, float(filtered.max()) + _MARGIN
        place = (
            (np.maximum(filtered, -1).ravel().astype(float) - lowest[index])
            * (NODES - 1)
            / (highest[index] - lowest[index])
        )
        codes[index] = place * CODES_PER_INTERVAL
        # Each cell is shared between the two nearest points of the histogram.
        place *= WEIGHTS_PER_INTERVAL
        below, size = place.astype(np.intp), (NODES - 1) * WEIGHTS_PER_INTERVAL
        counts, upper = (
            np.bincount(below, share, size).reshape(NODES - 1, -1).T / density.size for share in (None, place - below)
        )
        weights[index, :-1] += counts - upper
        weights[index, 1:] += upper
    return codes, weights, lowest, highest


def _sources(inputs: p21.InputParameters, z: float) -> np.ndarray:
    """Rows of log10 T_vir, ln M_min, sigma(M_min) and ln of the collapsed fraction above M_min."""
    log_t_vir = np.linspace(*ENGINE_LOG_T_VIR, 2001)
    # M is in proportion to (T / mu)^1.5. The threshold is for 1e4 K and mu = 0.59, and ionising sources have mu = 0.6.
    threshold = cfuncs.get_atomic_cooling_mass_threshold(inputs=inputs, redshifts=z)
    log_mass = np.log(threshold * (10 ** (log_t_vir - 4) * 0.59 / 0.6) ** 1.5)
    # 21cmFAST integrates for the sources' sigma, and interpolates for the filters'.
    with warnings.catch_warnings(action="ignore"):  # it would repeat what it said of `inputs`
        exact = inputs.evolve_input_structs(USE_INTERPOLATION_TABLES="no-interpolation")
    sigma = CubicSpline(log_mass[::50], cfuncs.evaluate_sigma(inputs=exact, masses=np.exp(log_mass[::50]))[0])
    descending = np.linspace(np.log(_GREATEST_MASS), log_mass[0], 40_001)
    per_log_mass = cfuncs.return_uhmf_value(inputs=inputs, redshift=z, mass_values=np.exp(descending)) * np.exp(
        descending
    )
    above = np.maximum(cumulative_trapezoid(per_log_mass, -descending, initial=0), 1e-300)
    return np.array([log_t_vir, log_mass, sigma(log_mass), np.interp(-log_mass, -descending, np.log(above))])
