"""The `simulator` section: one module per kind."""

from typing import Annotated

from pydantic import Field

from emupost.study.simulators.camb import CambSpec
from emupost.study.simulators.command import CommandSpec
from emupost.study.simulators.fast21cm import Fast21cmSpec
from emupost.study.simulators.python import PythonSpec

SimulatorSpec = Annotated[Fast21cmSpec | CambSpec | PythonSpec | CommandSpec, Field(discriminator="kind")]
