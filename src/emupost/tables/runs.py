"""Reading a `table` design: points to simulate, or finished runs as long CSV, wide CSV or NetCDF."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import xarray as xr

from emupost.errors import EmupostError
from emupost.parameters import Space
from emupost.simulators import Description
from emupost.study.base import MAX_BINS
from emupost.study.designs import MAX_POINTS, TableDesign
from emupost.study.outputs import TableOutputs
from emupost.tables.text import Table, check_size, read_table

_MOST_SPARE_COLUMNS = 1  # such as a run's number
K_TOLERANCE = 1e-3  # relative: tables are often printed to four figures


@dataclass(frozen=True)
class Runs:
    theta: np.ndarray
    """(point, parameter)"""
    z: np.ndarray = field(default_factory=lambda: np.empty(0))
    k: np.ndarray = field(default_factory=lambda: np.empty(0))
    outputs: dict[str, np.ndarray] = field(default_factory=dict)
    """(point, z, k) or (point, z), with NaN for what is missing. Empty for points that are still to be simulated."""
    units: dict[str, str] = field(default_factory=dict)
    """Those that the file states, with k's under `k`."""

    def on_grid(self, z: Sequence[float], k: Sequence[float], where: object) -> "Runs":
        """Only these redshifts and bins, which must all be here."""
        at_z, at_k = _match("z", z, self.z, 1e-5, where), _match("k", k, self.k, K_TOLERANCE, where)
        outputs = {
            name: values[:, at_z][..., at_k] if values.ndim == 3 else values[:, at_z]
            for name, values in self.outputs.items()
        }
        return replace(self, z=np.array(z), k=np.array(k), outputs=outputs)


def describe_runs(runs: Runs, design: TableDesign) -> Description:
    units = runs.units | design.units
    k_unit = design.k_unit or units.pop("k", "")
    return Description(k=runs.k.tolist(), k_unit=k_unit, units=units, quantity=design.quantity, on_k=design.on_k())


def _match(name: str, wanted: Sequence[float], given: np.ndarray, tolerance: float, where: object) -> np.ndarray:
    """`given` increases."""
    nearest = np.searchsorted((given[1:] + given[:-1]) / 2, wanted)
    if not (close := np.isclose(given[nearest], wanted, rtol=tolerance, atol=0)).all():
        first = int(close.argmin())
        raise EmupostError(
            f"{where} has no {name} = {wanted[first]:g}; the nearest is {given[nearest[first]]:g}. "
            "All of a study's runs need the same redshifts and bins, in the same unit."
        )
    return nearest


def read_runs(design: TableDesign, space: Space) -> Runs:
    runs, place = (
        _read_netcdf(design, space) if design.file.suffix.lower() in (".nc", ".nc4") else _read_text(design, space)
    )
    if len(runs.theta) > MAX_POINTS:
        raise EmupostError(f"{design.file} has {len(runs.theta):,} points, more than the limit of {MAX_POINTS:,}.")
    if runs.z.size * runs.k.size > MAX_BINS:
        raise EmupostError(
            f"{design.file} has {runs.z.size * runs.k.size:,} bins in all, more than the limit of {MAX_BINS:,}."
        )
    if runs.outputs and (runs.z.min() < 0 or runs.k.min() <= 0):
        raise EmupostError(f"{design.file} has a negative redshift, or a k that is not above zero.")
    inside = ((runs.theta >= space.low) & (runs.theta <= space.high)).all(axis=1)
    if not inside.any() or (design.outside == "error" and not inside.all()):
        row = int(inside.argmin())
        raise EmupostError(
            f"{design.file}, {place(row)}: {space.describe(runs.theta[row])} is outside the parameters' ranges. "
            f"Of {len(inside)} points, {(~inside).sum()} are. Widen the ranges, or leave those out with outside: drop."
        )
    outputs = {
        name: 10 ** values[inside] if name in design.log10 else values[inside] for name, values in runs.outputs.items()
    }
    return replace(runs, theta=runs.theta[inside], outputs=outputs)


def _read_text(design: TableDesign, space: Space) -> tuple[Runs, Callable[[int], str]]:
    table = read_table(design.file, [*space.names, *design.columns.values()])
    theta = np.column_stack([table.column(design.columns.get(name, name)) for name in space.names])
    first_rows = np.arange(len(theta))
    if "{" in str(design.columns.get("power")):
        runs = _from_wide(table, design, theta)
    elif any(name in design.columns or table.find(name) is not None for name in {"power", "k"} - set(space.names)):
        point = pd.DataFrame(theta).groupby(list(range(len(space))), sort=False).ngroup().to_numpy()
        first_rows = np.unique(point, return_index=True)[1]
        runs = from_long(table, design, theta[first_rows], point, design.redshifts)
    elif table.cells.shape[1] > len(space) + _MOST_SPARE_COLUMNS:
        raise EmupostError(
            f"{design.file} has {table.cells.shape[1] - len(space)} columns besides the parameters. If they are "
            'spectra, name them, as in columns: {power: "P_z{z}_k{k}"}. To simulate these points, remove them.'
        )
    else:
        runs = Runs(theta)
    return runs, lambda row: f"line {table.cells.index[first_rows[row]]}"


