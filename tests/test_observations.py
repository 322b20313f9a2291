"""Band powers from files, and how they meet the emulator's bins."""

import h5py
import numpy as np
import pandas as pd
import pytest
from getdist import loadMCSamples
from helpers import K
from pydantic import TypeAdapter

from emupost import EmupostError
from emupost.observations.bands import projections
from emupost.observations.observe import measured_bands
from emupost.observations.sensitivity_files import rebinned_sensitivity
from emupost.simulators import Description
from emupost.study.observations import Observation

GRID = np.geomspace(0.05, 2, 40)


def describe(**changes):
    return Description(**{"k": GRID.tolist(), "k_unit": "1/Mpc", "units": {}, "quantity": "P", "h": 0.7} | changes)


@pytest.fixture
def read(tmp_path):
    def read(text, files=None, **keys):
        for name, content in ({"data.csv": text} | (files or {})).items():
            (tmp_path / name).write_text(content)
        given = {"file": "data.csv", "k_unit": "1/Mpc"} | keys
        spec = TypeAdapter(Observation).validate_python(given, context={"folder": tmp_path})
        return measured_bands("data", spec, [7.93, 9])

    return read


def test_rows_are_sorted_with_their_covariance_and_windows_and_gaps_dropped(read):
    bands = read(
        "Power;K;z\n5;0,4;9\n;0,3;9\n6;0,2;9\n7;0,5;7,92876\n",
        {"c": "4 0 1 0\n0 1 0 0\n1 0 9 0\n0 0 0 16\n", "w": "1 2\n0 0\n3 4\n5 6\n", "k": "0.1\n0.6\n"},
        covariance="c",
        window={"file": "w", "k": "k"},
    )
    assert (bands.z.values.tolist(), bands.value.values.tolist()) == ([7.93, 9, 9], [7, 6, 5])
    assert bands.covariance.values.tolist() == [[16, 0, 0], [0, 9, 1], [0, 1, 4]]
    assert bands.window.values.tolist() == [[5, 6], [3, 4], [1, 2]]


@pytest.mark.parametrize("k_unit", ["1/Mpc", "h/Mpc"])
@pytest.mark.parametrize("quantity", ["P", "Delta2"])
def test_the_model_is_interpolated_and_converted_to_the_datas_units(read, k_unit, quantity):
    bands = read("k,power,sigma\n0.123,1,1\n0.777,1,1\n", z=9, k_unit=k_unit, quantity=quantity)
    (projection,) = projections(bands, describe(), "data")
    h = 0.7 if k_unit == "h/Mpc" else 1
    k = np.array([0.123, 0.777]) * h
    expected = k**-1.5 * (h**3 if quantity == "P" else k**3 / (2 * np.pi**2))
    np.testing.assert_allclose(projection.at_nodes(GRID**-1.5) @ projection.to_bands, expected, rtol=1e-4)


def test_a_window_may_reach_one_percent_outside_and_is_not_renormalised(read):
    def bands(outside):
        files = {"w": f"-0.1 1.2 {outside}\n", "k": "0.2\n0.3\n5\n"}
        return read("k,power,sigma\n0.3,1,1\n", files, z=9, window={"file": "w", "k": "k"})

    (projection,) = projections(bands(0.01), describe(), "data")
    assert projection.at_nodes(np.ones(40)) @ projection.to_bands == pytest.approx(1.1)
    with pytest.raises(EmupostError, match=r"the band at z = 9, k = 0\.3 has 1\.5% of its window outside"):
        projections(bands(-0.02), describe(), "data")


