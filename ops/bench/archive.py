"""What an archived session costs Redis, and how long it takes to wake from S3."""

import asyncio
import statistics
import time

from ops.bench.bed import Bed, Client, for_each
from ops.rig.s3 import S3Server

SESSIONS, LONG_SESSIONS, LONG_TURNS = 1000, 20, 100
QUESTION = "Tell me about the tides at Saint-Malo, and when I can walk to the fort. " * 4
_ONLY_REDIS = "only Redis archives"


async def size(bed: Bed) -> str:
    if not bed.redis:
        return _ONLY_REDIS
    objects = bed.folder / "objects"
    names = [f"telegram:{number:027}" for number in range(SESSIONS)]  # As long as a UUID.
    async with bed.node() as client:
        await client.turn("warm-up")
        empty = _stored_bytes(bed)
        for _ in range(3):
            await for_each(names, lambda name: client.turn(name, QUESTION), at_once=16)
        for name in names:
            await client.ask("PUT", f"/v1/sessions/{name}", {"owner": f"user_{name[-12:]}"})
    live = _stored_bytes(bed)
    async with bed.node({"store.objects": objects.as_uri(), "store.archive_after": 1}) as client:
        cpu_s = client.node.cpu_s()
        await _wait_until_archived(client, SESSIONS + 1)
        cpu_s = client.node.cpu_s() - cpu_s
    feed, archived = _stored_bytes(bed, "*:feed"), _stored_bytes(bed)
    in_objects = sum(path.stat().st_size for path in objects.rglob("*") if path.is_file())
    before, after = ((total - feed - empty) / SESSIONS for total in (live, archived))
    return (
        f"{after:.0f} bytes of Redis for a session of 3 turns, against {before:.0f} before;"
        f" {feed / SESSIONS / 3:.0f} for each turn in the feed; {in_objects / SESSIONS:.0f} in objects;"
        f" {cpu_s / SESSIONS * 1000:.1f} ms of CPU to archive it"
    )


async def wake(bed: Bed) -> str:
    """Each of the two kinds of first turn is on a node that has just started, and so has nothing cached."""
    if not bed.redis:
        return _ONLY_REDIS
    names = [f"s{number}" for number in range(LONG_SESSIONS)]
    async with bed.node() as client:
        for _ in range(LONG_TURNS):
            await for_each(names, lambda name: client.turn(name, QUESTION))
    async with bed.node() as client:
        from_redis = await _times_to_first_word(client, names)
    with S3Server(bed.folder) as s3:
        settings = {"store.objects": s3.url}
        async with bed.node(settings | {"store.archive_after": 1}, environment=s3.environment) as client:
            await _wait_until_archived(client, LONG_SESSIONS + 1)
        async with bed.node(settings, environment=s3.environment) as client:
            from_s3 = await _times_to_first_word(client, names)
    return (
        f"first word of a turn in a session of {LONG_TURNS}: median {statistics.median(from_s3):.0f} ms and"
        f" at most {max(from_s3):.0f} ms from S3, against {statistics.median(from_redis):.0f} ms from Redis"
    )


async def _times_to_first_word(client: Client, names: list[str]) -> list[float]:
    await client.turn("warm-up")
    times_ms = []
    for name in names:
        started = time.monotonic()
        async with client.answering(name):
            times_ms.append((time.monotonic() - started) * 1000)
    return times_ms


async def _wait_until_archived(client: Client, sessions: int) -> None:
    async with asyncio.timeout(600):
        while await client.metric("turnkeeper_sessions_archived_total") < sessions:  # noqa: ASYNC110
            await asyncio.sleep(0.5)


def _stored_bytes(bed: Bed, pattern: str = "*") -> int:
    assert bed.redis
    with bed.redis.client() as redis:
        return sum(redis.memory_usage(key, samples=0) or 0 for key in redis.scan_iter(pattern, 1000))
