"""The `designs` section."""

from typing import Annotated, Literal

from pydantic import Field

from emupost.study.base import Count, Identifier, Name, Number, Section, Seed

MAX_POINTS = 1_000_000


class _Drawn(Section):
    size: Annotated[Count, Field(le=MAX_POINTS)]
    """The number of points."""
    seed: Seed | None = None
    """Defaults to one made from the design's name, so renaming a design moves its points."""


class LatinHypercube(_Drawn):
    """A maximin Latin hypercube."""

    kind: Literal["lhs"]
    extends: Name | None = None
    """Put the points in the gaps of this design. To train on both, list both under `train`."""


class Random(_Drawn):
    """Independent draws from the prior."""

    kind: Literal["random"]


class Sobol(_Drawn):
    """A scrambled Sobol sequence. Raising `size` keeps the points that it had."""

    kind: Literal["sobol"]


class Posterior(_Drawn):
    """Draws from an analysis's posterior."""

    kind: Literal["posterior"]
    analysis: Name
    """The analysis to draw from."""


class Grid(Section):
    """A regular grid that includes the ends of each range."""

    kind: Literal["grid"]
    points_per_axis: Annotated[Count, Field(ge=2)]
    """The number of values of each parameter."""


class Points(Section):
    """Points written out in the study file."""

    kind: Literal["points"]
    points: Annotated[list[dict[Identifier, Number]], Field(min_length=1)]
    """Each gives a value for every parameter."""


Design = Annotated[LatinHypercube | Grid | Random | Sobol | Points | Posterior, Field(discriminator="kind")]


def count_points(design: Design, dimensions: int) -> int:
    if isinstance(design, Grid):
        return design.points_per_axis**dimensions
    return len(design.points) if isinstance(design, Points) else design.size
