"""A model behind HTTP: sends a protocol's request, and feeds it the stream."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from http.client import responses
from typing import Any

import httpx2
import msgspec
import trio

from actors.http.client import Connections, NotConnected
from actors.http.reader import Head, HttpError, Reader
from actors.models.anthropic import AnthropicMessages
from actors.models.chat_completions import ChatCompletions
from actors.models.conversation import Reply
from actors.models.errors import ModelError, classify
from actors.models.event_stream import MAX_FRAME_BYTES, EventStream
from actors.models.model import CoolDown, Listener, Prompt
from actors.models.reply import ReplyBuilder
from actors.models.responses import Responses
from actors.models.wire import Exchange

PROTOCOLS: Mapping[str, type[Exchange]] = {
    "openai": ChatCompletions,
    "responses": Responses,
    "anthropic": AnthropicMessages,
}
_WAIT_FOR_USAGE_S = 2
_WAIT_FOR_CLOSE_S = 0.1


@dataclass(eq=False)
class RemoteModel:
    name: str
    _: KW_ONLY
    api: str
    base_url: str = field(repr=False)
    model: str
    api_key: str | None = field(repr=False)
    context_tokens: int
    max_output_tokens: int | None
    stall_timeout: float
    retries: int
    options: Mapping[str, Any]
    headers: Mapping[str, str] = field(repr=False)
    cool_down: CoolDown = field(default_factory=CoolDown)

    def __post_init__(self) -> None:
        self._protocol = PROTOCOLS[self.api]
        base = httpx2.URL(self.base_url)
        self._url = base.copy_with(path=base.path.rstrip("/") + self._protocol.path)
        own_headers = {name.lower(): value for name, value in self.headers.items()}
        self._headers = {
            "content-type": "application/json",
            **self._protocol.headers(self.api_key),
            **own_headers,
        }
        self._connections = Connections(self._url)

    def close(self) -> None:
        self._connections.close()

    async def stream(self, prompt: Prompt, listener: Listener) -> Reply:
        exchange = self._protocol(self.model, prompt, ReplyBuilder(listener))
        try:
            await self._call(exchange, listener)
            return exchange.reply.build(self.name, exchange.binding, prompt.tokens)
        except ModelError as error:
            # Providers like to quote the key that they refuse.
            for secret in filter(
                None, (self.api_key, *(value for value in self.headers.values() if value[7:]))
            ):
                error.message = error.message.replace(secret, "[hidden]")
            raise

    async def _call(self, exchange: Exchange, listener: Listener) -> None:
        fields = {**exchange.request(self.max_output_tokens), **self.options}
        body = msgspec.json.encode({key: value for key, value in fields.items() if value is not None})
        server, patience = self._url.netloc.decode(), _Patience(self.stall_timeout, listener)
        try:
            with patience.scope:
                async with self._connections.send("POST", self._url.raw_path, self._headers, body) as (
                    head,
                    reader,
                ):
                    patience.heard()
                    if (
                        coding := head.headers.get("content-encoding", "identity")
                    ) != "identity" and head.status < 300:
                        raise ModelError(
                            f"{server} sent {coding[:20]}, which was not asked for", retryable=False
                        )
                    if head.status < 300 and "text/event-stream" in head.headers.get("content-type", ""):
                        await _read_stream(reader, exchange, patience)
                    else:
                        await _read_whole(head, reader, exchange, patience)
        except NotConnected as error:
            raise ModelError(f"cannot connect to {server}: {error}") from None
        except HttpError as error:
            if not (exchange.reply.finish or exchange.reply.closed):
                raise ModelError(f"the connection to {server} broke: {error}") from None
        if patience.scope.cancelled_caught and not (exchange.reply.finish or exchange.reply.closed):
            raise ModelError(f"{server} sent nothing for {self.stall_timeout:g} s")
        exchange.end()


class _Patience:
    """How long to wait for the next bytes. Keep-alives count only until the reply is finished."""

    def __init__(self, stall_timeout_s: float, listener: Listener) -> None:
        self.scope = trio.move_on_after(stall_timeout_s)
        self._stall_timeout_s: float | None = stall_timeout_s
        self._listener = listener

    def heard(self) -> None:
        self._listener.on_bytes()
        if self._stall_timeout_s:
            self.scope.relative_deadline = self._stall_timeout_s

    def wait_only(self, seconds: float) -> None:
        self._stall_timeout_s, self.scope.relative_deadline = None, seconds


async def _read_stream(reader: Reader, exchange: Exchange, patience: _Patience) -> None:
    """Reads on to the body's end, so that the connection can be used again."""
    reply, events = exchange.reply, EventStream()
    while reader.in_body:
        chunk = await reader.body()
        patience.heard()
        # Some servers leave their last frame unterminated.
        for name, data in events.feed(chunk if reader.in_body else chunk + b"\n\n"):
            if name == b"error":
                raise classify(_json_or_text(data))
            if not data or reply.closed or name == b"ping":
                continue
            if data == "[DONE]":
                reply.closed = True
            else:
                _read_frame(exchange, data)
            if reply.finish or reply.closed:
                patience.wait_only(_WAIT_FOR_CLOSE_S if reply.closed else _WAIT_FOR_USAGE_S)


async def _read_whole(head: Head, reader: Reader, exchange: Exchange, patience: _Patience) -> None:
    body = bytearray()
    while reader.in_body and len(body) <= MAX_FRAME_BYTES:
        body += await reader.body()
        patience.heard()
    text = body.decode(errors="replace").strip()
    if head.status >= 300:
        raise classify(
            _json_or_text(text) or responses.get(head.status, "no reason given"), head.status, head.headers
        )
    _read_frame(exchange, text)


def _read_frame(exchange: Exchange, data: str) -> None:
    try:
        # Not msgspec, which refuses the half of a surrogate pair that a frame may end in.
        exchange.read(json.loads(data) or {})
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise ModelError(f"the model sent something that is not of its protocol: {data[:200]!r}") from None


def _json_or_text(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
