"""The worst that a session can come to: a long history, a full mailbox, a reply full of calls."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import chain, repeat

import msgspec
import trio
from aiohttp import web
from msgspec.structs import replace

from actors.conversation import Json, ToolCall, Usage
from actors.models.reply import MAX_CALLS
from actors.session.core.events import Event, MessageApplied, ModelResponded, ToolFinished
from actors.session.core.state import SessionState
from gateway.config.build.store import open_store
from gateway.config.schema import StoreSettings
from ops.bench.bed import PATIENCE_S, Client
from ops.bench.holds.bed import Case, WatchedBed
from ops.rig.stand_in import END, frame, serve
from persistence.actors import MAX_MAILBOX_BYTES
from persistence.address import Address

AT = "2026-01-01T00:00:00.000+00:00"
EXCHANGES = 25_000
MAILBOX = 255
WIDE = {"models.main.context_tokens": 10**8}
HI = {"role": "user", "content": "Hi."}


async def _until_idle(client: Client, session: str) -> str:
    async with asyncio.timeout(PATIENCE_S):
        while (head := await client.ask("GET", f"/v1/sessions/{session}"))["busy"] or head["pending"]:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    return f"{head['last_seq']} events"


async def _say(client: Client, session: str) -> str:
    await client.ask("POST", f"/v1/sessions/{session}/messages", {"text": "Go on."})
    return await _until_idle(client, session)


# A long history, which the node has yet to load


def _tiny_exchange(number: int) -> list[Event]:
    return [
        MessageApplied(f"t{number}", f"m{number}", "turn", "Hi.", "user"),
        ModelResponded(f"t{number}", 1, "main", "Hello.", Usage(), "stop"),
    ]


def _calls(count: int, arguments: object, number: int) -> list[Event]:
    calls = tuple(ToolCall(f"c{number}-{n}", "tool", json.dumps(arguments)) for n in range(count))
    return [
        ModelResponded("t", number, "main", "", Usage(), "stop", calls),
        *(ToolFinished("t", call.id, "ok", "Done.") for call in calls),
    ]


def _long_message(number: int) -> list[Event]:
    return [MessageApplied("t", f"m{number}", "turn", "é" * 4_000_000, "user"), *_tiny_exchange(number)]


async def _store_session(store_url: str, events: Sequence[Event]) -> None:
    address, state = Address("default", "long"), msgspec.json.encode(SessionState(len(events), AT))
    entries = [msgspec.json.encode(replace(event, seq=seq, at=AT)) for seq, event in enumerate(events, 1)]
    async with open_store(StoreSettings(url=store_url)) as store:
        model = await store.snapshot(Address("default", "short"))
        head = replace(model.head, state=state, last_seq=len(events))
        await store.load_actor(address, replace(model, head=head))
        await store.load_parts(address, entries, {})


async def _fork(client: Client, session: str) -> str:
    await client.ask("POST", f"/v1/sessions/{session}/fork", {"to": "copy"})
    return await _until_idle(client, "copy")


def _history(
    count: int,
    make: Callable[[int], list[Event]],
    settings: Mapping[str, object] = WIDE,
    *,
    forks: bool = False,
) -> Case:
    async def case(bed: WatchedBed) -> str:
        async with bed.node(settings) as client:
            await _say(client, "short")
            events = [event for number in range(count) for event in make(number)]
            await asyncio.to_thread(trio.run, _store_session, bed.store_url, events)
            bed.forget_holds()
            return await (_fork if forks else _say)(client, "long")

    return case


async def _import(bed: WatchedBed) -> str:
    messages = [HI, {"role": "assistant", "content": "Hello."}] * 4999 + [HI]
    async with bed.node(WIDE) as client:
        answer = await client.ask("POST", "/v1/chat/completions", {"model": "default", "messages": messages})
        return await _until_idle(client, answer["turnkeeper"]["session"])


# A full mailbox, behind a turn that waits for its caller


def _mailbox(make: Callable[[], Json], *, keep: bool) -> Case:
    async def case(bed: WatchedBed) -> str:
        async with _calling(bed, 1) as client:
            body = {**make(), "mode": "collect"}
            for _ in range(min(MAILBOX, MAX_MAILBOX_BYTES // (2 * 4096 + len(json.dumps(body))))):
                await client.ask("POST", "/v1/sessions/s/messages", body)
            bed.forget_holds()
            await client.ask("POST", "/v1/sessions/s/stop", {"keep_pending": keep})
            return await _until_idle(client, "s")

    return case


@asynccontextmanager
async def _calling(bed: WatchedBed, count: int) -> AsyncIterator[Client]:
    """Enters once the model has made that many calls, and the caller is asked to run them."""
    calls = [{"index": n, "id": f"c{n}", "function": {"name": "t", "arguments": "{}"}} for n in range(count)]
    replies = chain([frame({"tool_calls": calls})], repeat(frame({"content": "Done."})))

    async def answer(request: web.Request) -> web.Response:
        async for _ in request.content.iter_any():
            pass
        return web.Response(body=next(replies) + END, content_type="text/event-stream")

    async with (
        serve([web.post("/chat/completions", answer)]) as port,
        bed.node({**WIDE, "models.main.base_url": f"http://127.0.0.1:{port}"}) as client,
    ):
        await client.ask("PUT", "/v1/sessions/s", {"tools": [{"name": "t", "parameters": {}}]})
        await client.ask("POST", "/v1/sessions/s/messages", {"text": "Go."})
        await client.wait_for("s", "tool.requested")
        yield client


async def _many_calls(bed: WatchedBed) -> str:
    async with _calling(bed, MAX_CALLS) as client:
        async with asyncio.timeout(PATIENCE_S):
            while (await client.ask("GET", "/v1/sessions/s"))["last_seq"] < 2 * MAX_CALLS + 3:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        await client.ask("POST", "/v1/sessions/s/stop", {})
        return await _until_idle(client, "s")


def _long_text() -> Json:
    return {"text": "a" * 250_000}


CASES: dict[str, Case] = {
    "import": _import,
    "many-messages": _history(EXCHANGES, _tiny_exchange),
    "many-messages-timed": _history(EXCHANGES, _tiny_exchange, {**WIDE, "agents.default.clock": True}),
    "many-messages-compacted": _history(EXCHANGES, _tiny_exchange, {"models.main.context_tokens": 200_000}),
    "many-messages-forked": _history(EXCHANGES, _tiny_exchange, forks=True),
    "many-results": _history(20, partial(_calls, MAX_CALLS, {})),
    "wide-arguments": _history(10, partial(_calls, 1, {"a": [[]] * 99_000})),
    "long-messages": _history(8, _long_message),
    "mailbox-collected": _mailbox(_long_text, keep=True),
    "mailbox-dropped": _mailbox(_long_text, keep=False),
    "mailbox-of-parts": _mailbox(lambda: {"content": [{"type": "text", "text": "a"}] * 9_999}, keep=True),
    "mailbox-of-metadata": _mailbox(lambda: {"text": "Hi.", "metadata": {"a": [[]] * 20_000}}, keep=True),
    "many-calls": _many_calls,
}
