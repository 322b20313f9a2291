import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emupost.simulators.fast21cm.spectrum import SpectrumEstimator


def test_the_papers_box_has_its_21_bins():
    estimator = SpectrumEstimator(128, 250)
    np.testing.assert_allclose(estimator.edges, 2 * np.pi / 250 * 1.25 ** np.arange(22))
    fitted = estimator.k[(estimator.k >= 0.15) & (estimator.k < 1)]
    assert (len(fitted), round(fitted[0], 3), round(fitted[-1], 2)) == (8, 0.170, 0.81)


@given(cells=st.integers(6, 24), length=st.floats(10, 1000), seed=st.integers(0, 100))
def test_a_field_of_known_power(cells, length, seed):
    """Random phases with fixed amplitudes, so that every mode has exactly Delta^2 = 7 mK^2."""
    k = 2 * np.pi * np.linalg.norm(np.meshgrid(*[np.fft.fftfreq(cells, length / cells)] * 3), axis=0)
    k[0, 0, 0] = np.inf
    phases = np.fft.fftn(np.random.default_rng(seed).normal(size=(cells,) * 3))
    amplitude = np.sqrt(7 * 2 * np.pi**2 / k**3 / length**3) * cells**3
    box = 20 + np.fft.ifftn(amplitude * phases / abs(phases)).real
    np.testing.assert_allclose(SpectrumEstimator(cells, length)(box.astype(np.float32)), 7, rtol=1e-3)


@pytest.mark.parametrize("axis", range(3))
def test_a_plane_wave_has_the_same_power_along_every_axis(axis):
    wave = np.moveaxis(np.broadcast_to(3 * np.cos(2 * np.pi * np.arange(16) / 16), (16, 16, 16)), 2, axis)
    power = SpectrumEstimator(16, 100)(wave.astype(np.float32))
    # Two of the first bin's six modes hold |delta|^2 = (3 / 2)^2 each.
    np.testing.assert_allclose(power, [4 * np.pi * 1.5**2 / 3] + [0] * (len(power) - 1), atol=1e-4)
