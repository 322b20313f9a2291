"""From a box to the simulator's outputs. Every engine ends here."""

import numpy as np

from emupost.simulators import Outputs
from emupost.simulators.fast21cm.bispectrum import BispectrumEstimator
from emupost.simulators.fast21cm.spectrum import SpectrumEstimator

UNITS = {"power": "mK^2", "neutral_fraction": "1", "mean_brightness": "mK", "skewness": "1", "bispectrum": "mK^3"}


class Summaries:
    def __init__(self, cells: int, length: float, extras: list[str]) -> None:
        self._spectrum = spectrum = SpectrumEstimator(cells, length)
        self._extras: dict = {"skewness": skewness} if "skewness" in extras else {}
        if "bispectrum" in extras:
            self._extras["bispectrum"] = BispectrumEstimator(cells, length, spectrum.k, spectrum.edges)

    def of_brightness(self, brightness: np.ndarray, neutral_fraction: float) -> Outputs:
        always: dict = {
            "power": self._spectrum(brightness),
            "neutral_fraction": neutral_fraction,
            "mean_brightness": box_mean(brightness),
        }
        return always | {name: measure(brightness) for name, measure in self._extras.items()}

    def of_ionised_box(self, neutral: np.ndarray, neutral_brightness: np.ndarray) -> Outputs:
        """Without spin temperature, brightness is in proportion to the neutral fraction. Overwrites `neutral`."""
        neutral_fraction = box_mean(neutral)
        return self.of_brightness(np.multiply(neutral, neutral_brightness, out=neutral), neutral_fraction)


def box_mean(box: np.ndarray) -> float:
    """Rows are short enough to add in single precision, which is several times faster."""
    rows = box.reshape(-1, box.shape[-1])
    return float((rows @ np.ones(rows.shape[1], rows.dtype)).sum(dtype=np.float64)) / box.size


def skewness(box: np.ndarray) -> float:
    """The third central moment over the variance to the power 1.5. Zero for a uniform box."""
    centred = box - np.float32(box_mean(box))
    squared = centred * centred
    variance = box_mean(squared)
    return box_mean(squared * centred) / variance**1.5 if variance else 0.0
