"""Locks that the system releases when their holder dies, so that none needs clearing after a crash."""

import fcntl
from contextlib import suppress
from pathlib import Path
from typing import IO


def lock(path: Path, *, wait: bool) -> IO[str] | None:
    """Held until the file that is returned is closed. None if another process has it, unless told to wait."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a")
    with suppress(OSError):  # some cluster file systems have no locks
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except (BlockingIOError, PermissionError):
            file.close()
            return None
    return file
