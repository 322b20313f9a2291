"""Stable digests: of settings, of files, and as seeds."""

import hashlib
import json
from pathlib import Path

from pydantic import BaseModel
from pydantic_core import to_jsonable_python


def canonical_json(value: object) -> str:
    """JSON that does not depend on the order of keys."""
    return json.dumps(to_jsonable_python(value, by_alias=True), sort_keys=True)


def digest(value: object) -> str:
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def digests_of_files_in(section: object) -> list[str]:
    """Of every file that a part of the study names. Timestamps would miss a file replaced by an older one."""
    if isinstance(section, Path):
        return [file_digest(section)]
    parts = (
        dict(section).items()
        if isinstance(section, BaseModel | dict)
        else enumerate(section)
        if isinstance(section, list)
        else ()
    )
    return [found for _, part in sorted(parts, key=lambda item: item[0]) for found in digests_of_files_in(part)]


def seed_from(*parts: object) -> int:
    """A 32-bit seed, so that each named thing has a random stream of its own."""
    return int(digest(parts)[:8], 16)