def from_long(
    table: Table, layout: TableOutputs, theta: np.ndarray, point: np.ndarray, redshifts: list[float] | None
) -> Runs:
    """A row per point, redshift and bin. `point` gives each row's place in `theta`."""

    def column(name: str, gaps: bool = False) -> np.ndarray:
        return table.column(layout.columns.get(name, name), gaps=gaps)

    one_redshift = redshifts and len(redshifts) == 1 and "z" not in layout.columns and table.find("z") is None
    at_z, z = pd.factorize(np.repeat(redshifts or [], len(point)) if one_redshift else column("z"), sort=True)
    at_k, k = pd.factorize(column("k"), sort=True)
    shape = (len(theta), len(z), len(k))
    if np.prod(shape, dtype=float) > 2 * len(point):
        raise EmupostError(
            f"{table.path} has {len(z)} redshifts and {len(k)} values of k, but most runs lack most of them. "
            "Every run needs the same z and k, and the same parameter values on all its lines, to the last digit."
        )
    cell = np.ravel_multi_index((point, at_z, at_k), shape)
    table.refuse(
        pd.Index(cell).duplicated(), lambda row: "an earlier line has the same parameters, z and k. Remove one"
    )
    outputs = {}
    for name in layout.on_k():
        values = column(name, gaps=True)
        if name in layout.scalars:
            outputs[name], given = np.full(shape[:2], np.nan), ~np.isnan(values)
            outputs[name][point[given], at_z[given]] = values[given]
            varies = given & (outputs[name][point, at_z] != values)
            table.refuse(varies, lambda row, name=name: f"{name} changes with k. List it under spectra, not scalars")  # type: ignore[misc]
        else:
            outputs[name] = np.full(shape, np.nan)
            outputs[name].flat[cell] = values
    return Runs(theta, z, k, outputs)


def _from_wide(table: Table, design: TableDesign, theta: np.ndarray) -> Runs:
    """A row per point, with the redshift and bin in each column's name."""
    z, k, outputs = np.empty(0), np.empty(0), {}
    for name in design.on_k():
        pattern = str(design.columns.get(name, name))
        form = re.sub(r"\\\{([zk](?:_index)?)\\\}", r"(?P<\1>[0-9.]+(?:e[-+]?[0-9]+)?)", re.escape(pattern))
        found = {each: match for each in table.names if (match := re.fullmatch(form, each, re.IGNORECASE))}
        if not found:
            raise EmupostError(f"{table.path} has no column like '{pattern}'. Its last is '{table.names[-1]}'.")
        places = [_coordinate(table, "z", list(found.values()), design.redshifts)]
        if name not in design.scalars:
            places.append(_coordinate(table, "k", list(found.values()), design.k))
        if name == "power":
            z, k = map(np.unique, places)
        grid = pd.MultiIndex.from_product([z, k][: len(places)])
        order = grid.get_indexer(pd.MultiIndex.from_arrays(places))
        if sorted(order) != list(range(len(grid))):
            raise EmupostError(
                f"{table.path} has {len(found)} columns like '{pattern}', but needs one for each of {len(z)} redshifts"
                + f" and {len(k)} bins" * (len(places) - 1)
            )
        values = np.column_stack([table.column(each, gaps=True) for each in found])
        outputs[name] = values[:, np.argsort(order)].reshape(len(theta), *grid.levshape)
    return Runs(theta, z, k, outputs)


def _coordinate(table: Table, axis: str, matches: list[re.Match[str]], listed: list[float] | None) -> np.ndarray:
    """Each column's z or k: from its name, or from its rank among the columns and the list in the study file."""
    if axis in matches[0].groupdict():
        return np.array([float(match[axis]) for match in matches])
    indices, rank = np.unique(
        [float(match.groupdict().get(f"{axis}_index", 0)) for match in matches], return_inverse=True
    )
    if len(indices) != len(listed or ()):
        key = "redshifts" if axis == "z" else "k"
        raise EmupostError(
            f"{table.path}: put {{{axis}}} in the columns' pattern, or list {len(indices)} values under {key}."
        )
    return np.array(listed)[rank]


def _read_netcdf(design: TableDesign, space: Space) -> tuple[Runs, Callable[[int], str]]:
    check_size(design.file)
    try:
        data = xr.load_dataset(design.file, decode_times=False, decode_timedelta=False)
        data = data.rename(
            {theirs: ours for ours, theirs in design.columns.items() if theirs in {*data.variables, *data.dims}}
        )
        theta = np.column_stack(
            [
                data[name] if name in data else data["theta"].sel(parameter=design.columns.get(name, name))
                for name in space.names
            ]
        ).astype(float)
        runs = Runs(theta)
        if "power" in data:
            if not all(axis in data.indexes and data.indexes[axis].is_unique for axis in ("z", "k")):
                raise ValueError("z and k need distinct values")
            data = data.sortby(["z", "k"])
            names = list(design.on_k())
            outputs = {
                name: data[name].transpose("point", "z", *["k"] * (name not in design.scalars)).values.astype(float)
                for name in names
            }
            units = {name: data[name].attrs["units"] for name in ["k", *names] if "units" in data[name].attrs}
            runs = Runs(theta, data["z"].values.astype(float), data["k"].values.astype(float), outputs, units)
    except (KeyError, ValueError, OSError) as error:
        raise EmupostError(
            f"{design.file} should be NetCDF with theta(point, parameter), power(point, z, k) and the coordinates "
            f"parameter, z and k: {str(error).splitlines()[0]}"
        ) from None
    return runs, lambda row: f"point {row}"
