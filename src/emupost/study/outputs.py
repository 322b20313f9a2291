"""How a user's text table holds a simulator's outputs."""

from typing import Annotated, Self

from pydantic import Field, StrictInt, model_validator

from emupost.study.base import Identifier, Section

RESERVED_NAMES = frozenset({"theta", "ok", "reason", "point", "parameter", "z", "k", "seconds"})

Columns = dict[Identifier, Annotated[StrictInt, Field(ge=0)] | str]


class TableOutputs(Section):
    columns: Columns = Field(default_factory=dict)
    """The file's own name, or position from 0, for any column, as in `{power: Delta2}`."""
    scalars: list[Identifier] = Field(default_factory=list)
    """Further outputs that are one number per redshift."""
    spectra: list[Identifier] = Field(default_factory=list)
    """Further outputs that depend on k."""

    def on_k(self) -> dict[str, bool]:
        return {name: name not in self.scalars for name in ["power", *self.spectra, *self.scalars]}

    @model_validator(mode="after")
    def _check_output_names(self) -> Self:
        names = [*RESERVED_NAMES, "power", *self.scalars, *self.spectra]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"'{repeated}' cannot name a further output: it is taken")
        return self
