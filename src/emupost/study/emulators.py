"""The `emulators` section."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from emupost.study.base import Name, Names, Number, Section


def _form(value: Any) -> str:
    return "<design>" if isinstance(value, str) else "<share>"


Validation = Annotated[
    Annotated[Name, Tag("<design>")] | Annotated[Number, Field(gt=0, lt=1), Tag("<share>")], Discriminator(_form)
]


class EmulatorSpec(Section):
    """One model per redshift and output."""

    train: Names
    """The design, or designs, to train on."""
    validation: Validation = Field(default=0.2, alias="validate")
    """The design that measures the emulator's error, or a share of the training runs to hold out for it."""
    model: Literal["mlp", "paper"] = "mlp"
    """`paper` is the network of Schmit & Pritchard (2018)."""

    @model_validator(mode="after")
    def _keep_validation_apart(self) -> Self:
        if self.validation in self.train:
            raise ValueError(
                f"'{self.validation}' is used to train, so it cannot validate too. "
                "Name another design, or hold out a share, as in validate: 0.2."
            )
        return self

    @property
    def designs(self) -> list[str]:
        return [*self.train, self.validation] if isinstance(self.validation, str) else self.train
