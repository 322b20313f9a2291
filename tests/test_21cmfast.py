"""The real 21cmFAST and 21cmSense, in a small box."""

import numpy as np
import py21cmfast as p21
import pytest
from helpers import small_box

from emupost import EmupostError, load_emulator
from emupost.simulators.fast21cm.spectrum import SpectrumEstimator

pytestmark = [pytest.mark.xdist_group("21cmfast"), pytest.mark.filterwarnings("ignore:Your model")]

FIDUCIAL = {"HII_EFF_FACTOR": 30, "R_BUBBLE_MAX": 15, "ION_Tvir_MIN": 4.477}


def simulator(folder, changes=None):
    return small_box(folder).set({"simulator.engine": "stock"} | (changes or {})).simulator()


@pytest.fixture(scope="module")
def run_at_8(tmp_path_factory):
    runner = simulator(tmp_path_factory.mktemp("box")).start([8.0])
    return lambda **changes: runner(FIDUCIAL | changes)[0]


def test_the_whole_workflow(tmp_path):
    project = small_box(tmp_path)
    printed = project.set(
        {
            "simulator.redshifts": [8, 9],
            "figures": None,
            "designs": {"lhs100": {"kind": "lhs", "size": 50}, "check": {"kind": "lhs", "size": 20}},
            "emulators": {"ann100": {"train": "lhs100", "validate": "check"}},
            "analyses": {"joint": {"emulator": "ann100", "observation": "hera331"}},
        }
    ).run()
    assert "At z = 9 the fast engine matches 21cmFAST" in printed
    summary = project.summary("joint")
    assert ((summary.lower < [30, 15, 4.477]) & (summary.upper > [30, 15, 4.477])).all()
    assert summary.upper.log10_T_vir - summary.lower.log10_T_vir < 0.75  # the prior's is 0.88
    runs = project.load("datasets/lhs100.nc")
    assert runs.ok.all()
    assert (runs.power.sel(z=8) == 0).all("k").any(), "a fully ionised box is a valid run"
    assert np.isfinite(
        np.loadtxt(project.results / "accuracy.csv", delimiter=",", skiprows=1, usecols=range(1, 6))
    ).all()
    emulator = load_emulator(project.results / "emulators/ann100")
    assert abs(emulator.predict(runs.theta, "neutral_fraction") - runs.neutral_fraction).max() < 0.1
    assert {path.name for path in tmp_path.iterdir()} == {".snakemake", "logs", "results", "study.yaml", "model.py"}


def test_a_run_equals_run_coeval_with_the_velocity_gradient(run_at_8, tmp_path):
    settings = small_box(tmp_path).study["simulator"]["settings"]
    inputs = p21.InputParameters.from_template("const-zeta", random_seed=1, M_MIN_in_Mass=False, **settings, **FIDUCIAL)
    (box,) = p21.run_coeval(inputs=inputs, out_redshifts=[8.0], write=False, cache=p21.OutputCache(tmp_path))
    estimator, run = SpectrumEstimator(32, 64), run_at_8()
    np.testing.assert_allclose(run["power"], estimator(box.include_dvdr_in_tau21()), rtol=1e-4)
    assert not np.allclose(run["power"], estimator(box.brightness_temp), rtol=0.02)
    assert run["neutral_fraction"] == pytest.approx(box.neutral_fraction.mean(), rel=1e-5)


@pytest.mark.parametrize("change", [{"HII_EFF_FACTOR": 20}, {"R_BUBBLE_MAX": 5}, {"ION_Tvir_MIN": 4.8}])
def test_each_parameter_moves_the_spectrum(run_at_8, change):
    moved, fiducial = run_at_8(**change), run_at_8()
    assert np.abs(moved["power"] / fiducial["power"] - 1).max() > 0.1
    assert moved["neutral_fraction"] > fiducial["neutral_fraction"]


def test_the_mean_free_path_acts_in_the_declared_steps(run_at_8, tmp_path):
    first, ratio = simulator(tmp_path).describe().steps["R_BUBBLE_MAX"]
    below, low, high = (run_at_8(R_BUBBLE_MAX=first * ratio**steps)["power"] for steps in (11.99, 12.01, 12.99))
    np.testing.assert_array_equal(low, high)
    assert not np.array_equal(below, low)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"simulator.settings.Omm": 0.3}, "no input 'Omm'. Did you mean 'OMm'"),
        ({"simulator.settings.HII_DIM": 32.5}, "takes a whole number"),
        ({"simulator.settings.MINIMIZE_MEMORY": "false"}, "takes true or false"),
        ({"simulator.settings.N_THREADS": 2}, "remove N_THREADS"),
        ({"parameters.1.range": [2, 30]}, "R_BUBBLE_MAX is > BOX_LEN/3"),
        ({"simulator.settings.M_TURN": 8}, "Did you mean 'M_TURN_STELLAR_FEEDBACK'"),
        ({"simulator.template": "Park2019"}, "Did you mean 'Park19'"),
        ({"parameters.0.input": "HMF"}, "HMF cannot be free"),
    ],
)
def test_settings_that_21cmfast_would_misread_are_refused(tmp_path, change, message):
    with pytest.raises(EmupostError, match=message):
        simulator(tmp_path, change).describe()
