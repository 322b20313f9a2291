"""Stable digests: of settings, of files, and as seeds."""

import hashlib
import json
from pathlib import Path

from pydantic_core import to_jsonable_python


def canonical_json(value: object) -> str:
    """JSON that does not depend on the order of keys."""
    return json.dumps(to_jsonable_python(value, by_alias=True), sort_keys=True)


def digest(value: object) -> str:
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def seed_from(*parts: object) -> int:
    """A 32-bit seed, so that each named thing has a random stream of its own."""
    return int(digest(parts)[:8], 16)
