"""From a URL to a store that is ready for calls."""

import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing

import redis

from persistence.errors import StoreMisconfigured, StoreUnavailable
from persistence.formats import MigrationProgress
from persistence.redis import connect
from persistence.redis.link import Link
from persistence.redis.migrations import Migrations
from persistence.redis.pipeline import Pipeline
from persistence.redis.scripts import Scripts
from persistence.redis.store import RedisStore

_MISCONFIGURED = (redis.AuthenticationError, redis.exceptions.NoPermissionError, ValueError, TypeError)


@asynccontextmanager
async def open_redis(
    url: str, migrate: MigrationProgress | None = None, replicas: int = 0
) -> AsyncIterator[RedisStore]:
    """Opening and closing block, so they belong outside of serving.

    An older format is left as it is, unless there is a `migrate` to tell of the progress.
    """
    async with AsyncExitStack() as stack:
        try:
            primaries = stack.enter_context(closing(connect.connect(url)))
            warnings = connect.risks(primaries)
            migrations = Migrations(primaries, replicas)
            if migrate:
                migrations.migrate_if_older(migrate)
            version = migrations.stored_format()
        except (redis.RedisError, OSError, ValueError, TypeError) as error:
            lasts = isinstance(error, _MISCONFIGURED) or "DB index" in str(error)
            raise (StoreMisconfigured if lasts else StoreUnavailable)(f"cannot use Redis: {error}") from None
        scripts = Scripts(version, f"{connect.channel_prefix(primaries)}node:{secrets.token_hex(8)}")
        link = stack.enter_context(closing(Link(Pipeline(primaries, scripts, replicas))))
        store = RedisStore(link, warnings)
        await store.stamp()
        await stack.enter_async_context(store.listening())
        yield store
