"""What a turn writes to SQLite, and what waiting mail and idle tenants cost."""

import random
from collections.abc import Sequence

from ops.bench.bed import Bed, Client, for_each

STORED_SESSIONS, MEASURED_TURNS, AT_ONCE = 20_000, 600, 32


async def bytes_for_a_turn(bed: Bed) -> str:
    """Each turn is in another session, drawn at random, so that few pages are shared between checkpoints."""

    async def written(client: Client, sessions: Sequence[str], at_once: int) -> str:
        await checkpoint(client)
        before = client.node.bytes_written()
        await for_each(sessions, client.turn, at_once)
        await checkpoint(client)
        return f"{(client.node.bytes_written() - before) / len(sessions) / 1000:.1f} KB"

    async def checkpoint(client: Client) -> None:
        await client.ask("PUT", "/v1/sessions/erased", {})
        await client.ask("DELETE", "/v1/sessions/erased")

    if bed.redis:
        return "only for SQLite"
    await bed.store_sessions(range(STORED_SESSIONS))
    drawn = [
        f"s{number:06}" for number in random.Random(0).sample(range(STORED_SESSIONS), 2 * MEASURED_TURNS)
    ]
    figures = []
    async with bed.node() as client:
        for at_once, old in ((1, drawn[::2]), (AT_ONCE, drawn[1::2])):
            in_old, in_new = [
                await written(client, names, at_once) for names in (old, [f"{name}-new" for name in old])
            ]
            figures.append(f"{at_once} at a time, {in_old} in a stored session and {in_new} in a new one")
    return "; ".join(figures)
