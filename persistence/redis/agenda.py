"""Which tenants have work, and when. With it, finding work costs nothing for a tenant that has none.

A script cannot reach beyond its tenant's hash slot, so the agenda is kept in steps, none of which loses work
if it is the last before a crash:

1. Before a write that leaves work, the writer adds a numbered *reminder*, which is due a moment later.
2. Any node that finds a reminder or an *entry* due looks at the tenant, and that look spends the reminder.
   A write that comes after it is refused, and begins again. So some look sees every write.
3. The node replaces what it found with one entry, for when the tenant's next actor is due or next lease ends.
   An entry that has been touched since stays.

So a lease's holder needs no reminder: the look at the end of its lease sees whatever it has committed.

In a Cluster the agenda has shards, and a tenant uses one on its own primary, whose fate it shares anyway.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

import trio
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from persistence.errors import ReminderSpent, StoreUnavailable
from persistence.redis import wire
from persistence.redis.link import Errands, Link
from persistence.redis.primaries import Primaries
from persistence.redis.scripts import ScriptCall

REMINDER_MS = 500
SHARED_FOR_MS = 250
"""A node's writes to one tenant share a reminder for this long."""
MAX_REMINDERS_FOR_A_WRITE = 5
DUE_PER_POLL = 150
UNTIDY_PER_POLL = 25
LOOK_AGAIN_MS = 1000
DRAW_INTERVAL_S = 1
"""A tenant drawn at random is visited too, at a constant cost, in case Redis has lost its entry."""


