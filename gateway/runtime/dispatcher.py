"""Claims what is due, sessions as far as this node has room, and runs an actor for each."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from contextvars import copy_context
from functools import partial
from typing import NoReturn

import structlog
import trio

from actors.session.actor import SessionActor
from actors.session.history import History
from actors.session.log import SessionLog
from actors.session.node import Node
from actors.session.slot import Slot
from gateway.runtime.agent_cache import AgentCache
from gateway.runtime.background import BackgroundActor, BackgroundWork
from gateway.runtime.leases import LeaseTable
from gateway.runtime.room import MAX_CLAIMS_AT_ONCE, Room
from gateway.runtime.waiting_parents import WaitingParents
from gateway.telemetry.metrics import LEASES_LOST
from persistence.actors import Claim, Offer
from persistence.address import SESSION, Address
from persistence.bus import Hint
from persistence.errors import LeaseLost, StoreUnavailable

POLL_INTERVAL_S = 0.2
MAX_QUEUED_HINTS = 10_000
HAND_BACK_TIMEOUT_S = 3
FORGET_PARENTS_INTERVAL_S = 60

log = structlog.get_logger()


class Dispatcher:
    def __init__(
        self,
        node: Node,
        leases: LeaseTable,
        cache: AgentCache,
        background_actors: Mapping[str, BackgroundWork],
        tenant_slots: Callable[[], Mapping[str, int]],
        max_running_turns: int,
        keep_configured: Callable[[str], AbstractAsyncContextManager[None]],
    ) -> None:
        self._keep_configured = keep_configured
        self._background_actors = background_actors
        self._node = node
        self._leases = leases
        self._cache = cache
        self._tenant_slots = tenant_slots
        self._room = Room(max_running_turns, POLL_INTERVAL_S)
        self._look = trio.Event()
        self._hints_in, self._hints_out = trio.open_memory_channel[tuple[Address, Hint]](MAX_QUEUED_HINTS)
        self._store_away = False
        self._all_done = trio.Event()
        self._sessions = 0
        self._parents = WaitingParents(node.store)
        self._drain_begun = trio.Event()
        self._handing_back = False

    @property
    def draining(self) -> bool:
        return self._drain_begun.is_set()

    @property
    def running_turns(self) -> int:
        return self._room.places.borrowed_tokens

    async def runs_here(self, address: Address) -> bool:
        """Whether a drain would wait for this session."""
        return await self._leases.holds(address) or address in self._parents

    async def run(self) -> None:
        """Returns after `drain`, once every actor has."""
        self._context = copy_context()  # For actors, or one would log under the names of whoever posted.
        with self._node.store.listen(self._queue_hint):
            async with trio.open_nursery() as background:
                background.start_soon(self._deliver_hints)
                background.start_soon(self._watch_parents)
                async with trio.open_nursery() as self._actors:
                    with self._node.store.claiming_with_posts(self):
                        while not self.draining or self._has_turns_to_finish() or self._room.offered:
                            await self._claim()
                            with trio.move_on_after(POLL_INTERVAL_S):
                                await self._look.wait()
                    await self._tell_of_drain()  # Again, for those that stayed for a session's sake.
                background.cancel_scope.cancel()
        self._all_done.set()

    async def drain(self, patience: trio.CancelScope) -> None:
        """Takes no more turns, lets its own finish within `patience`, and hands back the rest.

        Meanwhile it claims only for control mail. That is how a stop reaches a delegate through its
        parent, and how the parent comes back for the answer.
        """
        self._drain_begun.set()
        self._look.set()
        await self._tell_of_drain()
        with patience:
            await self._all_done.wait()
        self._handing_back = True
        self._look.set()
        with trio.move_on_after(HAND_BACK_TIMEOUT_S):
            for holder in await self._leases.holders():
                holder.hand_back()
            await self._all_done.wait()

    def offer(self, tenant: str) -> Offer | None:
        """With `settle`, this makes it the store's `Claimant`."""
        if self.draining or not self._room.offer():
            return None
        return Offer(self._leases.store_ttl_s, self._slot_limit(tenant))

    def settle(self, claim: Claim | None) -> None:
        self._room.offered -= 1
        if claim:
            self._start(claim)
        elif self.draining or self._room.is_wanted:
            self._look.set()

    def _has_turns_to_finish(self) -> bool:
        return bool(self._sessions or self._parents) and not self._handing_back

    async def _tell_of_drain(self) -> None:
        for holder in await self._leases.holders():
            holder.begin_draining()

    async def _watch_parents(self) -> NoReturn:
        while not self.draining:
            await self._parents.check(wake=False)
            with trio.move_on_after(FORGET_PARENTS_INTERVAL_S):
                await self._drain_begun.wait()
        while True:
            await self._parents.check(wake=self._room.places.available_tokens > 0)
            await trio.sleep(POLL_INTERVAL_S)

    async def _claim(self) -> None:
        try:
            claims = await self._room.fill(self._ask)
        except StoreUnavailable as error:
            if not self._store_away:
                log.error("store.unavailable", cause=str(error))
            self._store_away = True
            return
        if self._store_away:
            log.info("store.available")
            self._store_away = False
        if len(claims) >= MAX_CLAIMS_AT_ONCE:
            self._look.set()
        for claim in claims:
            self._start(claim)

    async def _ask(self, room: int) -> list[Claim]:
        self._look = trio.Event()
        return await self._node.store.claim(
            0 if self.draining else room,
            self._leases.store_ttl_s,
            self._tenant_slots(),
            background=not self.draining,
        )

    def _start(self, claim: Claim) -> None:
        tenant = claim.lease.address.tenant
        limit, on_release = partial(self._slot_limit, tenant), partial(self._pass_slot_on, tenant)
        slot = Slot(self._room.places, self._node.store, claim, limit, on_release)
        if claim.has_slot and not self.draining:
            slot.take_if_free()
        self._sessions += claim.lease.address.kind == SESSION
        self._context.run(lambda: self._actors.start_soon(self._activate, claim, slot))

    async def _activate(self, claim: Claim, slot: Slot) -> None:
        is_idle = False
        address = claim.lease.address
        structlog.contextvars.bind_contextvars(**{"tenant": address.tenant, address.kind: address.name})
        try:
            if address.kind == SESSION:
                is_idle = await self._run_session(claim, slot)
            elif address.kind not in self._background_actors:
                log.warning("actor.unknown_kind", notice="It waits for a node that has its feature.")
            else:
                actor = BackgroundActor(self._node.store, claim)
                async with (
                    self._leases.hold(claim.lease, actor, claim.asked_at),
                    self._keep_configured(address.tenant),
                ):
                    with actor.scope:
                        actor.draining = self.draining
                        await self._background_actors[address.kind](actor)
        # In each case the lease runs out, which paces the next attempt and spares every other actor.
        except* LeaseLost:
            LEASES_LOST.inc()
        except* StoreUnavailable:
            pass
        except* Exception:
            log.exception(f"{address.kind}.crashed")
        finally:
            self._sessions -= address.kind == SESSION
            slot.end_with_lease()
            if self.draining or not is_idle:
                self._look.set()

    async def _run_session(self, claim: Claim, slot: Slot) -> bool:
        """True if it has left the session with nothing to do."""
        session_log = SessionLog(self._node.store, address := claim.lease.address)
        async with self._cache.borrow(address, claim.incarnation, lambda: History(session_log)) as history:
            actor = SessionActor(self._node, claim, history, slot)
            async with (
                self._leases.hold(claim.lease, actor, claim.asked_at),
                self._keep_configured(address.tenant),
            ):
                if self.draining:
                    await self._join_drain(actor, claim, slot)
                await actor.run()
                if actor.has_run:
                    self._parents.note(address, actor.turn)
        return actor.has_left_idle

    async def _join_drain(self, actor: SessionActor, claim: Claim, slot: Slot) -> None:
        actor.begin_draining()
        if self._handing_back:
            actor.hand_back()
        elif self._parents.includes(claim):
            await slot.try_to_take()

    def _slot_limit(self, tenant: str) -> int | None:
        return self._tenant_slots().get(tenant)

    def _pass_slot_on(self, tenant: str) -> None:
        if self._room.is_wanted or self._slot_limit(tenant) is not None:
            self._look.set()

    def _queue_hint(self, address: Address, hint: Hint) -> None:
        try:
            self._hints_in.send_nowait((address, hint))
        except trio.WouldBlock:
            self._look.set()

    async def _deliver_hints(self) -> NoReturn:
        while True:
            address, hint = await self._hints_out.receive()
            if holder := await self._leases.holder_of(address):
                holder.hint(hint)
            elif hint == "mail":
                self._look.set()
