"""The `observations` section."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from emupost.study.base import Identifier, Number, Positive, Range, Section


class Noise(Section):
    """A mock's error bars. The terms add in quadrature."""

    instrument: Literal["HERA331"] | None = None
    """Thermal noise and sample variance from 21cmSense."""
    hours: Annotated[Number, Field(ge=6)] = 1000
    """The instrument's observing time at each redshift."""
    fraction: Positive | None = None
    """This share of the data."""

    @model_validator(mode="after")
    def _needs_a_term(self) -> Self:
        if self.instrument is None and self.fraction is None:
            raise ValueError("give an instrument, a fraction or both")
        if self.instrument is None and self.hours != Noise.model_fields["hours"].default:
            raise ValueError("hours has no effect without an instrument")
        return self


class Mock(Section):
    """Data made by the simulator, never by an emulator."""

    truth: dict[Identifier, Number]
    """A value for every parameter."""
    noise: Noise
    """The error bars."""
    k_range: Range | None = None
    """Keep the bins with low <= k < high. Defaults to all bins."""
    scatter: StrictBool = False
    """Add a seeded draw of the noise to the data."""
