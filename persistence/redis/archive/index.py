"""An archive's objects, and the few that this node keeps at hand."""

import zlib
from bisect import bisect_left
from collections import OrderedDict
from typing import TypeVar, cast

import msgspec
import trio
from msgspec import Struct

from persistence.address import Address
from persistence.objects.bucket import Bucket, lost
from persistence.references import reference_in

CACHE_BYTES = 32 * 2**20
_OVERHEAD_BYTES = 1000


class Segment(Struct, frozen=True):
    entries: list[bytes]


class Index(Struct, frozen=True):
    """A session of a usual size is this one object."""

    segments: list[tuple[int, bytes]] = []
    """Each as the `seq` of its last entry, and a reference."""
    tail: list[bytes] = []
    """The entries after the last segment, until they are enough for another."""
    records: dict[str, bytes] = {}
    receipts: dict[str, bytes] = {}
    """Like the records, these count only while the session is frozen."""

    @property
    def tail_after(self) -> int:
        return self.segments[-1][0] if self.segments else 0

    @property
    def length(self) -> int:
        return self.tail_after + len(self.tail)


Part = TypeVar("Part", Index, Segment)


async def pack(part: Index | Segment) -> bytes:
    return await trio.to_thread.run_sync(zlib.compress, msgspec.msgpack.encode(part), 3)


class Archives:
    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket
        self._cache: OrderedDict[bytes, tuple[Index | Segment, int]] = OrderedDict()
        self._cached_bytes = 0

    async def index(self, owner: Address, reference: bytes) -> Index:
        return await self._read(owner, reference, Index)

    async def around(self, owner: Address, reference: bytes, seq: int) -> tuple[int, list[bytes]]:
        """The run of entries that has this one, with the `seq` before the first of them."""
        index = await self.index(owner, reference)
        if seq > index.tail_after:
            return index.tail_after, index.tail
        last_seq, segment = index.segments[bisect_left(index.segments, (seq, b""))]
        entries = (await self._read(owner, segment, Segment)).entries
        return last_seq - len(entries), entries

    async def _read(self, owner: Address, stored: bytes, kind: type[Part]) -> Part:
        if stored in self._cache:
            self._cache.move_to_end(stored)
            return cast(Part, self._cache[stored][0])
        reference = reference_in(stored)
        assert reference
        packed = await self._bucket.get(owner, reference)
        try:
            plain = await trio.to_thread.run_sync(zlib.decompress, packed)
        except zlib.error:
            raise lost(owner, reference, "damaged") from None
        self._keep(stored, part := msgspec.msgpack.decode(plain, type=kind), len(plain) + _OVERHEAD_BYTES)
        return part

    def _keep(self, reference: bytes, part: Index | Segment, size: int) -> None:
        if reference not in self._cache:
            self._cache[reference] = part, size
            self._cached_bytes += size
        while self._cached_bytes > CACHE_BYTES:
            self._cached_bytes -= self._cache.popitem(last=False)[1][1]
