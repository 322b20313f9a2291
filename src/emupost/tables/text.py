"""The one reader of users' text tables, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from pathlib import Path

import numpy as np
import pandas as pd

from emupost.errors import EmupostError, suggest

MAX_BYTES = 2 * 10**9
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|inf|infinity|nan)", re.IGNORECASE)
_COMMENT = re.compile(r"(^|\s)#.*")
_EMPTY_CELLS = " \t,;"


def check_size(path: Path) -> None:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise EmupostError(f"{path} holds {size / 1e9:.1f} GB, over the limit of {MAX_BYTES / 1e9:g} GB. Split it up.")


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    """Empty if there is no header."""
    cells: pd.DataFrame
    """Indexed by line number."""

    def find(self, name: str) -> int | None:
        """The column with this name, in this case if there is one and otherwise in any."""
        found = [i for i, each in enumerate(self.names) if each == name]
        found = found or [i for i, each in enumerate(self.names) if each.lower() == name.lower()]
        if len(found) > 1:
            raise EmupostError(f"{self.path} has {len(found)} columns called '{name}'. Rename all but one.")
        return found[0] if found else None

    def column(self, key: str | int, *, gaps: bool = False) -> np.ndarray:
        """By name or position from zero. With `gaps`, a cell may be empty, NaN or infinite."""
        index = self.find(key) if isinstance(key, str) else key
        if index is None:
            known = suggest(key, self.names) if self.names else "It has no header."
            raise EmupostError(f"{self.path} has no column '{key}'. {known} Or say which it is, under `columns`.")
        if index >= self.cells.shape[1]:
            raise EmupostError(f"{self.path} has {self.cells.shape[1]} columns, counted from 0, so no column {key}.")
        cells = self.cells[index]
        if cells.dtype.kind not in "fiu":
            text = cells.astype("string").str.strip().replace("", None)
            cells = pd.to_numeric(text, errors="coerce").astype(float)
            wrong = (cells.isna() & text.notna() & (text.str.lower() != "nan")).to_numpy(bool, na_value=False)
            self.refuse(wrong, lambda row: f"'{text.iloc[row]}' in column {key} is not a number. Correct or remove it")
        values = cells.to_numpy(float)
        self.refuse(~np.isfinite(values) & (not gaps), lambda row: f"column {key} needs a finite number")
        return values

    def matrix(self) -> np.ndarray:
        return np.column_stack([self.column(index) for index in range(self.cells.shape[1])])

    def refuse(self, wrong: np.ndarray, problem: Callable[[int], str]) -> None:
        """Raise for the first of the rows that are wrong, if any is."""
        if wrong.any():
            row = int(wrong.argmax())
            raise EmupostError(f"{self.path}, line {self.cells.index[row]}: {problem(row)}.")


def read_table(path: Path, expected: Collection[str | int] = ()) -> Table:
    """The rows start at the first line that is mostly numbers. `expected` names help to find the header above them."""
    check_size(path)
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise EmupostError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    body = [_COMMENT.sub("", line) if "#" in line else line for line in lines]
    start = next((i for i, line in enumerate(body) if _holds_data(line)), None)
    if start is None:
        raise EmupostError(f"{path} has no rows of numbers. Separate them with commas, semicolons, tabs or spaces.")
    separator = _separator(body[start])
    # `map` keeps these passes over millions of lines out of the interpreter.
    filled = np.fromiter(map(str.strip, body, repeat(_EMPTY_CELLS + '"')), bool, len(body))
    numbers = start + 1 + np.flatnonzero(filled[start:])
    rows = list(compress(body[start:], filled[start:].tolist()))
    width = len(_split(rows[0].rstrip(_EMPTY_CELLS), separator))
    names = _header(lines[:start], separator, range(width, len(_split(rows[0], separator)) + 1), expected)
    above = next((i for i in range(start - 1, -1, -1) if filled[i]), None)
    if above is not None and _looks_like_data(body[above], separator, width):
        raise EmupostError(f"{path}, line {above + 1}: this is neither a header nor a row of numbers. Correct it.")
    table = Table(path, names, _parse(path, rows, numbers, separator))
    if separator is None:
        counts = np.fromiter(map(len, map(str.split, rows)), int, len(rows))
    else:
        counts = np.fromiter(map(str.count, rows, repeat(separator)), int, len(rows)) + 1
    least = len(names) or width
    table.refuse(
        counts < least, lambda row: f"expected {least} values, found {counts[row]}. Complete or remove the line"
    )
    extra = table.cells.iloc[:, least:].notna().any(axis=1).to_numpy()
    table.refuse(extra, lambda row: f"expected {least} values, found more. Use semicolons with decimal commas")
    return Table(path, names, table.cells.iloc[:, :least])


def _separator(line: str) -> str | None:
    """None stands for runs of spaces."""
    unquoted = re.sub(r'"[^"]*"', "0", line)
    if "\t" in unquoted and re.search(r"[^\s;,] +[^\s;,]", unquoted) and all(map(_NUMBER.fullmatch, unquoted.split())):
        return None  # tabs and spaces together, to line the columns up
    if ";" not in unquoted and re.search(r",\s|\s,", unquoted):
        return ","
    return next((each for each in ";\t," if each in unquoted), None)


def _split(line: str, separator: str | None) -> list[str]:
    cells = next(
        csv.reader([line if separator else " ".join(line.split())], delimiter=separator or " ", skipinitialspace=True),
        [],
    )
    return [cell.strip() for cell in cells]


def _holds_data(line: str) -> bool:
    filled = [cell for cell in _split(line, _separator(line)) if cell]
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in filled) > len(filled)


def _looks_like_data(line: str, separator: str | None, width: int) -> bool:
    cells = [cell for cell in _split(line, separator) if cell]
    like_numbers = [bool(re.match(r"[^\w\s]?\.?\d", cell)) for cell in cells]
    return len(cells) >= min(width, 2) and (
        all(like_numbers[:2]) or (len(cells) == width and any(map(_NUMBER.fullmatch, cells)))
    )


def _header(lines: Sequence[str], separator: str | None, widths: range, expected: Collection[str | int]) -> list[str]:
    """Of the lines that fit the rows, the last with the most expected names. NumPy writes its header as a comment."""
    comments = [line.strip().removeprefix("#").lstrip() for line in lines if line.lstrip().startswith("#")]
    plain = [_COMMENT.sub("", line) for line in lines if not line.lstrip().startswith("#")]
    candidates = []
    for line in reversed(comments + plain):
        names = _split(line.rstrip(_EMPTY_CELLS), separator)
        # Single words that do not fit are still a header, so that the mismatch is reported. Prose is a title.
        words = separator and line in plain and len(names) > 1 and " " not in "".join(names)
        if words or (names and len(names) in widths):
            candidates.append(names)
        elif line in comments and len(line.split()) in widths:
            candidates.append(line.split())
    wanted = {str(name).lower() for name in expected}
    return max(candidates, key=lambda names: len(wanted.intersection(map(str.lower, names))), default=[])


def _parse(path: Path, rows: list[str], numbers: np.ndarray, separator: str | None) -> pd.DataFrame:
    text = "\n".join(rows)
    if separator in (";", "\t") and "," in text:
        if "." in text:
            dotted, with_comma = (
                next((n for n, row in zip(numbers, rows, strict=True) if re.search(mark, row)), 0)
                for mark in (r"\d\.\d", r"\d,\d")
            )
            if dotted and with_comma:
                raise EmupostError(
                    f"{path} has a decimal point on line {dotted} and a comma in a number on line {with_comma}. "
                    "Use one decimal mark, and no thousands separator."
                )
        text = text.replace(",", ".")
    try:
        cells = pd.read_csv(
            io.BytesIO(text.encode()), sep=separator or r"\s+", header=None, skipinitialspace=True, low_memory=False
        )
    except pd.errors.ParserError as error:
        if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            raise EmupostError(
                f"{path}, line {numbers[int(found[2]) - 1]}: found {found[3]} values, but line {numbers[0]} has "
                f"{found[1]}. Give every line the same columns."
            ) from None
        raise EmupostError(f"{path} cannot be read as a table: {error}") from None
    if len(cells) != len(numbers):
        raise EmupostError(f"{path} has a quotation that runs over the end of a line. Close it.")
    return cells.set_axis(numbers)
