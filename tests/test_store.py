import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emupost import EmupostError
from emupost.digests import digest
from emupost.store import Run, Shelf, Writer

IDENTITY = {"kind": "python", "inputs": ["a", "b"]}
POINTS = np.array([[1.0, 0.0], [2.0, 1.0], [3.0, -1.0]])


def success(point):
    return Run({"power": np.array([point]), "mean": np.array([point[0]])})


@given(
    points=st.lists(st.tuples(*[st.floats(allow_nan=False)] * 2), min_size=1, max_size=12, unique=True),
    shard_size=st.integers(1, 5),
)
def test_what_is_saved_is_found_exactly_and_nothing_else(tmp_path_factory, points, shard_size):
    store, points = tmp_path_factory.mktemp("store"), np.array(points)
    for start in range(1, len(points), shard_size):
        Shelf(store, IDENTITY, [8]).save([(point, success(point)) for point in points[start : start + shard_size]])
    unsaved, *found = Shelf(store, IDENTITY, [8]).find(points)
    assert unsaved is None
    assert [run.outputs["power"].tolist() for run in found] == points[1:, None].tolist()
    assert not any(Shelf(store, IDENTITY, [9]).find(points))
    assert not any(Shelf(store, IDENTITY | {"seed": 2}, [8]).find(points))


def test_a_draft_is_taken_over_by_its_own_restart_or_when_abandoned(tmp_path):
    shelf = Shelf(tmp_path, IDENTITY, [8])
    for point, job in zip(POINTS, ["restarted", "abandoned", "running"], strict=True):
        shelf.save([(point, success(point))], draft=digest(job))
    os.utime(*shelf.drafts(digest("abandoned")), (0, 0))
    Writer(shelf, "restarted")
    assert [run is not None for run in shelf.find(POINTS)] == [True, True, False]


def test_a_failure_is_kept_until_a_retry_and_loses_to_a_success(tmp_path):
    Shelf(tmp_path, IDENTITY, [8]).save([(POINTS[0], Run(reason="NaN")), (POINTS[1], success(POINTS[1]))])
    assert Shelf(tmp_path, IDENTITY, [8]).find(POINTS)[0].reason == "NaN"
    retried = Shelf(tmp_path, IDENTITY, [8], retry=1)
    assert [run is None for run in retried.find(POINTS)] == [True, False, True]
    retried.save([(POINTS[0], success(POINTS[0]))])
    assert Shelf(tmp_path, IDENTITY, [8]).find(POINTS)[0].reason == ""


def test_a_truncated_shard_is_reported_set_aside_and_redone(project, caplog):
    project.source().get(POINTS, [8], 4, "test")
    (shard,) = project.folder.glob("store/*/z8/*.npz")
    shard.write_bytes(shard.read_bytes()[:-100])
    assert all(run.outputs for run in project.source().get(POINTS, [8], 4, "test"))
    assert len(project.calls()) == 6
    assert shard.with_suffix(".damaged").exists()
    assert "is damaged" in caplog.text


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    shelf = Shelf(tmp_path, IDENTITY, [8])
    shelf.folder.mkdir(parents=True)
    np.savez(shelf.folder / "new.npz", format=99)
    with pytest.raises(EmupostError, match="Upgrade emupost"):
        shelf.find(POINTS)
    assert (shelf.folder / "new.npz").exists()


@pytest.mark.parametrize(
    ("fault", "reason", "stored"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero (model.py, line 9)", True),
        ("return", "returned None", True),
        ("return k * np.nan", "power holds NaN", True),
        ("return k[:2]", "power has shape (2,), but there are 4 values of k", True),
        ("return {'spectrum': k}", "must include 'power'", True),
        ("raise MemoryError", "MemoryError", False),
        ("raise OSError(28, 'No space left on device')", "No space", False),
        ("os.kill(os.getpid(), signal.SIGKILL)", "killed by SIGKILL", False),
        ("raise SystemExit(3)", "exited with status 3", False),
    ],
)
def test_a_fault_costs_one_point_and_is_stored_only_if_it_would_recur(project, fault, reason, stored):
    project.write_model(fault=f"if a == 2: {fault}")
    first, failed, last = project.source().get(POINTS, [8], 4, "test")
    assert reason in failed.reason
    assert (first.outputs["power"][0, 0], last.outputs["power"][0, 0]) == (11, 12.6)
    project.calls()
    project.source().get(POINTS, [8], 4, "test")
    assert project.calls() == ([] if stored else [(2, 1, 8)])


def test_a_simulator_that_cannot_start_stores_no_failures(project):
    (project.folder / "model.py").write_text("import absent_package")
    with pytest.raises(EmupostError, match="could not be imported: ModuleNotFoundError"):
        project.source().get(POINTS, [8], 4, "test")
    assert not any(project.source().find(POINTS, [8]))


def test_a_random_function_does_not_depend_on_its_place_in_the_batch(project):
    project.write_model(fault="return np.random.rand(4)")
    first, second, _ = project.source().get(POINTS, [8], 4, "test")
    np.testing.assert_array_equal(first.outputs["power"], second.outputs["power"])
