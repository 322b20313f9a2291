"""The noise files that 21cmSense writes."""

from pathlib import Path

import h5py
import numpy as np

from emupost.errors import EmupostError
from emupost.observations.bands import k_factor
from emupost.observations.readers import read_arrays
from emupost.simulators import Description
from emupost.tables.text import check_size

_TOTAL_NOISE = ("errs", "sample+thermal", "sample+thermal_noise")  # as its versions have named it


def read_sensitivity(path: Path) -> tuple[np.ndarray, str, np.ndarray]:
    """k, its unit, and the thermal noise plus sample variance in mK^2, which is infinite where unmeasured."""
    if h5py.is_hdf5(path):
        check_size(path)
        with h5py.File(path) as file:
            arrays = {name: file[name][()] for name in ("k", *_TOTAL_NOISE) if name in file}
            k, unit = arrays.get("k"), file.attrs.get("k_unit")
    else:
        arrays = read_arrays(path)
        k, unit = arrays.get("ks"), "h/Mpc"  # every version that wrote npz files used it
    sigma = next((arrays[name] for name in _TOTAL_NOISE if name in arrays), None)
    if (
        k is None
        or sigma is None
        or unit not in ("1/Mpc", "h/Mpc")
        or k.shape != sigma.shape
        or k.ndim != 1
        or len(k) < 2
    ):
        raise EmupostError(
            f"{path} is not a 21cmSense file: it needs k with its unit, and one of {', '.join(_TOTAL_NOISE)}."
        )
    if not ((np.diff(k) > 0).all() and (sigma > 0).all()):
        raise EmupostError(f"{path} must have increasing k, and noise that is above zero or infinite.")
    return k, unit, sigma


def rebinned_sensitivity(path: Path, description: Description) -> np.ndarray:
    """The noise in the simulator's bins. Each of the file's bins shares its inverse variance by overlap."""
    k, unit, sigma = read_sensitivity(path)
    middles = (k[1:] + k[:-1]) / 2
    edges = np.concatenate([[2 * k[0] - middles[0]], middles, [2 * k[-1] - middles[-1]]])
    edges = edges * k_factor(unit, description, str(path))
    weight = np.diff(np.interp(description.edges(), edges, np.concatenate([[0], np.cumsum(sigma**-2.0)])))
    with np.errstate(divide="ignore"):
        return weight.clip(0) ** -0.5
