"""The `21cmfast` simulator's section."""

import math
from typing import Any, Literal

from emupost.study.parameters import Parameter
from emupost.study.simulators.base import BaseSimulatorSpec, installed_version

# Raise this when a change to emupost alters the numbers of a run.
PHYSICS_VERSION = 1


class Fast21cmSpec(BaseSimulatorSpec):
    """Coeval boxes from 21cmFAST, with a constant ionising efficiency and a sharp-k filter."""

    kind: Literal["21cmfast"]

    def identity(self, parameters: list[Parameter]) -> dict[str, Any]:
        return super().identity(parameters) | {
            "physics": PHYSICS_VERSION,
            "version": installed_version("21cmFAST", extra="21cm"),
        }

    def default_batch_size(self, points: int, parameters: list[Parameter]) -> int:
        return math.ceil(40 * (128 / self.settings.get("HII_DIM", 256)) ** 3)
