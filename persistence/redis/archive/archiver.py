"""The way out of Redis."""

from contextlib import suppress

import structlog
from msgspec import Struct
from msgspec.structs import replace
from prometheus_client import Counter

from persistence.actors import SETTINGS
from persistence.address import Address
from persistence.concurrently import map_concurrently
from persistence.errors import ObjectLost, Refusal
from persistence.objects.bucket import Bucket
from persistence.objects.uploads import Uploads, uploading
from persistence.redis import wire
from persistence.redis.archive.index import Archives, Index, Segment, pack
from persistence.redis.store import RedisStore
from persistence.references import LARGE_BYTES, unescape

SESSIONS_AT_ONCE = 8
SEGMENT_BYTES = 2**20
WORTH_MOVING_BYTES = 32 * 2**10
"""With less that is old, a session in use stays whole in Redis, and so needs no object store."""
RETRY_AFTER_S = 60
_ENTRIES_PER_READ = 10_000

_FROZEN = Counter("turnkeeper_sessions_archived", "Idle sessions that this node has moved out of Redis.")


class _Aged(Struct, frozen=True):
    address: Address
    incarnation: int
    index: bytes | None
    archived: int
    old: int
    """How many of its entries are to be in the archive."""
    idle_version: bytes | None


class Archiver:
    def __init__(self, store: RedisStore, bucket: Bucket, archives: Archives, after_s: float) -> None:
        self._store = store
        self._bucket = bucket
        self._archives = archives
        self._after_s = after_s

    async def archive_some(self, tenant: str) -> bool:
        """True if there may be more."""
        times_ms = round(self._after_s * 1000), round(min(self._after_s, RETRY_AFTER_S) * 1000)
        [taken] = await self._store.run("take_aged", tenant, times_ms, SESSIONS_AT_ONCE)
        aged = [_Aged(wire.address(tenant, actor.decode()), *fields) for actor, *fields in taken]
        await map_concurrently(self._archive, aged)
        return len(aged) == SESSIONS_AT_ONCE

    async def _archive(self, session: _Aged) -> None:
        try:
            with suppress(Refusal):  # A message, an erasure or another node got in first.
                while rest := await self._move_a_segment(session):
                    session = rest
        except ObjectLost as error:
            structlog.get_logger().error("archive.lost", cause=str(error))

    async def _move_a_segment(self, session: _Aged) -> _Aged | None:
        """Gives what is left to do. The last step freezes a session that is idle."""
        address, wanted = session.address, min(session.old - session.archived, _ENTRIES_PER_READ)
        entries = (await self._store.read_log(address, session.archived, wanted, SEGMENT_BYTES)).entries
        is_last = not entries or session.archived + len(entries) == session.old
        if is_last and not session.idle_version and sum(map(len, entries)) < WORTH_MOVING_BYTES:
            return None
        version = session.idle_version if is_last else None
        was = await self._archives.index(address, session.index) if session.index else Index()
        index, added = Index(was.segments, [*was.tail, *entries]), []
        folder = await self._store.object_folder(address)
        async with uploading(self._store, self._bucket, address.tenant) as uploads:
            if sum(map(len, index.tail)) >= SEGMENT_BYTES:
                added = await uploads.add(folder, [await pack(Segment(index.tail))])
                index = Index([*index.segments, (index.length, added[0])])
            if version:
                records = await self._scan(address, "records")
                spilled = await _spill(uploads, folder, records)
                index = replace(
                    index, records=records | spilled, receipts=await self._scan(address, "receipts")
                )
                added += spilled.values()
            [stored] = await uploads.add(folder, [await pack(index)])
            swap = session.incarnation, session.index, stored, added
            await self._store.run_on(
                "archive", address, swap, index.length, entries[-1] if entries else None, version
            )
        _FROZEN.inc(bool(version))
        return None if is_last else replace(session, index=stored, archived=index.length)

    async def _scan(self, address: Address, part: str) -> dict[str, bytes]:
        fields: dict[str, bytes] = {}
        cursor = None
        while cursor != b"0":
            cursor, flat = await self._store.run_on("scan", address, part, cursor or b"0")
            fields.update(wire.pairs(flat))
        return fields


async def _spill(uploads: Uploads, folder: str, records: dict[str, bytes]) -> dict[str, bytes]:
    """Those that were stored while there was no object store. In the index, they would slow each waking."""
    large = {name: value for name, value in records.items() if len(value) >= LARGE_BYTES and name != SETTINGS}
    references = await uploads.add(folder, list(map(unescape, large.values()))) if large else ()
    return dict(zip(large, references, strict=True))
