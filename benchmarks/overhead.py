"""The workflow's own cost on two cores, with a simulator that takes no time, at three redshifts."""

import tempfile
from pathlib import Path

from benchmarks.common import Figure, run_workflow

STUDY = {
    "name": "trivial",
    "simulator": {
        "kind": "python",
        "function": "model.py:power",
        "redshifts": [8, 9, 10],
        "k": {"range": [0.1, 1], "bins": 21},
    },
    "parameters": [{"name": name, "range": [0, 1]} for name in "abc"],
}


def measure():
    smaller = None
    for size in (3000, 30_000):
        with tempfile.TemporaryDirectory() as name:
            folder, study = Path(name), STUDY | {"designs": {"many": {"kind": "lhs", "size": size}}}
            (folder / "model.py").write_text("def power(theta, z, k): return sum(theta.values()) * k")
            seconds, memory = run_workflow(study, folder)
            if smaller is None:
                smaller = seconds
                continue
            yield Figure(f"{size:,} points, seconds", seconds, "10 x a tenth of them", 10 * smaller)
            yield Figure("  largest process, GB", memory)
            yield Figure(
                "  files, with logs and Snakemake's records", sum(path.is_file() for path in folder.rglob("*"))
            )
            yield Figure("  seconds for a rerun with nothing to do", run_workflow(study, folder)[0])
            yield Figure(
                "  seconds for a dry run of everything", run_workflow(study, folder, "--dry-run", "--forceall")[0]
            )
