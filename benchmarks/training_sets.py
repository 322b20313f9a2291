"""Training sets at three redshifts through Snakemake on two cores, once the fields exist."""

import tempfile
from pathlib import Path

import xarray as xr

from benchmarks.common import DEFAULT, Figure, run_workflow


def measure():
    study = {key: DEFAULT[key] for key in ("name", "simulator", "parameters")}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stock = study | {"simulator": study["simulator"] | {"engine": "stock"}}
        run_workflow(stock | {"designs": {"few": {"kind": "lhs", "size": 6}}}, folder)
        stock_seconds = xr.load_dataset(folder / "results/reionization/datasets/few.nc").seconds.mean().item()
        run_workflow(study | {"designs": {"few": {"kind": "lhs", "size": 6}}}, folder)
        for size in (1000, 10_000):
            seconds, memory = run_workflow(study | {"designs": {f"lhs{size}": {"kind": "lhs", "size": size}}}, folder)
            simulating = xr.load_dataset(folder / f"results/reionization/datasets/lhs{size}.nc").seconds.sum().item()
            yield Figure(
                f"{size:,} points, seconds", seconds, "stock, scaled from 6 points", stock_seconds * size * 3 / 2
            )
            yield Figure("  share of both cores' time outside the runs", 1 - simulating / (2 * seconds))
            yield Figure("  largest process, GB", memory)
