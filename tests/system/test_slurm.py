"""On a real SLURM. scripts/single-node-slurm starts one for these tests."""

import os
import re
import subprocess
import sys
import time

import pytest
from helpers import ROOT, K, Project

PARTITION = os.environ.get("EMUPOST_TEST_PARTITION")
pytestmark = pytest.mark.skipif(not PARTITION, reason="no SLURM: run this file through scripts/single-node-slurm")

ON_CLUSTER = [
    *("--profile", ROOT / "profiles/slurm"),
    *("--default-resources", "slurm_account=root", f"slurm_partition={PARTITION}"),
    *("--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"),
]


def submitted(folder):
    """The fields of each job that the scheduler was given for this folder."""
    lines = subprocess.check_output(["scontrol", "--oneliner", "show", "job"], text=True).splitlines()
    jobs = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines]
    return [job for job in jobs if job.get("WorkDir") == str(folder)]


def test_results_equal_the_laptops(tmp_path_factory):
    laptop, cluster = (
        Project(tmp_path_factory.mktemp(name)).set({"analyses.fit.verify": 20}) for name in ("laptop", "cluster")
    )
    laptop.run()
    cluster.run(*ON_CLUSTER, cores=4)
    for name in ("summary.csv", "verification.csv", "accuracy.csv", "chains/fit.txt"):
        assert (cluster.results / name).read_bytes() == (laptop.results / name).read_bytes()
    rules = {re.sub("_wildcards.*", "", job["Comment"]) for job in submitted(cluster.folder)}
    assert rules == {
        f"rule_{name}"
        for name in ("prepare_simulator", "simulate_batch", "check_effects", "train_emulator", "sample_emulated")
    }


def test_a_batch_that_is_cut_off_keeps_its_runs_and_is_retried_with_more(project):
    """SLURM ends a job at its time limit with SIGTERM, as it does when the limit is lowered to nothing."""
    project.write_model(
        fault="time.sleep(3); assert os.environ['OMP_NUM_THREADS'] == os.environ['NUMBA_NUM_THREADS'] == '2'"
    )
    project.set(
        {"simulator.resources": {"threads": 2}, "simulator.batch_size": 99, "parameters.0.allow_no_effect": True}
    )
    project.set({"parameters.1.allow_no_effect": True, "designs": {"train": {"kind": "lhs", "size": 14}}})
    project.set({"emulators": None, "observations": None, "analyses": None})
    with subprocess.Popen(project.command("simulate", *ON_CLUSTER, cores=4)) as workflow:
        calls = project.folder / "calls.txt"
        while workflow.poll() is None and not (calls.exists() and calls.read_text().count("\n") >= 2):
            time.sleep(0.2)
        (running,) = (job for job in submitted(project.folder) if job["JobState"] == "RUNNING")
        subprocess.run(["scontrol", "update", f"JobId={running['JobId']}", "EndTime=now+1"], check=True)
    assert workflow.returncode == 0
    first, retry = (job for job in submitted(project.folder) if "simulate_batch" in job["Comment"])
    assert (first["JobState"], retry["JobState"]) == ("TIMEOUT", "COMPLETED")
    assert (first["MinMemoryNode"], retry["MinMemoryNode"], retry["CPUs/Task"]) == ("4000M", "8000M", "2")
    assert project.load("datasets/train.nc").ok.all()
    assert len(project.calls()) <= 14 + 1


def test_a_commands_nodes_and_tasks_reach_the_scheduler(project):
    (project.folder / "ranks.py").write_text(
        "import os, sys\n"
        "tasks = os.environ['SLURM_NTASKS']\n"
        "if os.environ['SLURM_PROCID'] == '2':\n"
        f"    open(sys.argv[1], 'w').write('k power\\n' + ''.join(f'{{k}} {{tasks}}\\n' for k in {K}))"
    )
    project.study = {
        "name": "mpi",
        "simulator": {
            "kind": "command",
            "command": ["srun", sys.executable, "ranks.py", "{output}"],
            "redshifts": [8],
            "k": K,
            "resources": {"nodes": 1, "tasks": 3, "memory": "3GB", "runtime": "2h"},
        },
        "parameters": [{"name": "a", "range": [0, 1], "allow_no_effect": True}],
        "designs": {"one": {"kind": "random", "size": 1}},
    }
    project.run("simulate", *ON_CLUSTER, cores=4)
    assert (project.load("datasets/one.nc").power == 3).all()
    (job,) = (job for job in submitted(project.folder) if "simulate_batch" in job["Comment"])
    assert (job["NumNodes"], job["NumTasks"], job["MinMemoryNode"], job["TimeLimit"]) == ("1", "3", "3000M", "02:10:00")
