"""What planning must know about a `table` design, remembered so that only one process has to read the file."""

from pathlib import Path

from pydantic import BaseModel

from emupost.digests import digest, file_digest
from emupost.files import write_text
from emupost.study.designs import TableDesign
from emupost.study.parameters import Parameter


class TableSurvey(BaseModel):
    size: int
    redshifts: list[float]
    k: list[float]
    units: dict[str, str]
    outputs: list[str]
    """Empty if the points are still to be simulated."""


def survey_table(design: TableDesign, parameters: list[Parameter], cache: Path) -> TableSurvey:
    path = (
        cache / f"{digest([design, [(each.name, each.range) for each in parameters], file_digest(design.file)])}.json"
    )
    if not path.exists():
        from emupost.parameters import Space
        from emupost.run_tables import read_runs

        runs = read_runs(design, Space(parameters))
        units = runs.units | design.units | ({"k": design.k_unit} if design.k_unit else {})
        survey = TableSurvey(
            size=len(runs.theta), redshifts=runs.z.tolist(), k=runs.k.tolist(), units=units, outputs=list(runs.outputs)
        )
        write_text(path, survey.model_dump_json())
    return TableSurvey.model_validate_json(path.read_bytes())
