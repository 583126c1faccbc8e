"""What tracing adds to a turn."""

import asyncio
from contextlib import AsyncExitStack

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ops.bench.bed import PATIENCE_S, Bed, Client, for_each
from ops.rig.processes import free_port

ROUNDS, SESSIONS, TURNS_PER_SESSION, SPANS_IN_A_TURN = 10, 16, 10, 2


async def cpu_for_a_turn(bed: Bed) -> str:
    """Three nodes take rounds in turn. A node's time is all its threads', until its last span has come."""
    spans = 0

    async def collect(request: web.Request) -> web.Response:
        nonlocal spans
        batch = ExportTraceServiceRequest.FromString(await request.read())
        spans += sum(len(scope.spans) for node in batch.resource_spans for scope in node.scope_spans)
        return web.Response()

    async def take_rounds(numbers: range) -> list[float]:
        for number in numbers:
            for client in clients:
                await _one_round(client, number)
        async with asyncio.timeout(PATIENCE_S):
            while spans < 2 * numbers.stop * SESSIONS * TURNS_PER_SESSION * SPANS_IN_A_TURN:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        return [client.node.cpu_s() for client in clients]

    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/traces", collect)
    async with AsyncExitStack() as stack:
        await (collector := web.AppRunner(app)).setup()
        stack.push_async_callback(collector.cleanup)
        await web.TCPSite(collector, "127.0.0.1", port := free_port()).start()
        on = {"telemetry.otlp": f"http://127.0.0.1:{port}"}
        clients = []
        for number, settings in enumerate(({}, on, on | {"telemetry.content": True})):
            url = f"{bed.store_url.removesuffix('/0')}/{number}" if bed.redis else f"{bed.store_url}{number}"
            node = bed.node(
                {"store.url": url, "server.state_dir": f"state{number}", **settings}, f"node{number}"
            )
            clients.append(await stack.enter_async_context(node))
        before, after = await take_rounds(range(1)), await take_rounds(range(1, ROUNDS + 1))
    turns = ROUNDS * SESSIONS * TURNS_PER_SESSION
    off, plain, full = ((now - was) * 1000 / turns for was, now in zip(before, after, strict=True))
    return (
        f"{off:.2f} ms of CPU a turn without tracing, {plain:.2f} ms with it ({plain / off - 1:+.0%}),"
        f" and {full:.2f} ms with content ({full / off - 1:+.0%})"
    )


async def _one_round(client: Client, number: int) -> None:
    async def converse(session: int) -> None:
        for _ in range(TURNS_PER_SESSION):
            await client.turn(f"s{number}-{session}")

    await for_each(range(SESSIONS), converse)
