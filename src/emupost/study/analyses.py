"""The `analyses` and `figures` sections."""

from typing import Annotated, Literal

from pydantic import Field

from emupost.study.base import Count, Name, Names, Redshifts, Section


class Analysis(Section):
    """One posterior."""

    emulator: Name
    """The emulator in the likelihood."""
    observation: Name
    """The data."""
    redshifts: Redshifts | None = None
    """The redshifts to fit. Defaults to all."""
    emulator_error: Literal["propagate", "ignore"] = "propagate"
    """Whether the likelihood holds the emulator's bias and covariance."""
    walkers: Annotated[Count, Field(ge=32, le=1024)] = 256
    """The size of emcee's ensemble."""
    effective_samples: Annotated[Count, Field(ge=10_000)] = 10_000
    """The chain runs until it has this many, and is 50 autocorrelation times long."""
    max_steps: Annotated[Count, Field(ge=100)] = 100_000
    """A chain that has not converged after this many steps is an error."""


class Figures(Section):
    """Options that change only the figures."""

    overlay: Names | None = None
    """The analyses in the overlaid corner plot. Defaults to all."""
    dpi: Annotated[Count, Field(ge=30, le=1200)] = 150
    """The resolution of the PNG files."""
