"""Finds sessions on Redis. An index gives the candidates, and their heads decide."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from persistence.actors import ActorSummary
from persistence.address import SESSION
from persistence.catalog import OWNER, Place, Selected, Selection
from persistence.redis import wire

CANDIDATES_AT_ONCE = 500
MAX_SORTED = 2000
"""An index that is not in the wanted order is used only if it has no more sessions than this."""
_TIME_DIGITS = 13


class Search:
    def __init__(self, run: Callable[..., Awaitable[Any]], tenant: str, selection: Selection) -> None:
        self._run = run
        self._tenant = tenant
        self._selection = selection
        self._owner = selection.labels.get(OWNER, "")

    async def after(self, place: Place | None, limit: int) -> Selected:
        selection = self._selection
        if selection.only_scheduled and (heads := await self._scheduled()) is not None:
            return Selected(self._in_order(heads, place), None)
        places = await (self._recent if selection.by_recency else self._by_name)(place, self._batch(limit))
        heads = await self._heads([candidate.name for candidate in places])
        return Selected(heads, places[-1] if len(places) == self._batch(limit) else None)

    def _batch(self, limit: int) -> int:
        indexed = Selection(
            by_recency=self._selection.by_recency, labels={OWNER: self._owner} if self._owner else {}
        )
        return limit if self._selection == indexed else max(limit, CANDIDATES_AT_ONCE)

    async def _scheduled(self) -> list[ActorSummary] | None:
        [actors] = await self._run("scheduled", self._tenant, MAX_SORTED)
        if actors is None:
            return None
        return await self._heads([wire.address(self._tenant, actor.decode()).name for actor in actors])

    def _in_order(self, heads: list[ActorSummary], after: Place | None) -> list[ActorSummary]:
        if self._selection.by_recency:
            return sorted(
                (head for head in heads if not after or Place.of(head) < after), key=Place.of, reverse=True
            )
        return sorted(
            (head for head in heads if not after or head.name > after.name), key=lambda head: head.name
        )

    async def _recent(self, before: Place | None, limit: int) -> list[Place]:
        """The members are as `lua/_catalog.lua` makes them."""
        owner = self._owner
        start = f"({owner}\0{before.recent_ms:0{_TIME_DIGITS}}{before.name}" if before else f"({owner}\1"
        [members] = await self._run("catalog", self._tenant, start, f"[{owner}\0", limit)
        places = (member.decode().partition("\0")[2] for member in members)
        return [Place(int(place[:_TIME_DIGITS]), place[_TIME_DIGITS:]) for place in places]

    async def _by_name(self, place: Place | None, limit: int) -> list[Place]:
        after = place.name if place else ""
        if self._owner and len(owned := await self._recent(None, MAX_SORTED + 1)) <= MAX_SORTED:
            return sorted(Place(0, one.name) for one in owned if one.name > after)[:limit]
        [names] = await self._run("names", self._tenant, SESSION, after, limit, about=[SESSION])
        return [Place(0, name.decode()) for name in names]

    async def _heads(self, names: Sequence[str]) -> list[ActorSummary]:
        actors = [f"{SESSION}:{name}" for name in names if name.startswith(self._selection.prefix)]
        found = await self._run("heads", self._tenant, actors, about=actors) if actors else ()
        return list(filter(self._selection.admits, (wire.head(*fields) for fields in found)))
