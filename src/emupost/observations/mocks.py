"""Mock observations: a simulator run with error bars."""

from pathlib import Path

import numpy as np
import xarray as xr

from emupost.datasets import description_of
from emupost.digests import seed_from
from emupost.errors import EmupostError
from emupost.files import read_netcdf, write_netcdf
from emupost.simulators import Description
from emupost.study.observations import Mock, Noise


def bins_in_range(k: np.ndarray, k_range: tuple[float, float] | None) -> np.ndarray:
    low, high = k_range or (0, np.inf)
    return (k >= low) & (k < high)


def _sigma(noise: Noise, z: float, power: np.ndarray, description: Description) -> np.ndarray:
    sigma = (noise.fraction or 0) * np.abs(power)
    if noise.instrument is None:
        return sigma
    from emupost.observations.instruments import instrument_noise  # 21cmSense is optional

    return np.hypot(sigma, instrument_noise(noise, z, power, description))


def write_mock(name: str, mock: Mock, seed: int, truth: Path, observation: Path) -> None:
    run = read_netcdf(truth).isel(point=mock.from_run.row if mock.from_run else 0)
    if not run["ok"].all():
        raise EmupostError(f"observations.{name}: that run failed ({max(run['reason'].values)}). Choose another row.")
    power = run["power"].values
    z, k = np.meshgrid(run["z"], run["k"], indexing="ij")
    sigma = np.array([_sigma(mock.noise, *at_z, description_of(run)) for at_z in zip(z[:, 0], power, strict=True)])
    kept = bins_in_range(k, mock.k_range) & np.isfinite(sigma)
    if not kept.any():
        raise EmupostError(f"observations.{name}: the instrument measures no bin in k_range. Widen the range.")
    if (noiseless := kept & (sigma == 0)).any():
        raise EmupostError(
            f"observations.{name}: the mock is zero at z = {z[noiseless][0]:g}, k = {k[noiseless][0]:g}, so a "
            "fraction of it gives no error bar. Add an instrument, or change the truth or k_range."
        )
    if mock.scatter:
        # Drawn for every bin, so that another k_range or redshift leaves the rest of the data as it was.
        draws = [
            np.random.default_rng(seed_from(seed, "scatter", name, each)).normal(size=k.shape[1])
            for each in z[:, 0].tolist()
        ]
        power = power + np.where(kept, sigma, 0) * np.array(draws)
    units = run["power"].attrs
    bands = xr.Dataset(
        {"power": ("band", power[kept], units), "sigma": ("band", sigma[kept], units), "truth": run["theta"]},
        coords={"z": ("band", z[kept]), "k": ("band", k[kept], run["k"].attrs)},
    )
    write_netcdf(bands, observation, observation=mock, seed=seed, simulator=run.attrs["settings"])
