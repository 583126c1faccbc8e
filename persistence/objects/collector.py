"""Deletes the objects that nothing names."""

from functools import partial

from persistence.concurrently import map_concurrently
from persistence.ledger import Ledger
from persistence.objects.bucket import Bucket

BATCH = 100


async def collect_garbage(ledger: Ledger, bucket: Bucket, tenant: str) -> bool:
    """True if there may be more. Several nodes may do it at once, since deleting twice does no harm."""
    if not (names := await ledger.garbage(tenant, BATCH)):
        return False
    gone = await map_concurrently(partial(bucket.delete, tenant), names)
    await ledger.forget_garbage(tenant, [name for name, is_gone in zip(names, gone, strict=True) if is_gone])
    return True
