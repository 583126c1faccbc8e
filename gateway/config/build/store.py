"""Opens the store that the settings name."""

import math
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import structlog
import trio

from gateway.config.schema import StoreSettings
from persistence.errors import StoreInUse
from persistence.formats import FINISHED, FORMAT_VERSION, MigrationProgress
from persistence.objects.bucket import Bucket
from persistence.objects.spilling import SpillingStore
from persistence.retry import RETRY_INTERVAL_S
from persistence.sqlite.store import open_sqlite
from persistence.store import Store

OLDER_RELEASE_WAIT_S = 40
"""Outlasts the default drain."""
PROGRESS_INTERVAL_S = 2

log = structlog.get_logger()


@asynccontextmanager
async def open_store(settings: StoreSettings, *, migrate: bool = True) -> AsyncIterator[Store]:
    """Migrates an older format, once the older release has let go of it. Or else leaves it as it is."""
    give_up_at, warned = trio.current_time() + OLDER_RELEASE_WAIT_S, False
    async with AsyncExitStack() as stack:
        while True:
            try:
                store = await _open(stack, settings, _progress_log() if migrate else None)
                break
            except StoreInUse as obstacle:
                notice = (
                    f"the store must be migrated to format {FORMAT_VERSION}, but {obstacle}."
                    " Stop every daemon of the older release first"
                )
                if trio.current_time() >= give_up_at:
                    raise StoreInUse(notice) from None
                if not warned:
                    log.warning("store.waiting", notice=notice, seconds=OLDER_RELEASE_WAIT_S)
                    warned = True
            await trio.sleep(RETRY_INTERVAL_S)
        yield store


async def _open(stack: AsyncExitStack, settings: StoreSettings, migrate: MigrationProgress | None) -> Store:
    assert settings.url
    bucket = Bucket(settings.objects)
    if path := settings.sqlite_path:
        return SpillingStore(stack.enter_context(open_sqlite(path, migrate)), bucket)
    # Only those who use Redis pay for the imports.
    from persistence.redis.archive.store import ArchivingStore
    from persistence.redis.opening import open_redis

    redis = await stack.enter_async_context(open_redis(settings.url, migrate, settings.replicas))
    if migrate:  # So that a node notices if the shared disk goes away, even before it has used it.
        with suppress(OSError):
            bucket.make_folder()
    return SpillingStore(ArchivingStore(redis, bucket, settings.archive_after), bucket)


def _progress_log() -> MigrationProgress:
    logged_at = -math.inf

    def report(version: int, done: str) -> None:
        nonlocal logged_at
        if done == FINISHED:
            log.info("store.migrated", format=version)
        elif trio.current_time() - logged_at >= PROGRESS_INTERVAL_S:
            logged_at = trio.current_time()
            log.info("store.migrating", format=version, done=done)

    return report
