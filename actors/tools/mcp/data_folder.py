"""The folder that `{data}` names: ROOT/TENANT/INCARNATION/SERVER.

Its process may belong to another worker or node than the one that erases it. So they agree through two
files in the tenant's folder: a lock that each process's owner shares, and a mark that asks them to end.
"""

import fcntl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import trio

from actors.tools.workspace import remove_folder

LOOK_INTERVAL_S = 1
MAX_WAIT_FOR_PROCESSES_S = 30
_LOCK, _MARK = ".lock", ".erasing"
_TRY_LOCK_INTERVAL_S = 0.05


@dataclass(frozen=True)
class DataFolder:
    root: Path
    tenant: str
    incarnation: str
    server: str

    @property
    def path(self) -> Path:
        return self.root.absolute() / self.tenant / (self.incarnation or "configured") / self.server

    @asynccontextmanager
    async def in_use(self, on_erasure: Callable[[], None]) -> AsyncIterator[None]:
        """Makes it. An erasure waits until the block is left."""
        tenants = self.root / self.tenant

        async def watch() -> None:
            while not await trio.Path(tenants / _MARK).exists():  # noqa: ASYNC110
                await trio.sleep(LOOK_INTERVAL_S)
            on_erasure()

        for folder in (self.root, tenants, self.path.parent, self.path):
            await trio.Path(folder).mkdir(0o700, parents=True, exist_ok=True)
        with (tenants / _LOCK).open("a+") as lock:
            await _take(lock, fcntl.LOCK_SH)
            async with trio.open_nursery() as watcher:
                watcher.start_soon(watch)
                yield
                watcher.cancel_scope.cancel()


async def erase_data(root: Path, tenant: str) -> None:
    """Ends the processes first, since one may write as it ends."""
    tenants = root / tenant
    with suppress(FileNotFoundError), (tenants / _LOCK).open("a+") as lock:
        await trio.Path(tenants / _MARK).touch()
        with trio.move_on_after(MAX_WAIT_FOR_PROCESSES_S):  # Their node may be frozen.
            await _take(lock, fcntl.LOCK_EX)
    await trio.to_thread.run_sync(remove_folder, tenants)


async def _take(lock: IO[str], mode: int) -> None:
    while True:
        with suppress(BlockingIOError):
            return fcntl.flock(lock, mode | fcntl.LOCK_NB)
        await trio.sleep(_TRY_LOCK_INTERVAL_S)
