"""The Gaussian likelihood, with the emulator's error carried into it (Grandon & Sellentin 2022, Eq. 7 and 8)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from emupost.emulators.emulator import Emulator
from emupost.validation.error_model import bias_and_covariance


class Likelihood:
    """ln L = -1/2 r^T V^-1 r - 1/2 ln det(2 pi V), with r = d - (m - b) and V = C + S, on the data's bands."""

    def __init__(
        self,
        model: Callable[[np.ndarray], np.ndarray],
        data: np.ndarray,
        covariance: np.ndarray,
        residuals: np.ndarray | None = None,
    ) -> None:
        """`residuals` are the model's errors on validation runs, as (run, band). Without them b and S are zero."""
        self._model, self._data, self._bias = model, data, np.zeros(len(data))
        if residuals is not None:
            self._bias, model_covariance = bias_and_covariance(residuals)
            covariance = covariance + model_covariance
        self.sigma = np.sqrt(np.diag(covariance))
        factor = np.linalg.cholesky(covariance / np.outer(self.sigma, self.sigma))
        self._whiten = (np.linalg.inv(factor) / self.sigma).T
        self._normalisation = -np.log(np.sqrt(2 * np.pi) * self.sigma * np.diag(factor)).sum()

    def prediction(self, theta: np.ndarray) -> np.ndarray:
        return self._model(theta) - self._bias

    def chi2(self, theta: np.ndarray) -> np.ndarray:
        whitened = (self._data - self.prediction(theta)) @ self._whiten
        return np.einsum("ij,ij->i", whitened, whitened)

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        """From (point, parameter) to (point,)."""
        return self._normalisation - 0.5 * self.chi2(theta)


@dataclass
class BandModel:
    """An emulator's predictions for the bands of an observation, which are in order of redshift."""

    emulator: Emulator
    bands: xr.Dataset

    def __post_init__(self) -> None:
        z, k = self.bands["z"].values, self.bands["k"].values
        self._bins = {each: np.searchsorted(self.emulator.k, k[z == each]) for each in np.unique(z).tolist()}

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        return np.hstack([self.emulator.surrogate("power", z)(theta)[:, bins] for z, bins in self._bins.items()])

    def project(self, values: xr.DataArray) -> np.ndarray:
        """From (point, z, k) to (point, band)."""
        return np.hstack([values.sel(z=z).values[:, bins] for z, bins in self._bins.items()])
