"""The `21cmfast` simulator's section."""

import math
from typing import Any, Literal

from emupost.study.parameters import Parameter
from emupost.study.simulators.base import BaseSimulatorSpec, installed_version

# Raise this when a change to emupost alters the numbers of a run.
PHYSICS_VERSION = 1

# The fast engine runs only on what benchmarks/engine_accuracy.py shows it to reproduce.
ENGINE_PARAMETERS = {"HII_EFF_FACTOR": 30.0, "R_BUBBLE_MAX": 15.0, "ION_Tvir_MIN": 4.69897}  # 21cmFAST's defaults
_ENGINE_SETTINGS = {"BOX_LEN", "HII_DIM", "DIM", "OMm", "OMb", "hlittle", "SIGMA_8", "POWER_INDEX", *ENGINE_PARAMETERS}
ENGINE_LOG_T_VIR = (4.0, 6.0)


class Fast21cmSpec(BaseSimulatorSpec):
    """Coeval boxes from 21cmFAST, with a constant ionising efficiency and a sharp-k filter."""

    kind: Literal["21cmfast"]
    engine: Literal["auto", "stock"] = "auto"
    """`auto` uses emupost's fast ionisation step where it reproduces 21cmFAST's; `stock` never does."""

    def why_stock(self, parameters: list[Parameter]) -> str | None:
        """Why the fast engine cannot be used, if it cannot."""
        if self.engine == "stock":
            return "the study asks for it"
        unlisted = (self.settings.keys() - _ENGINE_SETTINGS) | (
            {each.input for each in parameters} - ENGINE_PARAMETERS.keys()
        )
        if unlisted:
            return f"the fast engine does not cover {', '.join(sorted(unlisted))}"
        low, high = ENGINE_LOG_T_VIR
        if not all(
            isinstance(end, int | float) and low <= end <= high for end in self.extremes("ION_Tvir_MIN", parameters)
        ):
            return f"the fast engine covers ION_Tvir_MIN from {low:g} to {high:g} only"
        return None

    def extremes(self, name: str, parameters: list[Parameter]) -> tuple[float, float]:
        """The least and greatest value of one of the engine's parameters, free or not."""
        fixed = self.settings.get(name, ENGINE_PARAMETERS[name])
        return next((each.range for each in parameters if each.input == name), (fixed, fixed))

    def needs_engine_check(self, parameters: list[Parameter]) -> bool:
        return not self.why_stock(parameters)

    def identity(self, parameters: list[Parameter]) -> dict[str, Any]:
        return super().identity(parameters) | {
            "physics": PHYSICS_VERSION,
            "version": installed_version("21cmFAST", extra="21cm"),
            "engine": "stock" if self.why_stock(parameters) else "fast",
        }

    def default_batch_size(self, points: int, parameters: list[Parameter]) -> int:
        """Enough points that starting the job takes well under a tenth of its time."""
        cells = self.settings.get("HII_DIM")
        volume = ((cells if isinstance(cells, int) and cells > 0 else 256) / 128) ** 3
        start_up, run = (2.5, 1.3 * volume) if self.why_stock(parameters) else (1 + 0.2 * volume, 0.007 * volume)
        return math.ceil(20 * start_up / (run + 0.001))
