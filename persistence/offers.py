"""The part of a back end that lets a post claim its session for this node."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

import trio
from msgspec.structs import replace

from persistence.actors import Claim, Claimant, Offer, Post
from persistence.address import SESSION, Address

Write = Callable[[Address, Post, Offer | None], Awaitable[tuple[int, Claim | None]]]
"""Posts, and gives the log's length and what it has claimed."""


class Offers:
    def __init__(self, write: Write) -> None:
        self._write = write
        self._claimant: Claimant | None = None

    @contextmanager
    def made_by(self, claimant: Claimant) -> Iterator[None]:
        self._claimant = claimant
        try:
            yield
        finally:
            self._claimant = None

    async def post(self, address: Address, post: Post) -> int:
        claimant = self._claimant if address.kind == SESSION else None
        if not claimant or not (offer := claimant.offer(address.tenant)):
            return (await self._write(address, post, None))[0]
        claim, asked_at = None, trio.current_time()
        try:
            with trio.CancelScope(shield=True):  # Or the session would wait out a lease that nobody holds.
                last_seq, claim = await self._write(address, post, offer)
        finally:
            if self._claimant is claimant:
                claimant.settle(claim and replace(claim, asked_at=asked_at))
        return last_seq