def _shard_names(number: int) -> list[str]:
    """Each hashes near the middle of its share of the slots, so an even split gives every primary one."""
    width = REDIS_CLUSTER_HASH_SLOTS // number
    names: dict[int, str] = {}
    for name in map("*{}".format, count()):
        share, offset = divmod(key_slot(name.encode()), width)
        if abs(offset - width // 2) < width // 16:
            names.setdefault(share, name)
        if len(names) == number:
            break
    return [names[share] for share in range(number)]


SHARDS = _shard_names(16)
"""These are stored names. A lone server uses only the first."""


def shard_of(primaries: Primaries, tenant: str) -> str:
    primary = primaries.of(tenant)
    return next((shard for shard in SHARDS if primaries.of(shard) is primary), SHARDS[0])


@dataclass(slots=True)
class Update:
    """What a look at a tenant changes in a shard."""

    tenant: str
    entry_seen: bytes | None = None
    reminders_seen: list[int] = field(default_factory=list)
    reminder_put_off: int | None = None
    times: Sequence[int | None] = (None, None, None)
    """As `lua/look.lua` gives them."""

    def fields(self) -> wire.Fields:
        return self.tenant, self.entry_seen, self.reminders_seen, self.reminder_put_off, *self.times


class Agenda:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._call = link.scripts.call
        self._shards = SHARDS if link.primaries.is_cluster else SHARDS[:1]
        self._number = 0
        self._reminded: dict[str, bool] = {}
        """The tenants that have been sent the current reminder, and whether it is known to have arrived."""
        self._next_draw = -math.inf
        self._untidy: list[str] = []
        self._tidying = Errands(link)

    async def run(self, call: ScriptCall) -> Any:
        """A call that may leave work, or be a tenant's first."""
        number = self._current_number()
        for attempt in range(MAX_REMINDERS_FOR_A_WRITE):
            try:
                return await self._run_reminded(call._replace(reminder=number), REMINDER_MS << attempt)
            except ReminderSpent as spent:
                number = max(self._current_number(), spent.last + 1)
        raise StoreUnavailable("Redis was too slow to take a write")

    def remind_if_possible(self, tenant: str) -> None:
        """After a commit that leaves work, so that other nodes need not wait for the end of the lease."""
        number = self._current_number()
        if tenant not in self._reminded:
            self._reminded[tenant] = False
            self._link.send(self._reminder(tenant, number, REMINDER_MS))

    async def poll(self, errands: Errands, on_due: Callable[[str], None], *, wait: bool = True) -> None:
        groups, draw = self._link.by_primary(self._shards, str), self._is_time_to_draw()
        polls = {primary: partial(self._poll, shards, draw, on_due) for primary, shards in groups.items()}
        if wait:
            await errands.run(polls)
        else:
            errands.start(polls)

    async def untidy_tenants(self, archive_after_s: float) -> list[str]:
        async def take_from(shards: list[str]) -> None:
            limits = round(archive_after_s * 1000), UNTIDY_PER_POLL, LOOK_AGAIN_MS
            for [tenants] in await self._run_all(
                [self._call("agenda_untidy", shard, limits) for shard in shards]
            ):
                self._untidy += map(bytes.decode, tenants)

        groups = self._link.by_primary(self._shards, str)
        await self._tidying.run({primary: partial(take_from, shards) for primary, shards in groups.items()})
        untidy, self._untidy = self._untidy, []
        return untidy

    async def tenants(self) -> list[str]:
        found: set[str] = set()
        for shard in self._shards:
            [names] = await self._link.run(
                self._call("members", shard, "agenda_tenants", about=["agenda_tenants"])
            )
            found.update(map(bytes.decode, names))
        return sorted(found)

    def _is_time_to_draw(self) -> bool:
        if is_time := trio.current_time() >= self._next_draw:
            self._next_draw = trio.current_time() + DRAW_INTERVAL_S
        return is_time

    def _current_number(self) -> int:
        """It comes from the clock only so that nodes seldom pick one that is spent."""
        if (number := int(time.time() * 1000) // SHARED_FOR_MS) != self._number:
            self._number, self._reminded = number, {}
        return number

    def _reminder(self, tenant: str, number: int | None, wait_ms: int) -> ScriptCall:
        return self._call("remind", shard_of(self._link.primaries, tenant), tenant, number, wait_ms)

    async def _run_reminded(self, call: ScriptCall, wait_ms: int) -> Any:
        reminded = self._reminded if call.reminder == self._number else {}
        if reminded.get(call.tenant):
            return await self._link.run(call)
        reminder = self._reminder(call.tenant, call.reminder, wait_ms)
        if self._link.primaries.is_cluster:  # There, one slot can refuse what another takes.
            await self._link.run(reminder)
            reminded[call.tenant] = True
            return await self._link.run(call)
        _, result = await self._run_all([reminder, call])
        reminded[call.tenant] = True
        return result

    async def _poll(self, shards: list[str], draw: bool, on_due: Callable[[str], None]) -> None:
        pages = await self._link.run_each(
            [self._call("agenda_due", shard, DUE_PER_POLL, draw) for shard in shards]
        )
        failures = [page for page in pages if isinstance(page, Exception)]
        for shard, page in zip(shards, pages, strict=True):
            if not isinstance(page, Exception):
                due, drawn = page
                if drawn:
                    on_due(drawn.decode())
                await self._look_at(shard, _updates_for(due), on_due)
        if failures:
            raise failures[0]

    async def _look_at(self, shard: str, updates: list[Update], on_due: Callable[[str], None]) -> None:
        for group in self._link.by_primary(updates, lambda update: update.tenant).values():
            looks = [self._call("look", one.tenant, max(one.reminders_seen, default=0)) for one in group]
            for update, times in zip(group, await self._link.run_each(looks), strict=True):
                if isinstance(times, Exception):
                    update.reminders_seen.sort()  # Spending the last spends them all.
                    update.reminder_put_off = update.reminders_seen.pop() if update.reminders_seen else None
                    update.times = LOOK_AGAIN_MS, None, None
                else:
                    update.times = times
                    await self._follow_tenant(shard, update)
                if isinstance(times, Exception) or times[0] == 0:
                    on_due(update.tenant)
            await self._update(shard, group)

    async def _follow_tenant(self, shard: str, update: Update) -> None:
        """After a resharding, its entry moves to its new primary."""
        if (home := shard_of(self._link.primaries, update.tenant)) != shard:
            await self._update(home, [Update(update.tenant, times=update.times)])
            update.times = None, None, None

    async def _update(self, shard: str, updates: list[Update]) -> None:
        await self._link.run(self._call("agenda_update", shard, [update.fields() for update in updates]))

    async def _run_all(self, calls: Sequence[ScriptCall]) -> list[Any]:
        outcomes = await self._link.run_each(calls)
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return outcomes


def _updates_for(due: list[bytes]) -> list[Update]:
    updates: dict[str, Update] = {}
    for member, at in wire.pairs(due):
        tenant, _, number = member.partition(" ")
        update = updates.setdefault(tenant, Update(tenant))
        if number:
            update.reminders_seen.append(int(number))
        else:
            update.entry_seen = at
    return list(updates.values())
