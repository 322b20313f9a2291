"""The `python` simulator's section."""

from typing import Any, Literal

from pydantic import Field

from emupost.digests import file_digest
from emupost.study.base import File
from emupost.study.functions import Function, source_digests
from emupost.study.parameters import Parameter
from emupost.study.simulators.base import BaseSimulatorSpec, KUnit, Wavenumbers


class PythonSpec(BaseSimulatorSpec):
    """Your own function `f(theta, z, k)`, which returns the spectrum or a dict of named outputs."""

    kind: Literal["python"]
    function: Function
    """`file.py:name`."""
    k: Wavenumbers
    """The wavenumbers: a list, or `{range: [first, last], bins: n}` for even steps in ln k."""
    k_unit: KUnit = "1/Mpc"
    """The unit of `k`."""
    units: dict[str, str] = Field(default_factory=dict)
    """The unit of each output, as in `{power: mK^2}`."""
    depends_on: list[File] = Field(default_factory=list)
    """Other files that the result depends on. Editing one simulates again."""
    version: str = ""
    """Change this to simulate again after a change that emupost cannot see."""

    def identity(self, parameters: list[Parameter]) -> dict[str, Any]:
        return super().identity(parameters) | {
            "function": self.function.rpartition(":")[2],
            "source": source_digests(self.function),
            "depends_on": sorted((path.name, file_digest(path)) for path in self.depends_on),
            "k": self.k,
            "version": self.version,
        }
