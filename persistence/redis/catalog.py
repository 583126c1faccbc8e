"""Finds sessions on Redis. An index gives the candidates, and their heads decide.

`lua/_catalog.lua` has the form of the index's members.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import trio

from persistence.actors import ActorSummary
from persistence.address import SESSION
from persistence.catalog import CARDS_AT_ONCE, Facet, Place, Selected, Selection
from persistence.redis import wire

T = TypeVar("T")
HEADS_AT_ONCE = 500
MAX_SORTED = 2000
"""An index that is not in the wanted order is used only if it gives no more sessions than this."""
_TIME_DIGITS = 13

Candidates = tuple[list[Place], Place | None]
"""And the place to go on from, if there may be more."""


def members_between(facet: Facet | None, since_ms: int = 0, before: Place | None = None) -> tuple[str, str]:
    shelf = "=".join(facet or ())
    end = f"({shelf}\0{before.recent_ms:0{_TIME_DIGITS}}{before.name}" if before else f"({shelf}\1"
    return f"[{shelf}\0{since_ms:0{_TIME_DIGITS}}", end


class Search:
    def __init__(self, run: Callable[..., Awaitable[Any]], tenant: str, selection: Selection) -> None:
        self._run = run
        self._tenant = tenant
        self._selection = selection
        self._facet = selection.facet
        self._reads_cards = selection.asks_of_cards and not self._facet

    async def after(self, place: Place | None, limit: int) -> Selected:
        selection = self._selection
        if selection.only_scheduled and (heads := await self._scheduled()) is not None:
            return Selected(self._in_order(heads, place), None)
        if not self._index_decides():
            limit = max(limit, HEADS_AT_ONCE)
        places, read_to = await (self._recent if selection.by_recency else self._by_name)(place, limit)
        return Selected(await self._heads([candidate.name for candidate in places]), read_to)

    def _index_decides(self) -> bool:
        """If not, their heads may rule out most candidates."""
        selection = self._selection
        if selection.only_scheduled or len(selection.labels) > bool(self._facet):
            return False
        return not selection.asks_of_cards or (self._reads_cards and selection.by_recency)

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

    async def _recent(self, before: Place | None, limit: int) -> Candidates:
        oldest, newest = members_between(self._facet, before=before)
        size, wanted = (CARDS_AT_ONCE, self._on_the_card()) if self._reads_cards else (limit, "")
        members, last = await self._run("catalog", self._tenant, newest, oldest, size, wanted)
        places = [*map(_place, members if self._facet else await self._keep(self._fits, members))]
        return (places[:limit], places[limit - 1]) if places[limit:] else (places, last and _place(last))

    def _on_the_card(self) -> str:
        """What Redis can look for, so that it need not send the other cards."""
        agent, ephemeral = self._selection.agent, self._selection.ephemeral
        return (
            ("" if agent is None else f"\0{agent}") + "\1" + ("" if ephemeral is None else f"{ephemeral:d}")
        )

    def _fits(self, member: bytes) -> bool:
        name, _, card = member[1 + _TIME_DIGITS :].decode().partition("\0")
        return self._selection.admits_names(name, card.partition("\1")[2][1:])

    async def _by_name(self, place: Place | None, limit: int) -> Candidates:
        after = place.name if place else ""
        if (self._facet or self._reads_cards) and (few := await self._all_if_few()) is not None:
            names = sorted(one.name for one in few if one.name > after)[:limit]
        else:
            [found] = await self._run("names", self._tenant, SESSION, after, limit, about=[SESSION])
            names = [name.decode() for name in found]
        places = [Place(0, name) for name in names]
        return places, places[-1] if len(places) == limit else None

    async def _all_if_few(self) -> list[Place] | None:
        found: list[Place] = []
        place = None
        while len(found) <= MAX_SORTED:
            places, place = await self._recent(place, MAX_SORTED + 1)
            found += places
            if not place:
                return found
        return None

    async def _heads(self, names: Sequence[str]) -> list[ActorSummary]:
        actors = [f"{SESSION}:{name}" for name in names if name.startswith(self._selection.prefix)]
        found = await self._run("heads", self._tenant, actors, about=actors) if actors else ()
        return await self._keep(self._selection.admits, [wire.head(*fields) for fields in found])

    async def _keep(self, is_wanted: Callable[[T], bool], items: list[T]) -> list[T]:
        """A search for text runs on a thread, since folding can make a title 18 times as long."""
        wanted = filter(is_wanted, items)
        return await trio.to_thread.run_sync(lambda: [*wanted]) if self._selection.text else [*wanted]


def _place(member: bytes) -> Place:
    place = member.split(b"\0", 2)[1].decode()
    return Place(int(place[:_TIME_DIGITS]), place[_TIME_DIGITS:])
