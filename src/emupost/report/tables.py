"""The table of constraints, as CSV and in the layout of Schmit & Pritchard's Table 1."""

import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import xarray as xr

from emupost.files import read_netcdf, write_text
from emupost.report.text import axis_label, latex_text, markdown_text, rounded_interval
from emupost.study.parameters import Parameter

_CAPTION = "Medians with the 16th and 84th percentiles."


def write_summary(
    parameters: list[Parameter], fits: list[Path], datasets: list[Path], csv: Path, markdown: Path, latex: Path
) -> None:
    records = {path.stem: read_netcdf(path) for path in fits}
    notes = [f"{name}: {note}" for name, fit in records.items() for note in json.loads(fit.attrs["notes"])]
    write_text(csv, pd.concat([_long_rows(name, fit) for name, fit in records.items()]).to_csv(index=False))
    write_text(markdown, _markdown(records, parameters, notes + failure_notes(datasets)))
    write_text(latex, _latex(records, parameters, notes))


def failure_notes(datasets: list[Path]) -> list[str]:
    failed = {path: ~read_netcdf(path)["ok"].all("z") for path in datasets}
    return [
        f"{path.stem}: {int(points.sum())} of {len(points)} points failed and were left out (see failures.csv)."
        for path, points in failed.items()
        if points.any()
    ]


def _long_rows(name: str, fit: xr.Dataset) -> pd.DataFrame:
    median, lower, upper = fit["constraint"].sel(percentile=[50, 16, 84]).values
    return pd.DataFrame(
        {
            "analysis": name,
            "parameter": fit["parameter"].values,
            "median": median,
            "lower": lower,
            "upper": upper,
            "ess": fit["ess"].values.astype(int),
            "chi2": float(fit["chi2"]),
            "bins": fit.sizes["band"],
        }
    )


def _wide_row(name: str, fit: xr.Dataset, text: Callable[[str], str], interval: Callable[..., str]) -> list[str]:
    redshifts = sorted(set(fit["z"].values))
    listed = ", ".join(f"{z:g}" for z in redshifts) if len(redshifts) < 6 else f"{redshifts[0]:g} to {redshifts[-1]:g}"
    constraints = fit["constraint"].sel(percentile=[50, 16, 84]).values.T
    cells = [interval(*rounded_interval(*constraint)) for constraint in constraints]
    return [text(name), listed, *cells, f"{float(fit['chi2']):.2f}", str(fit.sizes["band"])]


def _markdown(records: dict[str, xr.Dataset], parameters: list[Parameter], notes: list[str]) -> str:
    def interval(centre: str, plus: str, minus: str, exponent: int) -> str:
        return f"({centre} +{plus} -{minus})e{exponent}" if exponent else f"{centre} +{plus} -{minus}"

    titles = [markdown_text(each.name + f" ({each.unit})" * bool(each.unit)) for each in parameters]
    rows = [["Analysis", "z", *titles, "Best chi^2", "Bins"]]
    rows += [_wide_row(name, fit, markdown_text, interval) for name, fit in records.items()]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    table = "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
    return "\n\n".join([table, _CAPTION, *map(markdown_text, notes)]) + "\n"


def _latex(records: dict[str, xr.Dataset], parameters: list[Parameter], notes: list[str]) -> str:
    def interval(centre: str, plus: str, minus: str, exponent: int) -> str:
        value = f"{centre}^{{+{plus}}}_{{-{minus}}}"
        return rf"$({value}) \times 10^{{{exponent}}}$" if exponent else f"${value}$"

    head = ["Analysis", "$z$", *(f"${axis_label(each)}$" for each in parameters), r"$\chi^2_{\rm min}$", "Bins"]
    lines = [f"% {note}" for note in [_CAPTION, *notes]]
    lines += [rf"\begin{{tabular}}{{l{'c' * (len(head) - 1)}}}", r"\hline", " & ".join(head) + r" \\", r"\hline"]
    lines += [" & ".join(_wide_row(name, fit, latex_text, interval)) + r" \\[3pt]" for name, fit in records.items()]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])
