"""A design's runs as an xarray dataset."""

import numpy as np
import xarray as xr

from emupost.simulators import Description
from emupost.study.outputs import RESERVED_NAMES
from emupost.study.parameters import Parameter


def new_dataset(
    theta: np.ndarray,
    redshifts: list[float],
    outputs: dict[str, np.ndarray],
    reason: np.ndarray,
    parameters: list[Parameter],
    description: Description,
) -> xr.Dataset:
    variables = {
        name: (("point", "z", "k")[: values.ndim], values, {"units": description.units.get(name, "")})
        for name, values in outputs.items()
    }
    return xr.Dataset(
        {
            "theta": (("point", "parameter"), theta),
            **variables,
            "ok": (("point", "z"), reason == ""),
            "reason": (("point", "z"), reason),
        },
        coords={
            "parameter": [parameter.name for parameter in parameters],
            "parameter_units": ("parameter", [parameter.unit for parameter in parameters]),
            "z": redshifts,
            "k": ("k", description.k, {"units": description.k_unit}),
        },
        attrs={"description": description.model_dump_json()},
    )


def description_of(dataset: xr.Dataset) -> Description:
    return Description.model_validate_json(dataset.attrs["description"])


def within_k(dataset: xr.Dataset, k_range: tuple[float, float] | None) -> xr.Dataset:
    description = description_of(dataset).within(k_range)
    return dataset.sel(k=description.k).assign_attrs(description=description.model_dump_json())


def output_names(dataset: xr.Dataset) -> list[str]:
    """`power` first, then the rest."""
    return ["power", *sorted(set(map(str, dataset.data_vars)) - RESERVED_NAMES - {"power"})]
