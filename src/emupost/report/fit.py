"""The data against the posterior's predictions."""

import math
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from emupost.files import read_netcdf
from emupost.report.style import COLOURS, save_figure
from emupost.report.text import maths_text, with_unit


def draw_fit(dpi: int, fit: Path, figure: list[Path]) -> None:
    record = read_netcdf(fit)
    redshifts = np.unique(record["z"])
    columns = min(len(redshifts), 3 if len(redshifts) < 10 else 6)
    rows = math.ceil(len(redshifts) / columns)
    canvas = Figure(figsize=(max(4.6, 3.4 * columns), 0.5 + 3 * rows), layout="constrained")
    for index, z in enumerate(redshifts, start=1):
        axes = canvas.add_subplot(rows, columns, index, title=f"$z = {z:g}$")
        _draw_panel(axes, record.isel(band=record["z"].values == z))
    canvas.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=2 * min(columns, 2), frameon=False
    )
    save_figure(canvas, figure, dpi)


def _draw_panel(axes: Axes, bands: xr.Dataset) -> None:
    k, data = bands["k"].values, bands["power"].values
    lowest, low, median, high, highest = bands["prediction"].values
    axes.fill_between(k, lowest, highest, color=COLOURS[0], alpha=0.2, lw=0, label="posterior, 95%")
    axes.fill_between(k, low, high, color=COLOURS[0], alpha=0.45, lw=0, label="posterior, 68%")
    axes.plot(k, median, color=COLOURS[0], label="posterior median")
    axes.errorbar(k, data, bands["sigma"].values, fmt="o", color="black", ms=3, lw=0.8, label="data")
    unit = bands["power"].attrs["units"]
    axes.set(
        xscale="log",
        yscale="log" if min(data.min(), lowest.min()) > 0 and data.max() > 10 * data.min() else "linear",
        xlabel=f"${with_unit('k', bands['k'].attrs['units'])}$",
        ylabel=f"${with_unit(power_symbol(unit), unit)}$",
    )
    if k.max() < 30 * k.min():
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())


def power_symbol(unit: str) -> str:
    return r"\Delta^2" if unit == "mK^2" else "P" if "Mpc" in unit else maths_text("power")
