"""A back end's role of knowing which objects nothing names.

Each tenant has a list of garbage, in which every name has a time from which it may be deleted.

1. A writer reserves a fresh name, which lists it for `RESERVATION_MS` from now, and uploads the object.
2. The post or commit that holds a reference takes its name off the list, in the same step. If the time
   has come, it raises `Unreserved`: the collector may be at work.
3. Whatever removes a reference lists the name again, for `GRACE_MS` from now. Erasing an actor lists its
   whole folder.

So a kill at any point leaves neither a reference without its object, nor an object that stays for ever.
"""

from collections.abc import Sequence
from typing import Protocol

from persistence.address import Address

RESERVATION_MS = 10 * 60_000
GRACE_MS = 10_000
"""For a reader that has just been given the reference."""


class Ledger(Protocol):
    async def object_folder(self, address: Address) -> str:
        """A random name, which the actor keeps until it is erased. Only it can name an object there."""

    async def reserve_objects(self, tenant: str, names: Sequence[str]) -> None: ...

    async def end_reservations(self, tenant: str, names: Sequence[str]) -> None:
        """Lets those go early that nothing has named."""

    async def garbage(self, tenant: str, limit: int) -> list[str]:
        """Names whose time has come. One that ends in a slash is a folder."""

    async def forget_garbage(self, tenant: str, names: Sequence[str]) -> None: ...
