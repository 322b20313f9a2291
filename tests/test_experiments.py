"""Accuracy studies, cross-validation and designs in the ball, through Snakemake."""

import numpy as np
import pandas as pd
import pytest

from emupost import EmupostError, load_emulator


def test_the_first_papers_experiments(project):
    project.write_model(fault="return np.exp(a * k) + b * b")
    common = {"z": 8, "repeats": 3}
    project.set(
        {
            "designs.coarse": {"kind": "grid", "points_per_axis": 3},
            "designs.fine": {"kind": "grid", "points_per_axis": 9},
            "experiments": {
                "layout": {"kind": "designs", "designs": ["coarse", "train"]},
                "length": common
                | {"kind": "iterations", "train": "train", "test": "check", "model": "paper", "iterations": [3, 300]},
                "size": common
                | {"kind": "size", "train": ["coarse", "fine"], "test": "check", "models": ["interpolation"]},
                "along": common
                | {"kind": "sweep", "train": "fine", "parameter": "a", "values": [1, 3], "at": {"b": 1}},
            },
            "figures": {"dpi": 40},
        }
    ).run("experiments")
    layout, length, size, along = (
        pd.read_csv(project.results / f"experiments/{name}.csv") for name in project.study["experiments"]
    )
    assert layout.design.value_counts().to_dict() == {"train": 24, "coarse": 9}
    assert length.mse[1] < length.mse[0] / 10
    assert (length.mse_error > 0).all()
    assert size.mse[0] / size.mse[1] == pytest.approx(4**4, rel=0.7), "the error goes as the spacing squared"
    np.testing.assert_allclose(along.truth, np.exp(along.value * along.k) + 1)
    np.testing.assert_allclose(along.predicted, along.truth, rtol=0.01)


def test_cross_validation_in_the_ball(project):
    project.set(
        {"designs": {"train": {"kind": "lhs", "size": 30, "ball": True}}, "emulators.net.validate": {"folds": 3}}
    )
    project.set({"emulators.net.k_range": [0.15, 1], "observations.mock.k_range": [0.15, 1], "analyses.fit.verify": 20})
    project.set({"observations.mock.noise.fraction": 100}).run("results/toy/summary.csv", "validate")
    accuracy = pd.read_csv(project.results / "accuracy.csv").iloc[0]
    assert (accuracy.training_runs, accuracy.validation_runs) == (30, 30)
    assert project.summary("fit").verdict.a == "pass"
    assert 0 < accuracy.median_error < 1e-3
    for points in (project.load("datasets/train.nc").theta.values, project.load("chains/fit.nc").samples.values):
        radius = np.linalg.norm(points - [2, 0], axis=1) / 2
        assert radius.max() < 1 + 1e-6
        assert np.median(radius**2) == pytest.approx(0.5, abs=0.15)
    with pytest.raises(EmupostError, match="outside the ball"):
        project.set({"observations.mock.truth": {"a": 3.9, "b": 1.9}}).read()
    with pytest.raises(EmupostError, match="outside the ball"):
        load_emulator(project.results / "emulators/net").predict([3.9, 1.9])
