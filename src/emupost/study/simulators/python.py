"""The `python` simulator's section."""

from pathlib import Path
from typing import Any, Literal

from emupost.study.functions import Function, source_digests, source_file, with_local_imports
from emupost.study.parameters import Parameter
from emupost.study.simulators.base import OwnSimulatorSpec


class PythonSpec(OwnSimulatorSpec):
    """Your own function `f(theta, z, k)`, which returns the spectrum or a dict of named outputs."""

    kind: Literal["python"]
    function: Function
    """`file.py:name`."""

    def files(self) -> list[Path]:
        return super().files() + with_local_imports(source_file(self.function))

    def identity(self, parameters: list[Parameter]) -> dict[str, Any]:
        return super().identity(parameters) | {
            "function": self.function.rpartition(":")[2],
            "source": source_digests(self.function),
        }
