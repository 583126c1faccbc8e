"""What a second worker costs."""

import statistics

import aiohttp
import psutil

from ops.bench.bed import Bed, Client, for_each
from ops.rig.processes import HEADERS

SESSIONS, TURNS_PER_SESSION, ROUNDS = 64, 10, 5


async def cpu_for_a_turn(bed: Bed) -> str:
    """One and two workers take turns, so that a change in the machine's speed reaches both."""
    if not bed.redis:
        return "workers need Redis"
    results = []
    for keeps_alive, kind in ((True, "kept connections"), (False, "a connection for each turn")):
        rounds = [
            [await _measure(bed, workers, f"{keeps_alive}-{number}", keeps_alive) for workers in (1, 2)]
            for number in range(ROUNDS)
        ]
        one, two = (statistics.median(map(sum, runs)) for runs in zip(*rounds, strict=True))
        ratios = sorted(sum(of_two) / sum(of_one) - 1 for of_one, of_two in rounds)
        busiest = max(max(spent) / sum(spent) for _, spent in rounds)
        results.append(
            f"with {kind}, {one:.2f} ms of CPU a turn on one worker and {two:.2f} ms on two"
            f" (median {statistics.median(ratios):+.0%}, from {ratios[0]:+.0%} to {ratios[-1]:+.0%}),"
            f" of which the busier spent at most {busiest:.0%}"
        )
    return "; ".join(results)


async def _measure(bed: Bed, workers: int, name: str, keeps_alive: bool) -> list[float]:
    """Milliseconds for a turn, in each of the daemon's processes."""

    async def converse(session: str, turns: int) -> None:
        for _ in range(turns):
            await client.turn(f"{name}-{workers}-{session}")

    async with bed.node({"server.workers": workers}) as started:
        main = psutil.Process(started.node.process.pid)
        processes = [main, *main.children()]
        connector = aiohttp.TCPConnector(limit=0, force_close=not keeps_alive)
        async with aiohttp.ClientSession(started.node.url, headers=HEADERS, connector=connector) as http:
            client = Client(started.node, http)
            await for_each(range(SESSIONS), lambda n: converse(f"warm-up-{n}", 1), SESSIONS)
            before = [sum(one.cpu_times()[:2]) for one in processes]
            await for_each(range(SESSIONS), lambda n: converse(f"s{n}", TURNS_PER_SESSION), SESSIONS)
            after = [sum(one.cpu_times()[:2]) for one in processes]
        main.terminate()  # So that it signs off.
        started.node.process.wait()
    return [
        (now - was) * 1000 / (SESSIONS * TURNS_PER_SESSION) for was, now in zip(before, after, strict=True)
    ]
