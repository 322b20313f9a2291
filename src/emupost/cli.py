"""The `emupost` command."""

import argparse
import os
import shutil
import sys
from pathlib import Path

from emupost import __version__
from emupost.errors import EmupostError, suggest

_STUDY = Path("study.yaml")


def pipeline_folder() -> Path:
    """Where the workflow and the examples are: inside an installed package, or above it in a checkout."""
    package = Path(__file__).parent
    return package / "pipeline" if (package / "pipeline").is_dir() else package.parents[1]


def _examples() -> dict[str, Path]:
    config = pipeline_folder() / "config"
    return {"default": config / "config.yaml"} | {path.stem: path for path in sorted(config.glob("examples/*.yaml"))}


def init(folder: Path, example: str) -> None:
    if example not in _examples():
        raise EmupostError(f"There is no example '{example}'. {suggest(example, _examples())}")
    study = _examples()[example]
    text = study.read_text(encoding="utf-8")
    beside = [path for path in study.parent.iterdir() if path.suffix in (".py", ".csv") and path.name in text]
    copies = {folder / _STUDY: study} | {folder / path.name: path for path in beside}
    if existing := next((path for path in copies if path.exists()), None):
        raise EmupostError(f"{existing} exists already. Choose another folder, or move it away.")
    folder.mkdir(parents=True, exist_ok=True)
    for target, source in copies.items():
        shutil.copyfile(source, target)
    print(f"Wrote {', '.join(map(str, copies))}. Edit the study, then run `emupost run` in {folder}.")


def run(arguments: list[str]) -> None:
    """Becomes Snakemake, so that signals reach it."""
    pipeline = pipeline_folder()
    names_study = any(argument.startswith("--configf") for argument in arguments)
    own = ["--configfile", str(_STUDY)] if _STUDY.exists() and not names_study else []
    arguments = [
        str(pipeline / each) if each == "profiles/slurm" and not Path(each).exists() else each for each in arguments
    ]
    command = [sys.executable, "-m", "snakemake", *own, "--snakefile", str(pipeline / "Snakefile"), "--cores", "all"]
    os.execv(sys.executable, command + arguments)


def check(path: Path) -> None:
    from emupost.planning.costs import cost_report
    from emupost.planning.plan import Plan
    from emupost.planning.preflight import check_study
    from emupost.study.reading import read_study

    plan = Plan(read_study(path))
    check_study(plan)
    print(f"{path} is a valid study.")
    if plan.designs.keys() - plan.finished.keys():
        print(f"\n{cost_report(plan)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="emupost", description="Posteriors from simulators that are too slow for MCMC."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    starting = commands.add_parser("init", help="start a study in a folder")
    starting.add_argument("folder", type=Path)
    starting.add_argument("--example", default="default", help=f"one of: {', '.join(_examples())}")
    commands.add_parser("run", help="run ./study.yaml, or else the default study; takes Snakemake's arguments")
    checking = commands.add_parser("check", help="validate a study, and say what it would cost")
    checking.add_argument("study", type=Path, nargs="?", default=_STUDY)
    if sys.argv[1:2] == ["run"]:
        run(sys.argv[2:])
    options = parser.parse_args()
    try:
        init(options.folder, options.example) if options.command == "init" else check(options.study)
    except (EmupostError, OSError) as error:
        sys.exit(f"Error: {error}")
