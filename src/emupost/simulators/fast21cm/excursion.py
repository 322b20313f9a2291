"""The fast engine: 21cmFAST's excursion-set step for a constant ionising efficiency, as one threshold per radius.

A cell is ionised if, at some filter radius R, zeta f_coll(delta_R) exceeds one once its box mean is scaled to the
mass function's. Otherwise the same quantity at the cell scale is its ionised fraction. The filtered densities delta_R
do not depend on the parameters and f_coll rises with them, so a point needs no filtering of its own.

21cmFAST interpolates ln f_coll linearly between 400 densities that span each filtered box. That changes the
numbers, so it is done here too: a cell's density is stored as its place among those nodes, in 16 bits.
"""

import math
from collections.abc import Mapping

import numpy as np

from emupost.simulators.fast21cm.compiled import compiled
from emupost.simulators.fast21cm.fields import Fields

NODES = 400
CODES_PER_INTERVAL = 164  # the most that fit in 16 bits
WEIGHTS_PER_INTERVAL = 32  # of the histogram from which f_coll's box mean follows
RADIUS_RATIO = 1.1
CELL_RADIUS = 0.620350491  # of the sphere with a cell's volume, in cells

_BARRIER = 1.686
_NEVER = 2**16 - 1
_TILE = 65_536


def least_radius(cells: int, length: float) -> float:
    """The first filter radius in Mpc. The rest follow in steps of `RADIUS_RATIO`."""
    return CELL_RADIUS * max(1, length / cells)


def count_radii(mean_free_path: float, cells: int, length: float) -> int:
    ratio = min(mean_free_path, CELL_RADIUS * length) / least_radius(cells, length)
    return max(1, int(math.log(ratio) / math.log(RADIUS_RATIO) + 1))


def array_names(radii: int) -> list[str]:
    """What the engine needs in the store. `excursion_tables.py` makes them."""
    return ["box", "sources", *(f"{name}{radii}" for name in ("codes", "weights", "scales"))]


def stored_box(fields: Fields) -> tuple[int, float] | None:
    """The cells along a side and its length, without asking 21cmFAST."""
    return (int(fields.load("box")[0]), float(fields.load("box")[1])) if fields.has("box") else None


class ExcursionSet:
    def __init__(self, fields: Fields, radii: int, fixed: Mapping[str, float]) -> None:
        box, self._sources, self._codes, self._weights, self._scales = map(fields.load, array_names(radii))
        self.cells, self.length, self._growth = int(box[0]), float(box[1]), float(box[2])
        self._fixed = fixed
        self._neutral = np.empty((self.cells,) * 3, np.float32)

    def __call__(self, theta: dict[str, float]) -> np.ndarray:
        """Each cell's neutral fraction, in an array that the next call overwrites."""
        values = {**self._fixed, **theta}
        log_t_vir, *columns = self._sources
        log_mass, sigma_min, log_collapsed = (np.interp(values["ION_Tvir_MIN"], log_t_vir, each) for each in columns)
        radii = count_radii(values["R_BUBBLE_MAX"], self.cells, self.length)
        lowest, highest, sigma, log_filter_mass = self._scales[:, :radii]
        # A filter that holds less than the smallest source's mass is not used.
        first = int(np.count_nonzero((log_filter_mass < log_mass) | (sigma >= sigma_min)))
        width = math.sqrt(2) * self._growth * np.sqrt(sigma_min**2 - sigma[first:] ** 2)
        zeta = values["HII_EFF_FACTOR"]
        photons = _log_photons(
            lowest[first:], highest[first:], width, self._weights[first:radii], zeta, math.exp(log_collapsed)
        )
        residual = _residual_fractions(photons[0] if first == 0 else np.full(NODES, -100.0))
        _ionise(self._codes[first:radii], _thresholds(photons), self._codes[0], residual, self._neutral.reshape(-1))
        return self._neutral


@compiled
def _log_photons(
    lowest: np.ndarray, highest: np.ndarray, width: np.ndarray, weights: np.ndarray, zeta: float, collapsed: float
) -> np.ndarray:
    """ln of the ionising photons per atom at each (radius, node), scaled to a box mean of zeta x `collapsed`."""
    table = np.empty((len(width), NODES))
    for radius in range(len(width)):
        logs = table[radius]
        for node in range(NODES):
            density = lowest[radius] + (highest[radius] - lowest[radius]) * node / (NODES - 1)
            logs[node] = max(math.log(zeta * math.erfc(max((_BARRIER - density) / width[radius], 0))), -40)
        # Within an interval the function is geometric, so its weighted sum is a polynomial in one ratio.
        ratios, sums = np.exp((logs[1:] - logs[:-1]) / WEIGHTS_PER_INTERVAL), np.zeros(NODES - 1)
        for power in range(WEIGHTS_PER_INTERVAL, -1, -1):
            for interval in range(NODES - 1):
                sums[interval] = sums[interval] * ratios[interval] + weights[radius, power, interval]
        logs += math.log(zeta * collapsed / max((sums * np.exp(logs[:-1])).sum(), 1e-7))
    return table


@compiled
def _thresholds(photons: np.ndarray) -> np.ndarray:
    """For each radius, the least code with more than one photon per atom."""
    thresholds = np.zeros(len(photons), np.uint16)
    for radius, logs in enumerate(photons):
        above = np.count_nonzero(logs <= 0)
        if above == NODES:
            thresholds[radius] = _NEVER
        elif above > 0:
            place = above - logs[above] / (logs[above] - logs[above - 1])
            thresholds[radius] = round(place * CODES_PER_INTERVAL)
    return thresholds


@compiled
def _residual_fractions(logs: np.ndarray) -> np.ndarray:
    """The neutral fraction of a cell that no bubble reaches, for each code at the cell scale."""
    residual = np.zeros(_NEVER + 1, np.float32)  # the last stands for a cell in a bubble
    for interval in range(NODES - 1):
        if logs[interval] > 0:
            break
        ratio = math.exp((logs[interval + 1] - logs[interval]) / CODES_PER_INTERVAL)
        photons = math.exp(logs[interval]) * math.sqrt(ratio)
        for code in range(interval * CODES_PER_INTERVAL, (interval + 1) * CODES_PER_INTERVAL):
            residual[code] = max(1 - photons, 0)
            photons *= ratio
    return residual


@compiled
def _ionise(
    codes: np.ndarray, thresholds: np.ndarray, cell_codes: np.ndarray, residual: np.ndarray, neutral: np.ndarray
) -> None:
    """One pass over the (radius, cell) codes, a cache-sized tile at a time. Memory sets its speed."""
    active = np.flatnonzero(thresholds != _NEVER)
    index = np.empty(_TILE, np.uint16)
    for start in range(0, len(neutral), _TILE):
        end = start + _TILE
        tile, own = neutral[start:end], cell_codes[start:end]
        for cell in range(len(tile)):
            index[cell] = own[cell]
        for first in range(0, len(active), 4):  # four streams at once keep the memory bus busy
            four = active[np.minimum(np.arange(first, first + 4), len(active) - 1)]
            a, b, c, d = (
                codes[four[0], start:end],
                codes[four[1], start:end],
                codes[four[2], start:end],
                codes[four[3], start:end],
            )
            least_a, least_b, least_c, least_d = thresholds[four]
            for cell in range(len(tile)):
                bubble = (a[cell] >= least_a) | (b[cell] >= least_b) | (c[cell] >= least_c) | (d[cell] >= least_d)
                index[cell] |= np.uint16(_NEVER) * np.uint16(bubble)
        for cell in range(len(tile)):
            tile[cell] = residual[index[cell]]