@pytest.mark.parametrize(
    ("text", "keys", "simulator", "message"),
    [
        ("z,k,power,sigma\n9,2.1,1,1\n", {}, {}, "k = 2.1 lies outside the emulator's k"),
        ("z,k,power,sigma\n8,1,1,1\n", {}, {}, "z = 8, which is not within 0.01"),
        ("z,k,power,sigma\n9,1,1,0\n", {}, {}, "line 2: the error is 0"),
        ("z,k,power,sigma\n9,1,1,1\n9,1,1,1\n", {}, {}, "line 3: this repeats an earlier line"),
        ("z,k,power,sigma\n9,1,1,inf\n", {}, {}, "no measured bin"),
        ("k,power,sigma\n1,1,1\n", {}, {}, "Give the observation a z"),
        ("z,k,power,sigma\n9,1,1,1\n", {"k_unit": None}, {}, "state the file's k_unit"),
        ("z,k,power,sigma\n9,1,1,1\n", {"k_unit": "h/Mpc"}, {"h": None}, "Emulate in the data's units"),
        ("z,k,power,sigma\n9,1,1,1\n", {"quantity": "P"}, {"quantity": None}, "say what the simulator's power is"),
        ("z,k,power\n9,1,1\n9,2,1\n", {"covariance": "c"}, {}, "positive definite"),
    ],
)
def test_what_cannot_be_fitted_is_refused(read, text, keys, simulator, message):
    with pytest.raises(ValueError, match=message):
        projections(read(text, {"c": "1 2\n2 1\n"}, **keys), describe(**simulator), "data")


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "noise.npz", ks=np.array([{}]))
    with pytest.raises(EmupostError, match="plain arrays"):
        rebinned_sensitivity(tmp_path / "noise.npz", describe())


def test_sensitivity_files_are_rebinned_in_their_own_unit(tmp_path):
    k, sigma = np.arange(1, 5) / 10, np.array([np.inf, 3, 4, 8])
    np.savez(tmp_path / "old.npz", ks=k / 0.7, errs=sigma)
    with h5py.File(tmp_path / "new.h5", "w") as file:
        file["k"], file["sample+thermal"], file.attrs["k_unit"] = k, sigma, "1/Mpc"
    bins = describe(k=[0.1, 0.25, 0.37], k_edges=[0.06, 0.14, 0.35, 0.4])
    for name in ("old.npz", "new.h5"):
        np.testing.assert_allclose(rebinned_sensitivity(tmp_path / name, bins), [np.inf, 2.4, 8 * np.sqrt(2)])


