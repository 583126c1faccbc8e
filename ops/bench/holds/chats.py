"""The worst that reaches chats, jobs, chat commands and forks."""

import asyncio
import hmac
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web

from ops.bench.bed import PATIENCE_S, Client
from ops.bench.holds.bed import Case, WatchedBed
from ops.rig.stand_in import END, frame, serve

SECRET = "a secret of the trigger"
PREVIEW_S = 3


class Surroundings:
    """A Telegram with these messages for the bot, and a model that always gives this delta."""

    def __init__(self, messages: list[Mapping[str, object]], delta: dict[str, object]) -> None:
        usual = {"from": {"id": 1, "is_bot": False}, "chat": {"id": 1, "type": "private"}, "date": 0}
        self.shown = asyncio.Queue[str]()
        self._delta = delta
        self._updates = [
            {"update_id": number, "message": {"message_id": number, **usual, **message}}
            for number, message in enumerate(messages)
        ]

    async def telegram(self, request: web.Request) -> web.Response:
        body = await request.json()
        result: object = {"id": 9, "username": "bot", "message_id": 1}
        if request.match_info["method"] == "getUpdates":
            result = self._updates[body.get("offset", 0) :]
            await asyncio.sleep(0.2)
        elif "text" in body:
            self.shown.put_nowait(body["text"])
        return web.json_response({"ok": True, "result": result})

    async def model(self, request: web.Request) -> web.StreamResponse:
        await request.read()
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(frame(self._delta))
        await asyncio.sleep(PREVIEW_S)
        await response.write_eof(END)
        return response


@asynccontextmanager
async def chatting(bed: WatchedBed, around: Surroundings) -> AsyncIterator[Client]:
    """Enters once the chat has been shown something that is no preview."""
    routes = [web.post("/bot1:a/{method}", around.telegram), web.post("/chat/completions", around.model)]
    async with serve(routes) as port:
        url = f"http://127.0.0.1:{port}"
        channel = {"type": "telegram", "token": "1:a", "api_url": url, "allow": [1]}
        settings = {f"channels.chat.{key}": value for key, value in channel.items()}
        agent = {"agents.default.tools": ["shell"], "agents.default.approval": "always"}
        async with bed.node({**settings, **agent, "models.main.base_url": url}) as client:
            async with asyncio.timeout(PATIENCE_S):
                while (await around.shown.get()).endswith("…</i>"):
                    pass
            yield client


async def answer(text: str, bed: WatchedBed) -> str:
    async with chatting(bed, Surroundings([{"text": "Go"}], {"content": text})):
        return "shown"


async def updates(count: int, message: Mapping[str, object], bed: WatchedBed) -> str:
    async with chatting(bed, Surroundings([message] * count, {"content": "Read."})):
        return "answered"


async def approval(bed: WatchedBed) -> str:
    call = {"name": "shell", "arguments": json.dumps({"command": "ls", "why": "`é" * 1_000_000})}
    delta: dict[str, object] = {"tool_calls": [{"index": 0, "id": "call", "function": call}]}
    async with chatting(bed, Surroundings([{"text": "Go"}], delta)) as client:
        for command in ("/status", "/why"):
            await client.ask("POST", "/v1/sessions/chat:1/commands", {"text": command})
    return "asked"


async def request(method: str, path: str, body: object, bed: WatchedBed) -> int:
    async with bed.node() as client, client.http.request(method, path, json=body) as response:
        return response.status


async def large_jobs(bed: WatchedBed) -> str:
    async with bed.node() as client:
        for number in range(100):
            await client.ask("PUT", f"/v1/jobs/j{number}", {"prompt": "🎉" * 2**18})
        return f"{len((await client.ask('GET', '/v1/jobs'))['jobs'])} on a page"


async def binary_event(bed: WatchedBed) -> int:
    body = b"\xff" * 8 * 2**20
    headers = {"x-hub-signature-256": "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()}
    async with bed.node() as client:
        job = {"prompt": "Look.", "paused": True, "trigger": {"scheme": "github", "secret": SECRET}}
        await client.ask("PUT", "/v1/jobs/j", job)
        async with client.http.post("/hooks/default/j", data=body, headers=headers) as response:
            return response.status


async def fork_of_many(bed: WatchedBed) -> str:
    messages = [{"role": ("user", "assistant")[n % 2], "content": "a" * 700} for n in range(9_999)]
    async with bed.node({"models.main.context_tokens": 10**8}) as client:
        await client.ask("POST", "/v1/chat/completions", {"model": "default", "messages": messages})
        [session] = (await client.ask("GET", "/v1/sessions"))["sessions"]
        bed.forget_holds()
        await client.ask("POST", f"/v1/sessions/{session['id']}/fork", {"to": "copy"})
    return "forked"


async def fork_of_large(bed: WatchedBed) -> str:
    async with bed.node({"models.main.context_tokens": 10**8}) as client:
        for _ in range(2):
            await client.turn("one", "a" * 8_000_000)
        bed.forget_holds()
        await client.ask("POST", "/v1/sessions/one/fork", {"to": "copy"})
    return "forked"


SPARSE_TABLE = "|a" * 250 + "|\n" + "|-" * 250 + "|\n" + "a\n" * 250 + "\n"
RARE_TIMES = {"schedule": {"cron": "59 23 29 2 */7", "timezone": "Europe/Berlin"}, "count": 100}

CASES: dict[str, Case] = {
    "sparse-tables": partial(answer, SPARSE_TABLE * 60),
    "open-brackets": partial(answer, "[" * 100_000),
    "emphases": partial(answer, "*a* " * 25_000),
    "approval": approval,
    "many-updates": partial(updates, 10_000, {"text": "/status"}),
    "many-values": partial(updates, 1, {"text": "Go", "unknown": [[]] * 190_000}),
    "long-album": partial(updates, 7, {"caption": "l " * 130_000, "media_group_id": "a"}),
    "long-quote": partial(updates, 1, {"text": "Go", "reply_to_message": {"text": "\n" * 500_000}}),
    "long-duration": partial(request, "PUT", "/v1/jobs/j", {"prompt": "Go.", "jitter": "0s" * 4_000_000}),
    "rare-times": partial(request, "POST", "/v1/schedules/preview", RARE_TIMES),
    "large-jobs": large_jobs,
    "binary-event": binary_event,
    "fork-of-many": fork_of_many,
    "fork-of-large": fork_of_large,
}
