"""Which files a call really changed, found by looking before and after. It blocks."""

import os
from contextlib import suppress
from pathlib import Path

MAX_ENTRIES = 20_000
_NOT_WORK = ("node_modules", "__pycache__")

Stamps = dict[str, tuple[int, int]]


def stamp_files(workspace: Path) -> Stamps | None:
    """None if there are too many to look at for every call."""
    stamps: Stamps = {}
    folders, budget = [""], MAX_ENTRIES
    while folders:
        with suppress(OSError), os.scandir(workspace / (folder := folders.pop())) as entries:
            for entry in entries:
                if (budget := budget - 1) < 0:
                    return None
                if not entry.is_dir(follow_symlinks=False):
                    status = entry.stat(follow_symlinks=False)
                    stamps[folder + entry.name] = status.st_mtime_ns, status.st_size
                elif not entry.name.startswith(".") and entry.name not in _NOT_WORK:
                    folders.append(f"{folder}{entry.name}/")
    return stamps


def changed_between(before: Stamps | None, after: Stamps | None) -> list[str]:
    if before is None or after is None:
        return []
    paths = {path for path, _ in before.items() ^ after.items()}
    return sorted(path.encode(errors="replace").decode() for path in paths)