def test_real_data_priors_nuisance_and_derived_parameters_in_one_study(project):
    project.write_model(fault="return {'power': 10 + a + 4 * b * k, 'level': a}")
    (project.folder / "extras.py").write_text(
        "def offset(k, power, theta): return power + theta['c']\ndef total(theta): return theta['a'] + theta['b']"
    )
    (project.folder / "bands.csv").write_text("k,power,sigma\n" + "".join(f"{k},{12.5 + 2 * k},0.1\n" for k in K))
    (project.folder / "wrong.csv").write_text("k,power,sigma\n0.1,9,0.1\n0.2,15,0.1\n0.4,9,0.1\n")
    real = {"file": "bands.csv", "z": 8, "k_unit": "1/Mpc"}
    project.set(
        {
            "designs.train.size": 40,
            "observations": {
                "bands": real | {"model": "extras.py:offset", "nuisance": [{"name": "c", "range": [-3, 3]}]},
                "level": {"output": "level", "z": 8, "value": 2, "sigma": 0.2},
                "ceiling": {"output": "level", "z": 8, "value": 2, "sigma": 0.1, "likelihood": "upper_limit"},
                "wrong": real | {"file": "wrong.csv"},
            },
            "analyses": {
                "both": {"emulator": "net", "observation": ["bands", "level"], "derived": ["level", "extras.py:total"]},
                "held": {
                    "emulator": "net",
                    "observation": "bands",
                    "fixed": {"b": 0.5},
                    "priors": {"c": {"kind": "gaussian", "mean": 1, "sigma": 0.3}},
                },
                "torn": {
                    "emulator": "net",
                    "observation": "level",
                    "priors": {"a": {"kind": "gaussian", "mean": 0.5, "sigma": 0.01}},
                },
                "limit": {"emulator": "net", "observation": "ceiling"},
                "bad": {"emulator": "net", "observation": "wrong"},
            },
            "figures": {"dpi": 40},
        }
    )
    project.set({f"analyses.{name}.verify": 0 for name in ("limit", "bad", "torn")})
    project.run(
        "sample", "results/toy/summary.csv", "results/toy/figures/corner.png", "results/toy/figures/fit_both.png"
    )
    assert {project.summary(name).verdict.iloc[0] for name in ("both", "held")} == {"pass"}

    def check(analysis, name, mean, sigma):
        found = project.summary(analysis).loc[name]
        assert [found.lower, found["median"], found.upper] == pytest.approx(
            mean + sigma * np.arange(-1, 2), abs=0.08 * sigma
        )

    matrix = np.array([[10, 40 * k, 10] for k in K] + [[5, 0, 0]])
    covariance = np.linalg.inv(matrix.T @ matrix)
    for name, weights in {"a": [1, 0, 0], "c": [0, 0, 1], "level_z8": [1, 0, 0], "total": [1, 1, 0]}.items():
        check("both", name, np.dot(weights, [2, 0.5, 0.5]), np.sqrt(weights @ covariance @ weights))
    check("held", "a", 1.5, np.hypot(0.3, 0.05))
    limit = project.summary("limit")
    assert limit.kind.tolist() == ["upper_limit", "unconstrained"]
    assert limit.limit.a == pytest.approx(1.91, abs=0.03)
    text = (project.results / "summary.md").read_text()
    assert all(words in text for words in ("< 1.9", "unconstrained", "0.5 (fixed)", "bad: the best fit is bad"))
    assert text.count("best fit is bad") == 2
    assert "torn: the best fit is bad" in text
    names = loadMCSamples(str(project.results / "chains/both"), no_cache=True).getParamNames()
    with (project.folder / "extras.py").open("a") as file:
        file.write("\n# edited")
    project.run("observe")
    assert "Sampling held" in project.run("sample", "--dry-run")
    assert (names.getRunningNames(), names.getDerivedNames()) == (["a", "b", "c"], ["level_z8", "total"])


def test_bins_too_coarse_for_the_data_are_refused(project):
    project.write_model(fault="return (1 + a) * k ** (b / 10 - 3)")
    rows = "".join(f"{k},{3 * k**-3},{0.03 * k**-3}\n" for k in (0.14, 0.28, 0.56))
    (project.folder / "bands.csv").write_text("k,power,sigma\n" + rows)
    project.set({"observations.mock": {"file": "bands.csv", "z": 8, "k_unit": "1/Mpc"}, "emulators.net.model": "gp"})
    assert "bins are too coarse" in project.run("sample", succeeds=False)


def test_survey_designs_are_compared(project):
    (project.folder / "antennas.txt").write_text("".join(f"{15 * x} {15 * y}\n" for x in range(6) for y in range(6)))
    array = {"antennas": "antennas.txt", "dish_size": 14, "latitude": -30}
    surveys = {"hera": {"instrument": "HERA331", "foregrounds": "optimistic"}, "own": {"array": array, "bandwidth": 10}}
    project.set({"simulator.units": {"power": "mK^2"}, "simulator.quantity": "Delta2"})
    project.set(
        {"observations": {name: {"truth": {"a": 2, "b": 0.5}, "noise": noise} for name, noise in surveys.items()}}
    )
    project.set({"analyses": {name: {"emulator": "net", "observation": name, "verify": 0} for name in surveys}})
    project.run("results/toy/forecast.csv")
    table = pd.read_csv(project.results / "forecast.csv", index_col="analysis")
    assert table.instrument.tolist() == ["HERA331", "antennas.txt"]
    assert table.signal_to_noise.hera > 5 * table.signal_to_noise.own
    assert table.sigma_a.hera < table.sigma_a.own / 2
