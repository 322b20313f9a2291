"""The manual's commands, study files and links."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from helpers import ROOT, Project, jobs
from pydantic import TypeAdapter

import emupost
from emupost.study.reading import load_yaml
from emupost.study.study import Study

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    """(language, what follows it on the fence, text)"""
    return re.findall(r"^```(\w+) ?(.*)\n((?s:.*?))^```", page.read_text(), re.MULTILINE)


def test_the_tutorial_does_what_it_says(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for language, action, text in blocks(ROOT / "docs/tutorial.md"):
        if language == "sh":
            subprocess.run(["bash", "-ec", text], cwd=tmp_path, env=environment, check=True)
        else:
            mode, name = action.split("=")
            with (tmp_path / name).open({"file": "w", "append": "a"}[mode]) as file:
                file.write(text)
    summary = pd.read_csv(tmp_path / "results/bump/summary.csv", index_col=["analysis", "parameter"])
    first, refined = summary.loc["first"], summary.loc["refined"]
    assert set(refined.verdict) == {"pass"} != set(first.verdict)
    assert (refined.upper - refined.lower < (first.upper - first.lower) / 2).all()
    assert (abs(refined["median"] - [20, 0.3, 0.5]) < (refined.upper - refined.lower) / 4).all()


@pytest.mark.parametrize(
    "text", [text for page in PAGES for language, action, text in blocks(page) if language == "yaml" and not action]
)
def test_each_excerpt_of_a_study_file_is_valid(tmp_path, text):
    for name in re.findall(r"\w+\.(?:csv|txt|npz|py)", text):
        (tmp_path / name).write_text("def galaxies(k, power, theta): ...")
    (tmp_path / "excerpt.yaml").write_text(text)
    for key, section in load_yaml(tmp_path / "excerpt.yaml").items():
        assert TypeAdapter(Study.model_fields[key].annotation).validate_python(section, context={"folder": tmp_path})


def test_each_command_that_runs_a_shipped_study_plans_its_jobs(tmp_path):
    text = "".join(page.read_text() for page in PAGES)
    commands = set(re.findall(r"^    \./run (--configfile config/[^#\n]*)", text, re.MULTILINE))
    assert len(commands) >= 2
    for _, study, *more in map(shlex.split, commands):
        planned = jobs(Project(tmp_path).run("--dry-run", *more, file=ROOT / study))
        assert "Writing the report" in planned


def test_each_link_leads_to_a_file_and_heading():
    for page in PAGES:
        for target, heading in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if heading:
                titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_citation_and_changelog_name_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == emupost.__version__
    assert f"## {emupost.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
