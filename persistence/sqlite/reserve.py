"""Room that is kept on the disk for when it is full, since erasing and checkpoints need some too."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MAX_ROOM_TO_ERASE = 32 * 2**20
"""A step of an erasure logs each page that it overwrites: at most the largest value, or the whole file."""
STEP_BYTES = 64 * 2**10


class Reserve:
    """A file of filler beside the database."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._path = Path(f"{database.resolve()}-reserve")
        self.covers = 0
        """The size up to which the database may grow before `cover` is due again."""

    def cover(self, database_bytes: int) -> None:
        """For a database of this size, counting what is still in its log. Raises `OSError`."""
        covers, stored = database_bytes + STEP_BYTES, self._database.stat()
        room_to_checkpoint = max(0, covers - stored.st_size)
        with self._path.open("ab", buffering=0) as file:
            if os.geteuid() == 0:  # As SQLite does for its own files, or `sudo` would lock the daemon out.
                with suppress(OSError):
                    os.fchown(file.fileno(), stored.st_uid, stored.st_gid)
            while file.tell() < room_to_checkpoint + min(covers, MAX_ROOM_TO_ERASE):
                file.write(os.urandom(STEP_BYTES))  # Zeros take no room where files are compressed.
        self.covers = covers

    def require_room_beside(self) -> None:
        disk = os.statvfs(self._path)
        if (disk.f_bfree if os.geteuid() == 0 else disk.f_bavail) * disk.f_frsize < STEP_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Takes back what it can afterwards, before anything else does."""
        self.covers = 0
        self._path.unlink(missing_ok=True)
        try:
            yield
        finally:
            with suppress(OSError):
                self.cover(self._database.stat().st_size)
