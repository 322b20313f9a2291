"""The `observations` section."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from emupost.study.base import Identifier, Name, Number, Positive, Range, Section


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


class RunReference(Section):
    """One run of a design."""

    design: Name
    """The design."""
    row: Annotated[int, Field(strict=True, ge=0)]
    """Its place in `designs/<design>.csv`, counting from 0."""


class Mock(Section):
    """Data made by the simulator, never by an emulator."""

    truth: dict[Identifier, Number] | None = None
    """A value for every parameter."""
    from_run: RunReference | None = None
    """In place of `truth`: a run of a design, which then leaves training and validation."""
    noise: Noise
    """The error bars."""
    k_range: Range | None = None
    """Keep the bins with low <= k < high. Defaults to all bins."""
    scatter: StrictBool = False
    """Add a seeded draw of the noise to the data."""

    @model_validator(mode="after")
    def _needs_one_source(self) -> Self:
        if (self.truth is None) == (self.from_run is None):
            raise ValueError("give either truth or from_run")
        return self
