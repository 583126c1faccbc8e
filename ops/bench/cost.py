"""What a turn costs."""

import time

from ops.bench.bed import Bed, Client, for_each

SESSIONS, TURNS_PER_SESSION, ROUNDS = 32, 10, 10
SHORT, LONG, MEASURED_TURNS = 20, 2000, 100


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
    """The measured turns add messages too, so the short sessions are many, with a few turns each."""

    def written() -> float:
        return bed.redis_info("total_net_input_bytes") or client.node.bytes_written()

    async def measure(sessions: list[str]) -> tuple[float, float]:
        cpu_s, was_written = client.node.cpu_s(), written()
        for session in sessions:
            await client.turn(session)
        return (client.node.cpu_s() - cpu_s) * 1000 / len(sessions), (written() - was_written) / len(sessions)

    async with bed.node({"models.main.context_tokens": 10**6}) as client:
        shorts, longs = [f"short-{n:02}" for n in range(MEASURED_TURNS)], [f"long--{n:02}" for n in range(3)]
        await for_each(shorts, lambda session: _converse(client, session, SHORT // 2))
        await for_each(longs, lambda session: _converse(client, session, LONG // 2))
        short_ms, short_bytes = await measure(shorts * 3)
        long_ms, long_bytes = await measure(longs * MEASURED_TURNS)
    return (
        f"{short_ms:.1f} ms of CPU and {short_bytes:.0f} bytes written with {SHORT} messages,"
        f" {long_ms:.1f} ms and {long_bytes:.0f} bytes with {LONG}"
    )


async def _converse(client: Client, session: str, turns: int) -> None:
    for _ in range(turns):
        await client.turn(session)
