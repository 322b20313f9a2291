"""Data in one form, whatever their source, and the rules by which they meet an emulator's redshifts and bins."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.interpolate import CubicSpline

from emupost.errors import EmupostError
from emupost.files import read_netcdf, write_netcdf
from emupost.simulators import Description

_K_SLACK = 1e-3  # relative: a k printed to four figures still counts as the first or last bin
_WINDOW_SLACK = 0.01


def new_bands(
    z: np.ndarray,
    k: np.ndarray,
    value: np.ndarray,
    sigma: np.ndarray,
    *,
    k_unit: str,
    quantity: str | None,
    unit: str = "",
) -> xr.Dataset:
    """May be given `covariance(band, band2)`, and `window(band, node)` with the coordinate `node_k`."""
    return xr.Dataset(
        {"value": ("band", value, {"units": unit}), "sigma": ("band", sigma, {"units": unit})},
        coords={"z": ("band", z), "k": ("band", k, {"units": k_unit})},
        attrs={"quantity": quantity or ""},
    )


def select(bands: xr.Dataset, kept: np.ndarray) -> xr.Dataset:
    return bands.isel(band=kept, band2=kept, missing_dims="ignore")


def write_bands(bands: xr.Dataset, output: str, path: Path, **settings: object) -> None:
    write_netcdf(bands.rename(value=output).assign_attrs(output=output), path, **settings)


def read_bands(path: Path) -> xr.Dataset:
    bands = read_netcdf(path)
    return bands.rename({bands.attrs["output"]: "value"})


def in_range(k: np.ndarray, k_range: tuple[float, float] | None) -> np.ndarray:
    return (k >= k_range[0]) & (k < k_range[1]) if k_range else np.ones(k.shape, bool)


def nearest_redshifts(z: np.ndarray, available: list[float], tolerance: float) -> np.ndarray:
    """NaN where none is near enough."""
    nearest = np.array(available)[np.abs(z[:, None] - available).argmin(axis=1)]
    return np.where(np.abs(nearest - z) <= tolerance + 1e-12, nearest, np.nan)


def k_factor(unit: str, description: Description, where: str) -> float:
    """What takes a k in this unit to the simulator's."""
    if unit == description.k_unit:
        return 1.0
    if not description.k_unit:
        raise EmupostError(f"{where}: the unit of the runs' k is not known. Give their design a k_unit.")
    if description.h is None:
        raise EmupostError(
            f"{where} has k in {unit} and the simulator in {description.k_unit}, and h is free or unknown, so "
            f"neither can be converted. Emulate in the data's units: set the simulator's k_unit to {unit}."
        )
    return description.h if unit == "h/Mpc" else 1 / description.h


@dataclass(frozen=True)
class Projection:
    """From an output at one redshift to the nodes, which are the k that some bands need, and on to the bands."""

    z: float
    k: np.ndarray
    """The nodes, in the data's unit."""
    spline: np.ndarray
    """(bin, node)"""
    conversion: np.ndarray
    """At each node, to the data's quantity and unit."""
    to_bands: np.ndarray
    """(node, band)"""

    def at_nodes(self, values: np.ndarray, in_log: bool = False) -> np.ndarray:
        in_log = in_log and bool((values > 0).all())
        return (np.exp(np.log(values) @ self.spline) if in_log else values @ self.spline) * self.conversion


def projections(bands: xr.Dataset, description: Description, where: str) -> list[Projection]:
    """One for each redshift. The bands are in order of redshift."""
    return [
        _projection(z, select(bands, bands["z"].values == z), description, where)
        for z in np.unique(bands["z"]).tolist()
    ]


def _projection(z: float, bands: xr.Dataset, description: Description, where: str) -> Projection:
    if np.isnan(bands["k"]).all():  # an output that is one number
        return Projection(z, np.array([np.nan]), np.ones((1, 1)), np.ones(1), np.ones((1, bands.sizes["band"])))
    nodes = bands["node_k" if "window" in bands else "k"].values
    window = bands["window"].values if "window" in bands else np.eye(len(nodes))
    k, factor = np.array(description.k), k_factor(bands["k"].attrs["units"], description, where)
    covered = (nodes * factor >= k[0] * (1 - _K_SLACK)) & (nodes * factor <= k[-1] * (1 + _K_SLACK))
    outside = np.abs(window[:, ~covered]).sum(axis=1) / np.abs(window).sum(axis=1)
    if len(beyond := np.flatnonzero(outside > _WINDOW_SLACK)):
        place = f"has {outside[beyond[0]]:.1%} of its window" if "window" in bands else "lies"
        raise EmupostError(
            f"{where}: the band at z = {z:g}, k = {bands['k'].values[beyond[0]]:.4g} {place} outside the emulator's k, "
            f"{k[0] / factor:.4g} to {k[-1] / factor:.4g} {bands['k'].attrs['units']}"
            + f", and so do {len(beyond) - 1} more" * (len(beyond) > 1)
            + ". Leave such bands out with k_range, or emulate a wider range."
        )
    used = covered & window.any(axis=0)
    nodes, ours = nodes[used], (nodes[used] * factor).clip(k[0], k[-1])
    weights = CubicSpline(np.log(k), np.eye(len(k)))(np.log(ours)).T if len(k) > 1 else np.ones((1, len(ours)))
    return Projection(z, nodes, weights, _conversion(nodes, factor, bands.attrs, description, where), window[:, used].T)


def _conversion(k: np.ndarray, factor: float, data: dict, description: Description, where: str) -> np.ndarray:
    """What takes the simulator's values to the data's quantity, at the data's k. P(k) has the unit of 1 / k^3."""
    theirs, ours = data["quantity"] or description.quantity, description.quantity
    if theirs == ours and factor == 1:
        return np.ones(len(k))
    if data["output"] != "power":
        raise EmupostError(f"{where}: only power can be converted. Give {data['output']} in the simulator's units.")
    if ours is None:
        raise EmupostError(
            f"{where} may need converting, so say what the simulator's power is, with quantity: P or Delta2."
        )
    dimensionless = (k * factor) ** 3 / (2 * np.pi**2) if ours == "P" else np.ones(len(k))
    return dimensionless / (k**3 / (2 * np.pi**2) if theirs == "P" else 1)
