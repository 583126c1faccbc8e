"""Writes objects ahead of the call that names them. `persistence/ledger.py` has the rules."""

import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from persistence.concurrently import map_concurrently
from persistence.errors import ObjectsUnavailable, StoreUnavailable, Unreserved
from persistence.ledger import Ledger
from persistence.objects.bucket import Bucket
from persistence.references import Reference


class Uploads:
    def __init__(self, ledger: Ledger, bucket: Bucket, tenant: str) -> None:
        self._ledger = ledger
        self._bucket = bucket
        self._tenant = tenant
        self.finished: list[str] = []

    async def add(self, folder: str, values: Sequence[bytes]) -> list[bytes]:
        """Gives a reference for each."""
        names = [f"{folder}/{secrets.token_hex(8)}" for _ in values]
        await self._ledger.reserve_objects(self._tenant, names)
        return await map_concurrently(self._upload, list(zip(names, values, strict=True)))

    async def _upload(self, named: tuple[str, bytes]) -> bytes:
        name, value = named
        await self._bucket.put(self._tenant, name, value)
        self.finished.append(name)
        return Reference(len(value), name).encode()


@asynccontextmanager
async def uploading(ledger: Ledger, bucket: Bucket, tenant: str) -> AsyncIterator[Uploads]:
    """What the block has not named by its end is garbage."""
    uploads = Uploads(ledger, bucket, tenant)
    try:
        yield uploads
    except Unreserved:
        raise ObjectsUnavailable("an upload to the object store was void by the time it was done") from None
    finally:
        # An upload that failed may yet arrive, so it keeps its reservation.
        if uploads.finished:
            with suppress(StoreUnavailable):
                await ledger.end_reservations(tenant, uploads.finished)
