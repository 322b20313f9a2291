"""The `21cmfast` simulator, which chooses the engine.

Importing 21cmFAST takes as long as 200 runs of the fast engine, so the modules that need it are imported on use.
"""

from functools import cached_property
from pathlib import Path
from typing import Any

from emupost.simulators import Description, Runner
from emupost.simulators.fast21cm import excursion
from emupost.simulators.fast21cm.fields import Fields
from emupost.simulators.fast21cm.summaries import UNITS, Summaries
from emupost.study.parameters import Parameter
from emupost.study.simulators.fast21cm import ENGINE_PARAMETERS, Fast21cmSpec


class Fast21cm:
    def __init__(self, spec: Fast21cmSpec, parameters: list[Parameter], store: Path) -> None:
        self._spec, self._parameters, self._store = spec, parameters, store
        self._why_stock = spec.why_stock(parameters)

    @cached_property
    def _inputs(self) -> Any:
        from emupost.simulators.fast21cm.inputs import check_inputs

        return check_inputs(self._spec, self._parameters)

    def describe(self) -> Description:
        from emupost.simulators.fast21cm.inputs import least_radius

        box, cosmology = self._inputs.simulation_options, self._inputs.cosmo_params
        spectrum = Summaries(box.HII_DIM, box.BOX_LEN).spectrum
        return Description(
            k=spectrum.k.tolist(),
            k_edges=spectrum.edges.tolist(),
            k_unit="1/Mpc",
            units=UNITS,
            cosmology={"H0": 100 * cosmology.hlittle, "Om0": cosmology.OMm, "Ob0": cosmology.OMb},
            steps={"R_BUBBLE_MAX": (least_radius(self._inputs), self._inputs.astro_params.DELTA_R_HII_FACTOR)},
            note=f"Engine: stock 21cmFAST, because {self._why_stock}."
            if self._why_stock
            else "Engine: fast, because it reproduces 21cmFAST for all of these settings.",
        )

    def prepare(self) -> None:
        self._prepare(self._spec.redshifts)

    def _prepare(self, redshifts: list[float]) -> None:
        from emupost.simulators.fast21cm import excursion_tables, stock

        every_redshift = [Fields(self._spec, self._store, z) for z in redshifts]
        stock.make_fields(self._inputs, every_redshift)
        if not self._why_stock:
            box = self._inputs.simulation_options
            for fields in every_redshift:
                excursion_tables.make_tables(self._inputs, fields, self._radii(box.HII_DIM, box.BOX_LEN))

    def _radii(self, cells: int, length: float) -> int:
        return excursion.count_radii(self._spec.extremes("R_BUBBLE_MAX", self._parameters)[1], cells, length)

    def start(self, redshifts: list[float]) -> Runner:
        fields = Fields(self._spec, self._store, *redshifts)
        if self._why_stock:
            from emupost.simulators.fast21cm import stock

            self._prepare(redshifts)
            ionise = stock.ioniser(self._spec, self._inputs, fields)
            cells, length = self._inputs.simulation_options.HII_DIM, self._inputs.simulation_options.BOX_LEN
        else:
            if not fields.has("box"):
                self._prepare(redshifts)
            cells, length = int(fields.load("box")[0]), float(fields.load("box")[1])
            if not fields.has("neutral_brightness", *excursion.array_names(self._radii(cells, length))):
                self._prepare(redshifts)
            ionise = excursion.ExcursionSet(fields, self._radii(cells, length), ENGINE_PARAMETERS | self._spec.settings)
        summaries, neutral_brightness = Summaries(cells, length), fields.load("neutral_brightness")
        return lambda theta: [summaries.of_ionised_box(ionise(theta), neutral_brightness)]
