"""A model behind HTTP: sends a protocol's request, and feeds it the stream."""

import json
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, cast

import httpx2
import msgspec
import trio

from actors.models.anthropic import AnthropicMessages
from actors.models.chat_completions import ChatCompletions
from actors.models.connections import Connections
from actors.models.conversation import Reply
from actors.models.errors import ModelError, classify
from actors.models.model import CoolDown, Listener, Prompt
from actors.models.reply import ReplyBuilder
from actors.models.responses import Responses
from actors.models.wire import Exchange

PROTOCOLS: Mapping[str, type[Exchange]] = {
    "openai": ChatCompletions,
    "responses": Responses,
    "anthropic": AnthropicMessages,
}
CONNECT_TIMEOUT_S = 10
MAX_FRAME_BYTES = 16 * 2**20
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
        self._headers = httpx2.Headers({"content-type": "application/json", "user-agent": "turnkeeper"})
        self._headers.update(self._protocol.headers(self.api_key))
        self._headers.update(self.headers)
        self._timeouts = httpx2.Timeout(self.stall_timeout, connect=CONNECT_TIMEOUT_S).as_dict()
        self._connections = Connections(self._url)

    async def aclose(self) -> None:
        await self._connections.aclose()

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
        body = {**exchange.request(self.max_output_tokens), **self.options}
        request = httpx2.Request(
            "POST",
            self._url,
            headers=self._headers,
            content=msgspec.json.encode({key: value for key, value in body.items() if value is not None}),
            extensions={"timeout": self._timeouts},
        )
        saw_done = False
        try:
            async with self._connections.send(request) as response:
                listener.on_bytes()
                response.stream = _Tap(cast(httpx2.AsyncByteStream, response.stream), listener.on_bytes)
                if response.is_success and "text/event-stream" in response.headers.get("content-type", ""):
                    saw_done = await _read_stream(response, exchange)
                else:
                    await _read_whole(response, exchange)
        except httpx2.RequestError as error:
            if exchange.reply.finish is None:
                raise ModelError(self._explain(error)) from None
        exchange.end(saw_done=saw_done)

    def _explain(self, error: httpx2.RequestError) -> str:
        server = self._url.netloc.decode()
        if isinstance(error, httpx2.ReadTimeout | httpx2.WriteTimeout):
            return f"{server} sent nothing for {self.stall_timeout:g} s"
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
            return f"cannot connect to {server}: {str(error) or 'timed out'}"
        return f"the connection to {server} broke: {str(error) or type(error).__name__}"


class _Tap(httpx2.AsyncByteStream):
    """Reports every chunk of a body, since the SSE decoder keeps quiet about keep-alives."""

    def __init__(self, stream: httpx2.AsyncByteStream, on_bytes: Callable[[], None]) -> None:
        self._stream = stream
        self._on_bytes = on_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._on_bytes()
            yield chunk
        yield b"\n\n"  # Some servers leave their last frame unterminated.

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _read_stream(response: httpx2.Response, exchange: Exchange) -> bool:
    """Reads on to the body's end, so that the connection can be used again. True if it had `[DONE]`."""
    reply, saw_done = exchange.reply, False
    with trio.CancelScope() as patience:
        async for event in httpx2.EventSource(response, MAX_FRAME_BYTES):
            if event.data.strip() == "[DONE]":
                saw_done = reply.closed = True
            elif event.event == "error":
                raise classify(_json_or_text(event.data))
            elif event.data.strip() and not reply.closed and event.event != "ping":
                _read_frame(exchange, event.data)
            if reply.closed:
                patience.deadline = min(patience.deadline, trio.current_time() + _WAIT_FOR_CLOSE_S)
            elif reply.finish:
                patience.relative_deadline = _WAIT_FOR_USAGE_S
    return saw_done


async def _read_whole(response: httpx2.Response, exchange: Exchange) -> None:
    body = bytearray()
    async with aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > MAX_FRAME_BYTES:
                break
    text = body.decode(errors="replace").strip()
    if not response.is_success:
        raise classify(_json_or_text(text) or response.reason_phrase, response.status_code, response.headers)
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
