"""From a simulator's or emulator's outputs to the bands of an analysis's observations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
import xarray as xr

from emupost.errors import EmupostError, describe
from emupost.observations.bands import Projection, projections
from emupost.simulators import Description
from emupost.study.functions import load_function
from emupost.study.observations import Observation

OutputAt = Callable[[str, float], np.ndarray]
"""Gives an output at a redshift, for some points, as (point, bin)."""


@dataclass(frozen=True)
class _Block:
    """One observation at one redshift."""

    output: str
    projection: Projection
    nodes: slice
    model: "_UserModel | None"


class DataModel:
    """Outputs go linearly to nodes, then through any `model` function, then linearly to bands."""

    def __init__(
        self, observations: Mapping[str, tuple[Observation, xr.Dataset]], description: Description, names: list[str]
    ) -> None:
        """`names` are those of the columns of theta."""
        self._blocks: list[_Block] = []
        start = 0
        for name, (spec, bands) in observations.items():
            function = load_function(spec.model) if spec.model else None
            for projection in projections(bands, description, f"observations.{name}"):
                model = function and _UserModel(function, f"observations.{name}.model", projection, names)
                self._blocks.append(
                    _Block(spec.output, projection, slice(start, start := start + len(projection.k)), model)
                )
        self.is_linear = not any(block.model for block in self._blocks)
        self.needs = list(dict.fromkeys((block.output, block.projection.z) for block in self._blocks))
        self._to_bands = scipy.linalg.block_diag(*(block.projection.to_bands for block in self._blocks))
        # Interpolation makes no new numbers, so the emulator's error has at most this many dimensions.
        bins = {(block.output, block.projection.z): len(block.projection.spline) for block in self._blocks}
        self.independent_values = sum(bins.values())
        self._windowed = not np.array_equal(self._to_bands, np.eye(len(self._to_bands)))

    def at_nodes(self, output_at: OutputAt, in_log: bool = False) -> np.ndarray:
        """(point, node). Linear unless `in_log`, so it takes an emulator's residuals too."""
        values = {need: output_at(*need) for need in self.needs}
        return np.hstack(
            [block.projection.at_nodes(values[block.output, block.projection.z], in_log) for block in self._blocks]
        )

    def bands(self, nodes: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """From (point, node) and (point, parameter) to (point, band)."""
        if not self.is_linear:
            nodes = np.hstack(
                [
                    block.model(nodes[:, block.nodes], theta) if block.model else nodes[:, block.nodes]
                    for block in self._blocks
                ]
            )
        return nodes @ self._to_bands if self._windowed else nodes


class _UserModel:
    """A function written for one point. It is given many at once if that proves to give the same numbers."""

    def __init__(self, function: Callable[..., Any], where: str, projection: Projection, names: list[str]) -> None:
        self._function, self._where, self._projection, self._names = function, where, projection, names
        self._broadcasts: bool | None = None

    def __call__(self, power: np.ndarray, theta: np.ndarray) -> np.ndarray:
        if self._broadcasts is None and len(np.unique(theta, axis=0)) > 8:
            self._broadcasts = self._try_together(power, theta)
        values = self._together(power, theta) if self._broadcasts else self._one_by_one(power, theta)
        if not np.isfinite(values).all():
            at = dict(zip(self._names, theta[np.isfinite(values).all(axis=1).argmin()].tolist(), strict=True))
            raise EmupostError(f"{self._where} gave NaN or infinity at {at}. Correct it, or narrow the ranges.")
        return values

    def _try_together(self, power: np.ndarray, theta: np.ndarray) -> bool:
        some = np.unique(theta, axis=0, return_index=True)[1]
        some = some[:: max(1, len(some) // 61)]
        expected = self._one_by_one(power[some], theta[some])
        try:
            found = self._together(power[some], theta[some])
        except Exception:  # whatever it raises, it is a function of one point
            return False
        return found.shape == expected.shape and np.allclose(found, expected, rtol=1e-12, atol=0)

    def _call(self, power: np.ndarray, values: Any) -> np.ndarray:
        theta = dict(zip(self._names, values, strict=True)) | {"z": self._projection.z}
        return np.asarray(self._function(self._projection.k.copy(), power.copy(), theta), dtype=float)

    def _together(self, power: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return self._call(power, theta.T[:, :, None].copy())

    def _one_by_one(self, power: np.ndarray, theta: np.ndarray) -> np.ndarray:
        try:
            values = np.array([self._call(*point) for point in zip(power, theta.tolist(), strict=True)])
        except Exception as error:
            raise EmupostError(f"{self._where} failed: {describe(error)}") from error
        if values.shape != power.shape:
            raise EmupostError(f"{self._where} must return one value for each of the {power.shape[1]} values of k.")
        return values
