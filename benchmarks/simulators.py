"""Seconds per run on one core for the other simulators, and seconds to load finished runs."""

import tempfile
import time
from pathlib import Path

import camb
import numpy as np
import pandas as pd
import py21cmfast as p21

from benchmarks.common import ROOT, Figure, draw, mean_seconds, simulator_of
from emupost.parameters import Space
from emupost.simulators.fast21cm.inputs import make_inputs
from emupost.simulators.fast21cm.spectrum import SpectrumEstimator
from emupost.study.designs import TableDesign
from emupost.study.reading import read_study
from emupost.tables.runs import read_runs


def _timed(function):
    started = time.perf_counter()
    return function(), time.perf_counter() - started


def _plain_camb(theta):
    h = theta["H0"] / 100
    inputs = camb.set_params(
        H0=theta["H0"], ombh2=theta["Omega_b"] * h**2, omch2=theta["Omega_cdm"] * h**2, redshifts=[0]
    )
    return camb.get_results(inputs).get_matter_power_spectrum(1e-3, 1, 200)


def measure():
    rng = np.random.default_rng(4)
    study = read_study(ROOT / "config/examples/matter-power.yaml")
    points = draw(study, 4, rng)
    yield Figure(
        "CAMB",
        mean_seconds(simulator_of(study).start([0.0]), points),
        "a plain call",
        mean_seconds(_plain_camb, points),
    )

    study = read_study(ROOT / "config/examples/park2019.yaml")
    (theta,), redshifts = draw(study, 1, rng), study.simulator.redshifts
    run = simulator_of(study).start(redshifts)
    ours, seconds = _timed(lambda: run(theta))
    boxes, direct = _timed(
        lambda: p21.run_coeval(inputs=make_inputs(study.simulator, theta), out_redshifts=redshifts, write=False)
    )
    yield Figure("the Park et al. example", seconds, "run_coeval", direct)
    theirs = [SpectrumEstimator(32, 96)(box.include_dvdr_in_tau21()) for box in boxes[::-1]]
    yield Figure(
        "  worst relative difference of a bin", np.abs(np.divide([each["power"] for each in ours], theirs) - 1).max()
    )

    space = Space(study.parameters)
    runs = pd.DataFrame({space.names[0]: rng.uniform(38, 42, 100_000)})
    bins = pd.MultiIndex.from_product([[8, 9], np.geomspace(0.1, 1, 10).round(4)], names=["z", "k"]).to_frame(
        index=False
    )
    power = rng.uniform(1, 50, (len(runs), len(bins))).round(5)
    layouts = {
        "wide": (
            runs.join(pd.DataFrame(power, columns=[f"P{z:g}_{k}" for z, k in bins.values])),
            {"power": "P{z}_{k}"},
        ),
        "long": (runs.merge(bins, how="cross").assign(power=power.ravel()), {}),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (frame, columns) in layouts.items():
            frame.to_csv(path := Path(folder, "runs.csv"), index=False)
            design = TableDesign(kind="table", file=path, columns=columns)
            seconds = _timed(lambda design=design: read_runs(design, space))[1]
            yield Figure(
                f"100,000 runs of 20 bins, {name} CSV",
                seconds,
                "bare read_csv",
                _timed(lambda path=path: pd.read_csv(path))[1],
            )
