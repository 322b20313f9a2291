"""What the workflow must know about any simulator without starting it."""

import math
from importlib import metadata
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from emupost.errors import EmupostError
from emupost.study.base import Count, Number, Positive, Redshifts, Section, Seed
from emupost.study.parameters import Parameter

KUnit = Literal["1/Mpc", "h/Mpc"]


def _check_order(k: list[float]) -> list[float]:
    if k != sorted(set(k)):
        raise ValueError("the values must increase, without repeats")
    return k


class LogBins(Section):
    """Wavenumbers evenly spaced in ln k."""

    range: tuple[Positive, Positive]
    """The first and the last."""
    bins: Annotated[Count, Field(ge=2, le=10_000)]
    """How many."""


def _expand_bins(k: Any) -> Any:
    if not isinstance(k, dict):
        return k
    spacing = LogBins.model_validate(k)
    low, high = spacing.range
    return [float(f"{low * (high / low) ** (i / (spacing.bins - 1)):.12g}") for i in range(spacing.bins)]


Wavenumbers = Annotated[
    list[Positive],
    Field(min_length=1),
    AfterValidator(_check_order),
    BeforeValidator(_expand_bins, json_schema_input_type=list[Positive] | LogBins),
]


class BaseSimulatorSpec(Section):
    kind: str
    redshifts: Redshifts
    """The redshifts to simulate."""
    seed: Seed = 1
    """The realisation of the simulator's random fields."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """Fixed inputs, under the simulator's own names."""
    batch_size: Count | None = None
    """Points per job. By default it follows from the simulator's cost."""
    max_failed_share: Annotated[Number, Field(ge=0, le=1)] = 0.1
    """The study stops if more than this share of a design's points fail."""
    retry: Annotated[int, Field(strict=True, ge=0)] = 0
    """Raise this by one to run the failed points again."""

    def identity(self, parameters: list[Parameter]) -> dict[str, Any]:
        """Everything but the parameter values and the redshift that determines a run: its key in the store."""
        return {
            "kind": self.kind,
            "seed": self.seed,
            "settings": {name: _plain_number(value) for name, value in self.settings.items()},
            "inputs": sorted(parameter.input for parameter in parameters),
            "redshifts": self.redshifts if self.evolves_together() else None,
        }

    def evolves_together(self) -> bool:
        """Whether one call gives all redshifts."""
        return False

    def redshift_groups(self) -> list[list[float]]:
        """The sets of redshifts that are simulated in one call."""
        return [self.redshifts] if self.evolves_together() else [[z] for z in self.redshifts]

    def needs_engine_check(self, parameters: list[Parameter]) -> bool:
        """Whether emupost replaces part of the simulator, and so must compare itself with the original."""
        return False

    def default_batch_size(self, points: int, parameters: list[Parameter]) -> int:
        # With an unknown cost, let both the jobs and their number grow as the square root of the work.
        return math.ceil(3 * math.sqrt(points * len(self.redshift_groups())))


def _plain_number(value: Any) -> Any:
    """250.0 and 250 are one setting."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def installed_version(package: str, extra: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        raise EmupostError(
            f'This study needs {package}. Use ./run, or with Python 3.12 or later: pip install ".[{extra}]"'
        ) from None
