"""Opens the store that a URL names."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from persistence.sqlite.store import open_sqlite
from persistence.store import Store


@asynccontextmanager
async def open_store(url: str) -> AsyncIterator[Store]:
    with open_sqlite(Path(url.removeprefix("sqlite:///"))) as store:
        yield store
