"""Opens the store that a URL names."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from persistence.sqlite.store import open_sqlite
from persistence.store import Store


def sqlite_path(url: str) -> Path | None:
    return Path(url.removeprefix("sqlite:///")) if url.startswith("sqlite:///") else None


@asynccontextmanager
async def open_store(url: str) -> AsyncIterator[Store]:
    if path := sqlite_path(url):
        with open_sqlite(path) as store:
            yield store
    else:
        from persistence.redis.store import open_redis  # Only those who use it pay for the import.

        async with open_redis(url) as store:
            yield store
