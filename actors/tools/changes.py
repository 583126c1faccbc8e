"""Which files a call really changed, found by looking before and after. It blocks."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

MAX_ENTRIES = 20_000
_NOT_WORK = ("node_modules", "__pycache__", ".coverage")
_MARK_OF_A_CACHE = "CACHEDIR.TAG"

Stamps = dict[str, tuple[int, int]]


def stamp_files(workspace: Path, named: Sequence[str]) -> Stamps | None:
    """None if there are too many to look at for every call. Those `named` are never left out."""
    stamps: Stamps = {}
    folders, budget = [""], MAX_ENTRIES
    while folders:
        with suppress(OSError), os.scandir(workspace / (folder := folders.pop())) as entries:
            for entry in entries:
                if (budget := budget - 1) < 0:
                    return None
                if entry.name in _NOT_WORK:
                    continue
                if not entry.is_dir(follow_symlinks=False):
                    stamps[folder + entry.name] = _stamp(entry.stat(follow_symlinks=False))
                elif not (entry.name.startswith(".") or os.access(Path(entry, _MARK_OF_A_CACHE), os.F_OK)):
                    folders.append(f"{folder}{entry.name}/")
    for path in named:
        with suppress(OSError, ValueError):
            stamps[path] = _stamp((workspace / path).stat())
    return stamps


def changed_between(before: Stamps | None, after: Stamps | None) -> list[str] | None:
    """The shallowest first, so that a cut spares the project's own files before an install's."""
    if before is None or after is None:
        return None
    paths = {path.encode(errors="replace").decode() for path, _ in before.items() ^ after.items()}
    return sorted(paths, key=lambda path: (path.count("/"), path))


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_mtime_ns, status.st_size
