"""Which files a call really changed, found by looking before and after. It blocks."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MAX_ENTRIES = 20_000
_NOT_WORK = (".git", ".venv", "node_modules", "__pycache__", ".coverage")
_MARK_OF_A_CACHE = "CACHEDIR.TAG"


class Stamp(NamedTuple):
    modified_ns: int
    size: int


Stamps = dict[str, Stamp]


def stamp_files(workspace: Path, named: Sequence[str], *, hidden_folders: bool) -> Stamps | None:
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
                elif (hidden_folders or entry.name[0] != ".") and not _is_a_cache(entry):
                    folders.append(f"{folder}{entry.name}/")
    for path in named:
        with suppress(OSError, ValueError):
            stamps[path] = _stamp((workspace / path).stat())
    return stamps


def changed_between(before: Stamps, after: Stamps, named: Sequence[str], *, failed: bool) -> list[str]:
    """Those `named` first and then the shallowest, so that a cut falls on an install's files."""
    paths = {path for path, _ in before.items() ^ after.items()}
    if failed:  # A redirect makes its file even for a command that never starts.
        paths = {path for path in paths if path in before or after[path].size}
    in_order = sorted(paths, key=lambda path: (path not in named, path.count("/"), path))
    return [path.encode(errors="replace").decode() for path in in_order]


def _is_a_cache(folder: os.DirEntry[str]) -> bool:
    return os.access(Path(folder, _MARK_OF_A_CACHE), os.F_OK)


def _stamp(status: os.stat_result) -> Stamp:
    return Stamp(status.st_mtime_ns, status.st_size)
