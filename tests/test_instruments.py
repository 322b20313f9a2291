import numpy as np
import py21cmsense as sense
import pytest
from astropy import units
from astropy.cosmology.units import littleh

from emupost.observations.instruments import instrument_noise, sensitivity
from emupost.simulators import Description
from emupost.study.noise import Noise

K = np.geomspace(0.02, 2, 21)
COSMOLOGY = {"H0": 70, "Om0": 0.27, "Ob0": 0.046}
HERA = Noise(instrument="HERA331")


def describe(k=K, **more):
    return Description(**{"k": k.tolist(), "k_unit": "1/Mpc", "units": {}, "cosmology": COSMOLOGY} | more)


def test_hera331_is_set_up_as_in_the_paper():
    survey = sensitivity(HERA, 9, np.ones(21), describe())
    observation = survey.observation
    assert observation.observatory.n_antennas == 331
    assert (observation.n_days * observation.time_per_day).to_value("h") == pytest.approx(1000)
    assert observation.Tsys.to_value("K") == pytest.approx(100 + 60 * (142.04 / 300) ** -2.55, rel=1e-4)
    assert sense.conversions.X2Y(9).value * 1.05 < survey.X2Y.value, "the study's cosmology, not Planck's"


def test_on_21cmsenses_own_bins_the_noise_is_21cmsenses():
    k = sensitivity(HERA, 9, np.ones(21), describe()).k1d.to_value(littleh / units.Mpc)[:20] * 0.7
    description = describe(k, k_edges=(k[0] * (np.arange(21) + 0.5)).tolist())
    power = 30 * k**0.3
    theirs = sensitivity(HERA, 9, power, description).calculate_sensitivity_1d().to_value("mK2")[:20]
    np.testing.assert_allclose(instrument_noise(HERA, 9, power, description), theirs, rtol=1e-6)


def test_thermal_noise_falls_with_time_and_sample_variance_follows_the_mock():
    thermal = instrument_noise(Noise(instrument="HERA331", hours=600), 9, np.zeros(21), describe())
    longer = instrument_noise(Noise(instrument="HERA331", hours=1200), 9, np.zeros(21), describe())
    np.testing.assert_allclose(longer, thermal / 2)
    assert np.isinf(thermal[K < 0.08]).all()
    fitted = (K > 0.15) & (K < 1)
    bright, brighter = (instrument_noise(HERA, 9, np.full(21, power), describe())[fitted] for power in (1e8, 2e8))
    np.testing.assert_allclose(brighter, 2 * bright, rtol=1e-2)
