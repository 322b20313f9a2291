"""From a box to the simulator's outputs. Every engine ends here."""

import numpy as np

from emupost.simulators import Outputs
from emupost.simulators.fast21cm.spectrum import SpectrumEstimator

UNITS = {"power": "mK^2", "neutral_fraction": "1"}


class Summaries:
    def __init__(self, cells: int, length: float) -> None:
        self.spectrum = SpectrumEstimator(cells, length)

    def of_ionised_box(self, neutral: np.ndarray, neutral_brightness: np.ndarray) -> Outputs:
        """Without spin temperature, brightness is in proportion to the neutral fraction. Overwrites `neutral`."""
        neutral_fraction = box_mean(neutral)
        neutral *= neutral_brightness
        return {"power": self.spectrum(neutral), "neutral_fraction": neutral_fraction}


def box_mean(box: np.ndarray) -> float:
    """Rows are short enough to add in single precision, which is several times faster."""
    rows = box.reshape(-1, box.shape[-1])
    return float((rows @ np.ones(rows.shape[1], rows.dtype)).sum(dtype=np.float64)) / box.size
