"""What a turn costs."""

import json
import statistics
import time

import aiohttp

from ops.bench.bed import SYSTEM_PROMPT, Bed, Client, for_each
from ops.rig.stand_in import CHUNKS

SESSIONS, TURNS_PER_SESSION, ROUNDS = 32, 10, 10
SHORT, LONG, MEASURED_TURNS = 100, 1000, 25
_SYSTEM = {"role": "system", "content": SYSTEM_PROMPT}
_EXCHANGE = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "word00 " * CHUNKS}]


async def cpu_for_a_turn(bed: Bed) -> str:
    def spent() -> list[float]:
        redis_s = bed.redis_info("used_cpu_sys", "used_cpu_user")
        return [client.node.cpu_s(), redis_s, bed.redis_info("used_memory"), time.monotonic()]

    async with bed.node() as client:
        await _converse(client, "warm-up", TURNS_PER_SESSION)
        before = spent()
        await for_each(
            range(ROUNDS * SESSIONS), lambda n: _converse(client, f"s{n}", TURNS_PER_SESSION), SESSIONS
        )
        turns = ROUNDS * SESSIONS * TURNS_PER_SESSION
        node_s, redis_s, redis_bytes, wall_s = (
            (now - was) / turns for was, now in zip(before, spent(), strict=True)
        )
    of_redis = (
        f"; Redis spent {redis_s * 1000:.2f} ms and grew by {redis_bytes:.0f} bytes" if bed.redis else ""
    )
    return f"{node_s * 1000:.1f} ms of CPU a turn ({turns} turns, {1 / wall_s:.0f} a second){of_redis}"


async def long_session(bed: Bed) -> str:
    """Short and long sessions take turns. From each time goes what the model takes to be sent that prompt."""

    def written() -> float:
        return bed.redis_info("total_net_input_bytes") or client.node.bytes_written()

    async def measure(session: str, turns: int) -> tuple[float, float]:
        body = json.dumps({"messages": [_SYSTEM, *_EXCHANGE * turns, _EXCHANGE[0]]}).encode()
        was_written, started = written(), time.monotonic()
        await client.turn(session)
        through_s, started = time.monotonic() - started, time.monotonic()
        async with direct.post(f"{bed.model_url}/chat/completions", data=body) as response:
            await response.read()
        return (through_s - (time.monotonic() - started)) * 1000, written() - was_written

    sessions = {f"s{turns:04}-{number}": turns for number in range(4) for turns in (SHORT, LONG)}
    samples: dict[int, list[tuple[float, float]]] = {SHORT: [], LONG: []}
    async with bed.node({"models.main.context_tokens": 10**6}) as client, aiohttp.ClientSession() as direct:
        await for_each(sessions, lambda session: _converse(client, session, sessions[session]))
        for _ in range(MEASURED_TURNS):
            for session, turns in sessions.items():
                samples[turns].append(await measure(session, turns))
    short_ms, short_bytes = map(statistics.median, zip(*samples[SHORT], strict=True))
    long_ms, long_bytes = map(statistics.median, zip(*samples[LONG], strict=True))
    return (
        f"{short_ms:.1f} ms and {short_bytes:.0f} bytes written after {SHORT} turns,"
        f" {long_ms:.1f} ms and {long_bytes:.0f} bytes after {LONG}: {long_ms / short_ms:.2f} times"
    )


async def _converse(client: Client, session: str, turns: int) -> None:
    for _ in range(turns):
        await client.turn(session)
