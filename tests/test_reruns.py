"""Each row of the rerun table in docs/results.md, by the jobs and the simulator calls that it causes."""

import shutil

import pytest
import yaml
from helpers import ROOT, Project, jobs

pytestmark = pytest.mark.xdist_group("reruns")

TWO_OF_EACH = {
    "figures": {"dpi": 30},
    "emulators.other": {"train": "train", "validate": "check"},
    "observations.wide": {"truth": {"a": 2, "b": 0.5}, "noise": {"fraction": 0.05}},
    "analyses.second": {"emulator": "other", "observation": "wide", "verify": 0},
}
PAGE = {"Writing the report"}
TABLE = PAGE | {"Tabulating the constraints"}
FORECAST = {"Comparing the survey designs"}
CORNERS = FORECAST | {
    "Testing the error of net",
    "Testing the error of other",
    "Drawing corner_fit",
    "Drawing corner_second",
    "Drawing corner",
}
SECOND_CHAIN = (
    TABLE
    | FORECAST
    | {
        "Labelling the chain of second",
        "Sampling second",
        "Tabulating the verdicts",
        "Drawing corner_second",
        "Drawing the fit of second",
        "Drawing corner",
    }
)
RUNS = 24 + 16 + 4 + 1  # two designs, the ends of two ranges, and the truth that both mocks share


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reruns")).set(TWO_OF_EACH)
    everything = jobs(project.run())
    calls = project.calls()
    assert len(calls) == len(set(calls)) == RUNS
    backup = tmp_path_factory.mktemp("backup") / "copy"
    shutil.copytree(project.folder, backup)
    return project.folder, backup, everything


@pytest.fixture
def done(first_run):
    """The finished study, as it was after its first run."""
    folder, backup, _ = first_run
    shutil.rmtree(folder)
    shutil.copytree(backup, folder)
    return Project(folder).set(TWO_OF_EACH)


def test_nothing_a_comment_or_key_order_runs_nothing(done):
    assert "Nothing to be done" in done.run()
    reordered = done.folder / "reordered.yaml"
    reordered.write_text("# a comment\n" + yaml.safe_dump(done.study, sort_keys=True))
    assert "Nothing to be done" in done.run(file=reordered)
    assert done.calls() == []


def test_a_label_redraws(done):
    done.set({"parameters.0.label": r"\alpha"})
    assert jobs(done.run()) == CORNERS | TABLE | {"Labelling the chain of fit", "Labelling the chain of second"}
    assert r"$\alpha$" in (done.results / "summary.tex").read_text()
    assert done.calls() == []


def test_a_figure_option_redraws(done):
    done.set({"figures": {"dpi": 50}})
    assert jobs(done.run("--dry-run")) == CORNERS | PAGE | {"Drawing the fit of fit", "Drawing the fit of second"}


@pytest.mark.parametrize(
    ("change", "earlier_jobs"),
    [
        ({"analyses.second.emulator_error": "ignore"}, set()),
        ({"observations.wide.noise.fraction": 0.1}, {"Making the observation wide"}),
        ({"observations.wide.k_range": [0.15, 1]}, {"Making the observation wide"}),
        (
            {"emulators.other.model": "paper"},
            {
                "Training other at z = 8",
                "Validating other",
                "Testing the error of other",
                "Tabulating the emulators' accuracy",
            },
        ),
    ],
)
def test_an_analysis_observation_or_emulator_reruns_its_own_chain(done, change, earlier_jobs):
    before = done.summary("second")
    assert jobs(done.set(change).run()) == earlier_jobs | SECOND_CHAIN
    assert not done.summary("second").equals(before)
    assert done.calls() == []


@pytest.mark.parametrize(
    ("change", "new_runs", "designs"),
    [
        ({"designs.new": {"kind": "random", "size": 5}}, 5, {"new"}),
        ({"designs.more": {"kind": "lhs", "size": 7, "extends": "train"}}, 7, {"more"}),
        ({"designs.check.size": 25}, 9, {"check"}),
        ({"simulator.redshifts": [8, 9]}, RUNS - 1, {"train", "check", "_ends"}),  # the truth is a later stage
    ],
)
def test_only_new_simulations_run(done, change, new_runs, designs):
    ran = jobs(done.set(change).run("simulate"))
    assert {job.split()[1] for job in ran if job.startswith("Simulating")} == designs
    assert len(done.calls()) == new_runs


def test_batch_size_name_seed_and_forceall_cost_no_simulation(done, first_run):
    assert len([job for job in jobs(done.set({"simulator.batch_size": 8}).run("simulate")) if "train at" in job]) == 3
    assert "Gathering train" in jobs(done.run("simulate", "--forceall"))
    assert "Gathering train" in jobs(done.set({"name": "renamed"}).run("simulate"))
    assert done.calls() == []


def test_seed_reruns_from_training_on(done):
    ran = jobs(done.run("--dry-run", "--config", "seed=2"))
    assert {"Training net at z = 8", "Making the observation mock", "Sampling fit"} <= ran
    assert not any(job.startswith(("Choosing", "Simulating", "Gathering")) for job in ran)


def test_an_edit_is_noticed_without_snakemakes_records(done, first_run):
    shutil.rmtree(done.folder / ".snakemake")
    done.set({"observations.mock.noise.fraction": 0.5})
    assert jobs(done.run("--dry-run")) == first_run[2]
    done.run("simulate", "observe")
    mock = done.load("observations/mock.nc")
    assert (mock.sigma == 0.5 * mock.power).all()
    assert done.calls() == []


def test_a_setting_reruns_everything_and_undoing_it_simulates_nothing(done, first_run):
    before = done.load("datasets/train.nc").power
    done.set({"simulator.settings": {"offset": 11}})
    untouched = {job for job in first_run[2] if job.startswith("Choosing")}
    assert jobs(done.run("--dry-run")) == first_run[2] - untouched
    done.run("simulate", "observe")
    assert len(done.calls()) == RUNS
    assert abs(done.load("datasets/train.nc").power - before - 1).max() < 1e-12
    done.set({"simulator.settings": None}).run("simulate", "observe")
    assert done.calls() == []
    assert done.load("datasets/train.nc").power.equals(before)


def test_an_upgrade_reruns_the_stages_after_gathering(done, first_run, tmp_path):
    shutil.copytree(ROOT / "src/emupost", tmp_path / "emupost")
    with (tmp_path / "emupost/errors.py").open("a") as file:
        file.write("# a newer emupost\n")
    ran = jobs(done.run("--dry-run", environment={"PYTHONPATH": str(tmp_path)}))
    early = ("Choosing", "Preparing", "Checking", "Simulating", "Gathering")
    assert ran == {job for job in first_run[2] if not job.startswith(early)}


def test_an_edited_simulator_simulates_again(done):
    done.write_model(fault="a += 1")
    done.run("simulate", "observe")
    assert len(done.calls()) == RUNS
