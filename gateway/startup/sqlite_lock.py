"""One daemon to a SQLite file. A second would hear none of the first's live text, and get hints late."""

import fcntl
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self, TextIO

import trio

from gateway.startup.errors import CannotStart

PATIENCE_S = 2
"""For a predecessor that has just been told to stop."""


class SqliteLock:
    """The kernel lets go of it when its holder dies. Commands such as `backup` do not take it."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    @classmethod
    async def acquire(cls, database: Path) -> Self:
        with ExitStack() as stack:
            file = stack.enter_context(_open_beside(database))
            with trio.move_on_after(PATIENCE_S):
                while not _try_lock(file):  # noqa: ASYNC110
                    await trio.sleep(0.05)
                with suppress(OSError):  # A full disk must not keep the daemon from starting.
                    os.ftruncate(file.fileno(), 0)
                    os.write(file.fileno(), b"%d" % os.getpid())
                stack.pop_all()
                return cls(file)
            file.seek(0)
            holder = f" (process {pid})" if (pid := file.read(20)).isdigit() else ""
        raise CannotStart(
            f"another daemon{holder} serves from {database}. Stop it first, give this one a"
            " server.state_dir and a store of its own, or use Redis for several nodes"
        )

    def close(self) -> None:
        self._file.close()


def _open_beside(database: Path) -> TextIO:
    return Path(f"{database.resolve()}-daemon").open("a+")


def _try_lock(file: TextIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
