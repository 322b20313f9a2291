"""The spherically averaged power spectrum of a cubic box."""

import numpy as np
import scipy.fft

BIN_RATIO = 1.25


class SpectrumEstimator:
    """Delta^2(k) = k^3 P(k) / (2 pi^2), in bins with edges (2 pi / L) x 1.25^n (Schmit & Pritchard 2018).

    Each bin is the mean over its modes, at their mean k.
    """

    def __init__(self, cells: int, length: float) -> None:
        side = np.fft.fftfreq(cells, 1 / cells)
        half = np.arange(cells // 2 + 1)
        radius = np.sqrt(side[:, None, None] ** 2 + side[:, None] ** 2 + half**2).ravel()
        edges = BIN_RATIO ** np.arange(int(np.log(radius.max()) / np.log(BIN_RATIO)) + 1)
        # A real FFT keeps one of each pair of modes, except on the planes that hold both.
        copies = np.tile(np.where((half == 0) | (2 * half == cells), 1.0, 2.0), cells**2)
        self._bin = np.searchsorted(edges, radius, side="right")
        modes = self._sum_by_bin(copies, len(edges))
        fundamental = 2 * np.pi / length
        self.edges = fundamental * edges
        self.k = fundamental * self._sum_by_bin(copies * radius, len(edges)) / modes
        self._weight = copies * 4 * np.pi * radius**3 / float(cells) ** 6
        self._modes = modes

    def _sum_by_bin(self, values: np.ndarray, edges: int) -> np.ndarray:
        return np.bincount(self._bin, values, minlength=edges + 1)[1:edges]

    def __call__(self, box: np.ndarray) -> np.ndarray:
        modes = scipy.fft.rfftn(box).ravel()
        return self._sum_by_bin((modes.real**2 + modes.imag**2) * self._weight, len(self.edges)) / self._modes
