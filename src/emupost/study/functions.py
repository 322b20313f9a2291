"""Users' Python functions, named in the study file as `file.py:name`."""

import ast
import runpy
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationInfo

from emupost.digests import file_digest
from emupost.errors import EmupostError, suggest
from emupost.study.base import find_file


def locate(function: str, info: ValidationInfo) -> str:
    file, _, name = function.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise ValueError(f"expected 'file.py:function', got '{function}'")
    return f"{find_file(Path(file), info)}:{name}"


Function = Annotated[str, AfterValidator(locate)]


def source_file(function: str) -> Path:
    return Path(function.rpartition(":")[0])


def source_digests(function: str) -> list[str]:
    """Digests of the function's file and of the modules beside it that it imports."""
    files = [source_file(function)]
    for file in files:
        files += sorted(set(_local_imports(file, files[0].parent)) - set(files))
    return [file_digest(file) for file in files]


def _local_imports(file: Path, folder: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise EmupostError(f"{file}, line {error.lineno}, is not valid Python: {error.msg}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules = [node.module]
        else:
            continue
        for top_level in (module.partition(".")[0] for module in modules):
            yield from folder.glob(f"{top_level}.py")
            yield from folder.glob(f"{top_level}/**/*.py")


def load_function(function: str) -> Callable[..., Any]:
    file, name = source_file(function), function.rpartition(":")[2]
    sys.path.insert(0, str(file.parent))
    try:
        namespace = runpy.run_path(str(file))
    except Exception as error:
        raise EmupostError(f"{file} could not be imported: {type(error).__name__}: {error}") from error
    if not callable(namespace.get(name)):
        known = [key for key, value in namespace.items() if callable(value)]
        raise EmupostError(f"{file} defines no function '{name}'. {suggest(name, known)}")
    return namespace[name]
