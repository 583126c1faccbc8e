"""The worst that a tenant can keep in the store, and then look through."""

from ops.bench.bed import for_each
from ops.bench.holds.bed import Case, WatchedBed
from persistence.catalog import CARDS_AT_ONCE

TITLE = "\N{ARABIC LIGATURE SALLALLAHOU ALAYHE WASALLAM}" * 200
"""Folding makes 18 characters of each."""


def _listing(query: str) -> Case:
    async def case(bed: WatchedBed) -> str:
        async with bed.node() as client:
            paths = (f"/v1/sessions/{number:0200}" for number in range(CARDS_AT_ONCE))
            await for_each(paths, lambda path: client.ask("PUT", path, {"title": TITLE, "owner": "ada"}), 8)
            bed.forget_holds()
            return f"{len((await client.ask('GET', f'/v1/sessions?limit=1000&{query}'))['sessions'])} found"

    return case


CASES: dict[str, Case] = {
    "list": _listing("order=recent"),
    "search": _listing("search=nowhere"),
    "search-by-owner": _listing("search=nowhere&owner=ada"),
}
