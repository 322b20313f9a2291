"""The `command` simulator's section."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StrictBool, ValidationInfo

from emupost.digests import file_digest
from emupost.study.base import File
from emupost.study.outputs import TableOutputs
from emupost.study.parameters import Parameter
from emupost.study.simulators.base import OwnSimulatorSpec


def _locate(word: str, info: ValidationInfo) -> str:
    """The command runs in a scratch folder, so the study's own files need their full paths."""
    if info.context and len(word) < 255 and "\0" not in word and (path := info.context["folder"] / word).is_file():
        return str(path.absolute())
    return word


class CommandSpec(OwnSimulatorSpec, TableOutputs):
    """Any executable. One call gives all redshifts. See docs/simulators.md."""

    kind: Literal["command"]
    command: Annotated[
        list[Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_locate)]], Field(min_length=1)
    ]
    """The program and its arguments, in which `{parameters}` and `{output}` stand for two files. No shell is used."""
    template: File | None = None
    """Your own parameter file, with `${name}` where values go. Without it, the parameter file is JSON."""
    keep_scratch: StrictBool = True
    """Keep a run's folder after it has succeeded."""

    def identity(self, parameters: list[Parameter]) -> dict[str, Any]:
        files = {word: Path(word) for word in self.command if Path(word).is_absolute() and Path(word).is_file()}
        # With a version, the user says when the code has changed, and may recompile or move it freely.
        words = [
            (files[word].name if self.version else file_digest(files[word])) if word in files else word
            for word in self.command
        ]
        return super().identity(parameters) | {
            "command": words,
            "template": self.template and file_digest(self.template),
            "table": [self.columns, self.scalars, self.spectra],
        }

    def evolves_together(self, parameters: list[Parameter]) -> bool:
        return True

    def run_cost(self, parameters: list[Parameter]) -> tuple[float, float]:
        return 2000, 1200

    def default_batch_size(self, points: int, parameters: list[Parameter]) -> int:
        return 1
