"""A fitted model of one output at one redshift, and its form as plain arrays."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self, get_origin

import numpy as np

from emupost.emulators.network import Network
from emupost.emulators.transforms import InputMap, OutputMap
from emupost.parameters import Space

_CORES: dict[str, type] = {"network": Network}


@dataclass(frozen=True)
class TrainingSet:
    space: Space
    theta: np.ndarray
    """(point, parameter)"""
    y: np.ndarray
    """(point, bin)"""
    steps: dict[int, tuple[float, float]]
    """(first, ratio) for the parameters that the simulator takes in geometric steps."""


@dataclass(frozen=True)
class Surrogate:
    inputs: InputMap
    core: Callable[[np.ndarray], np.ndarray]
    outputs: OutputMap

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        """From (point, parameter) to (point, bin)."""
        return self.outputs(self.core(self.inputs(theta)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        core = next(name for name, kind in _CORES.items() if type(self.core) is kind)
        parts = {"inputs": self.inputs, core: self.core, "outputs": self.outputs}
        return {f"{name}.{key}": array for name, part in parts.items() for key, array in _flatten(part)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        core = next(name for name in _CORES if under(name, arrays))
        return cls(
            _rebuild(InputMap, under("inputs", arrays)),
            _rebuild(_CORES[core], under(core, arrays)),
            _rebuild(OutputMap, under("outputs", arrays)),
        )


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays named `<prefix>.<rest>`, by the rest."""
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def _flatten(part: Any) -> Iterator[tuple[str, np.ndarray]]:
    for field in fields(part):
        value = getattr(part, field.name)
        if isinstance(value, list):
            yield from ((f"{field.name}.{index}", array) for index, array in enumerate(value))
        else:
            yield field.name, np.asarray(value)


def _rebuild(kind: type, arrays: Mapping[str, np.ndarray]) -> Any:
    values: dict[str, Any] = {}
    for field in fields(kind):
        if get_origin(field.type) is list:
            items = under(field.name, arrays)
            values[field.name] = [items[str(index)] for index in range(len(items))]
        else:
            values[field.name] = arrays[field.name].item() if field.type is str else arrays[field.name]
    return kind(**values)
