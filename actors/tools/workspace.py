"""Files inside one folder. No path and no symbolic link leads out of it.

A path is first resolved and checked, and then opened one step at a time without following links.
So a command that swaps a folder for a link in between gets an error, not a way out. All of it blocks.
"""

import os
import secrets
import stat
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from actors.tools.tool import ToolError

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def sessions_folder(root: Path, tenant: str) -> Path:
    # Outside of the tenant's shared folder, where a command could put a link in a session's place.
    return root / "_sessions" / tenant


def session_folder(root: Path, tenant: str, session: str) -> Path:
    # "." and ".." are valid session names, and "%" is in none.
    return sessions_folder(root, tenant) / ("%2E" + session[1:] if session.startswith(".") else session)


def remove_folder(folder: Path) -> None:
    """Even one that is read-only, or nested too deeply for `shutil.rmtree`."""
    if folder.exists():
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder.absolute()], capture_output=True, check=False)


@contextmanager
def open_file(workspace: Path, path: str) -> Iterator[BinaryIO]:
    with _parent(workspace, path, create=False) as (folder, name):
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise ToolError(f"{path} is not a regular file.")
            with os.fdopen(descriptor, "rb", closefd=False) as file:
                yield file
        finally:
            os.close(descriptor)


def replace_file(workspace: Path, path: str, content: Iterable[bytes]) -> None:
    """A reader, or a crash, sees all of the old content or all of the new."""
    with _parent(workspace, path, create=True) as (folder, name):
        temporary = f".turnkeeper-{secrets.token_hex(8)}"
        try:
            with os.fdopen(
                os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb"
            ) as file:
                with suppress(FileNotFoundError):
                    os.fchmod(
                        file.fileno(), os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode & 0o777
                    )
                file.writelines(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
            os.fsync(folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary, dir_fd=folder)


@contextmanager
def _parent(workspace: Path, path: str, *, create: bool) -> Iterator[tuple[int, str]]:
    """The open folder that holds `path`, and the file's name in it."""
    try:
        workspace.mkdir(parents=True, exist_ok=True)
        root, target = Path(os.path.realpath(workspace)), Path(os.path.realpath(workspace / path))
        if root not in target.parents or path.startswith("~/"):
            raise ToolError(f"{path} is not a file inside the workspace.")
        *folders, name = target.relative_to(root).parts
        folder = os.open(root, _FOLDER)
        try:
            for step in folders:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(step, dir_fd=folder)
                folder, outer = os.open(step, _FOLDER, dir_fd=folder), folder
                os.close(outer)
            yield folder, name
        finally:
            os.close(folder)
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}.") from None
    except ValueError as error:
        raise ToolError(f"{path!r} is not a valid path: {error}.") from None
