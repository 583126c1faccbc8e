"""Runs the table of cases, each on a node and a store of its own."""

import re

from ops.bench.bed import Bed
from ops.bench.holds import agents, chats, requests, sessions, settings, store
from ops.bench.holds.bed import Case, WatchedBed

MODULES = [
    agents,
    chats,
    requests,
    sessions,
    settings,
    store,
]
CASES: dict[str, Case] = {
    f"{module.__name__.rpartition('.')[2]}/{name}": case
    for module in MODULES
    for name, case in module.CASES.items()
}
SHOWN_FROM_MS = 50


async def longest_holds(bed: Bed, only: str) -> str:
    longest = {}
    for name in filter(re.compile(only).search, CASES):
        (folder := bed.folder / name).mkdir(parents=True)
        if bed.redis:
            with bed.redis.client() as redis:
                redis.flushall()
        watched = WatchedBed(folder, bed.model_url, bed.redis)
        outcome = await CASES[name](watched)
        (longest[name], where), *others = watched.holds() or [(0, "")]
        print(f"{longest[name]:6} ms  {name} ({outcome}) {where}", flush=True)
        for place, ms in {place: ms for ms, place in reversed(others)}.items():
            if ms >= SHOWN_FROM_MS and place != where:
                print(f"{ms:6} ms    {place}", flush=True)
    if not longest:
        return f"no case matches {only!r}. There are: {', '.join(CASES)}"
    worst = max(longest, key=longest.__getitem__)
    return f"{longest[worst]} ms at most in {len(longest)} cases, in {worst}"
