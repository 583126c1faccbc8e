"""Claims and renewals. They span tenants, so one tenant's failure, or one primary's, must spare the rest."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import msgspec
import structlog
import trio
from msgspec.structs import replace

from persistence.actors import MAX_URGENT_CLAIMS, Claim, Lease
from persistence.redis import wire
from persistence.redis.agenda import Agenda
from persistence.redis.link import Errands, Link
from persistence.redis.rotation import Rotation
from persistence.redis.scripts import ScriptCall

POLL_INTERVAL_S = 0.1
POLL_INTERVAL_WITHOUT_ROOM_S = 0.5
RETRY_MS = 200
_LEASES_PER_SCRIPT = 500
_SCRIPTS_AT_A_STRETCH = 2000
"""A renewal needs one for each tenant, and encoding them holds the event loop."""


class Leasing:
    def __init__(self, link: Link, agenda: Agenda, rotation: Rotation) -> None:
        self._link = link
        self._agenda = agenda
        self._rotation = rotation
        self._polling, self._claiming, self._renewing = Errands(link), Errands(link), Errands(link)
        self._claimed: list[Claim] = []
        """A slow primary's answer waits here for the next call."""
        self._failing_tenants: set[str] = set()
        self._polled_at = -math.inf
        self._has_backlog = False

    async def claim(self, room: int, ttl_s: float, slots: Mapping[str, int], background: bool) -> list[Claim]:
        self._rotation.has_room, now = room > 0, trio.current_time()
        if now >= self._polled_at + (POLL_INTERVAL_S if room else POLL_INTERVAL_WITHOUT_ROOM_S):
            # On a busy node each await is slow, so a backlog does not wait for news of more.
            await self._agenda.poll(self._polling, self._rotation.look_at, wait=not self._has_backlog)
            self._polled_at = now
        # Two rounds: the first shows who really has work, and the second shares out what is left.
        for _ in range(2):
            left = max(room - sum(claim.has_slot for claim in self._claimed), 0)
            asks = [
                self._link.scripts.call(
                    "claim", t, share, round(ttl_s * 1000), slots.get(t), background, about=likely
                )
                for t, (share, likely) in self._rotation.shares(left, self._can_ask).items()
            ]
            groups = self._link.by_primary(asks, lambda ask: ask.tenant)
            await self._claiming.run(
                {primary: partial(self._ask, group) for primary, group in groups.items()}
            )
        claims, self._claimed = self._claimed, []
        self._has_backlog = len(claims) >= MAX_URGENT_CLAIMS
        return claims

    async def renew(self, leases: Sequence[Lease], ttl_s: float) -> list[int | None]:
        positions: list[int | None] = [None] * len(leases)
        by_tenant: defaultdict[str, list[int]] = defaultdict(list)
        for index, lease in enumerate(leases):
            by_tenant[lease.address.tenant].append(index)
        parts = [
            own[start : start + _LEASES_PER_SCRIPT]
            for own in by_tenant.values()
            for start in range(0, len(own), _LEASES_PER_SCRIPT)
        ]

        async def renew_all(group: list[list[int]]) -> None:
            calls = []
            for part in group:
                calls.append(self._renewal([leases[index] for index in part], ttl_s))
                if len(calls) % _SCRIPTS_AT_A_STRETCH == 0:
                    await trio.lowlevel.checkpoint()
            outcomes = await self._link.run_each(calls, "renewal")
            if all(isinstance(outcome, Exception) for outcome in outcomes):
                raise outcomes[0]
            for part, outcome in zip(group, outcomes, strict=True):
                if not isinstance(outcome, Exception):
                    for index, position in zip(part, outcome, strict=True):
                        positions[index] = position

        groups = self._link.by_primary(parts, lambda part: leases[part[0]].address.tenant)
        errands = {primary: partial(renew_all, group) for primary, group in groups.items()}
        await self._renewing.run(errands, patience_s=ttl_s / 4)
        return positions.copy()  # A slow primary may yet answer.

    def _can_ask(self, tenant: str) -> bool:
        return not self._claiming.busy or self._link.primaries.of(tenant) not in self._claiming.busy

    async def _ask(self, asks: list[ScriptCall]) -> None:
        asked_at = trio.current_time()
        for ask, outcome in zip(asks, await self._link.run_each(asks), strict=True):
            if isinstance(outcome, Exception):
                self._note_failure(ask.tenant, outcome)
                continue
            self._failing_tenants.discard(ask.tenant)
            session_in_ms, background_in_ms, claimed = outcome
            claims = [replace(wire.claim(ask.tenant, *fields), asked_at=asked_at) for fields in claimed]
            if any(claim.has_slot for claim in claims):
                self._rotation.served(ask.tenant)
            self._rotation.heard(ask.tenant, session_in_ms, background_in_ms)
            self._claimed += claims

    def _note_failure(self, tenant: str, error: Exception) -> None:
        self._rotation.served(tenant)
        self._rotation.heard(tenant, RETRY_MS, RETRY_MS)
        if tenant not in self._failing_tenants:
            self._failing_tenants.add(tenant)
            structlog.get_logger().error("store.unavailable", tenant=tenant, cause=str(error))

    def _renewal(self, leases: list[Lease], ttl_s: float) -> ScriptCall:
        held = [(wire.actor_id(lease.address), lease.epoch) for lease in leases]
        arguments = round(ttl_s * 1000), msgspec.json.encode(held)
        return self._link.scripts.call("renew", leases[0].address.tenant, arguments, about=dict(held))
