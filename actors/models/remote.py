"""A model behind HTTP: sends a protocol's request, and feeds it the stream."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from http.client import responses

import httpx2
import msgspec
import structlog
import trio
from msgspec.structs import replace

from actors.conversation import Json, Reply
from actors.http.client import Connections, NotConnected
from actors.http.reach import OutOfReach, Reach
from actors.http.reader import HttpError
from actors.json_values import json_or_text
from actors.models.anthropic import AnthropicMessages, default_max_tokens
from actors.models.chat_completions import ChatCompletions
from actors.models.corrections import Correction, as_settings, corrections, holds_for_others
from actors.models.dialect import Dialect
from actors.models.errors import ContextOverflow, ModelError
from actors.models.event_stream import EventStream, frame_limit
from actors.models.exchange import ModelExchange
from actors.models.model import CoolDown, Listener
from actors.models.output_format import ABOUT_OUTPUT_FORMAT
from actors.models.price_list import list_price, may_be_listed
from actors.models.receiving import Patience, read_frame, read_stream, read_whole
from actors.models.reply import ReplyBuilder
from actors.models.responses import Responses
from actors.prices import Price
from actors.prompt import Prompt

PROTOCOLS: Mapping[str, type[ModelExchange]] = {
    "openai": ChatCompletions,
    "responses": Responses,
    "anthropic": AnthropicMessages,
}
MAX_CORRECTIONS = 10
MAX_REFUSED_SCHEMAS = 256

log = structlog.get_logger()


class _Unreachable(ModelError):
    """Its words are ours, not the server's."""


@dataclass(eq=False)
class RemoteModel:
    name: str
    _: KW_ONLY
    base_url: str = field(repr=False)
    model: str
    dialect: Dialect
    fixed_entries: Collection[str]
    """Those of the dialect that the operator has set. The provider may correct the others."""
    api_key: str | None = field(repr=False)
    context_tokens: int
    stall_timeout: float
    retries: int
    options: Json
    headers: Mapping[str, str] = field(repr=False)
    reach: Reach | None = None
    witness: Callable[[str | None], None] | None = None
    """It is told after each call why that failed, or None."""
    price: Price | None = None
    """If it is not given, `find_price` looks in the price list."""
    cool_down: CoolDown = field(default_factory=CoolDown)
    learned: Correction = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.dialect.api == "anthropic" and not self.dialect.max_output_tokens:
            self.dialect = replace(self.dialect, max_output_tokens=default_max_tokens(self.context_tokens))
        self._base = base = httpx2.URL(self.base_url)
        own_headers = {name.lower(): value for name, value in self.headers.items()}
        self._endpoints = {
            protocol: (
                base.copy_with(path=base.path.rstrip("/") + protocol.path).raw_path,
                {"content-type": "application/json", **protocol.headers(self.api_key), **own_headers},
            )
            for protocol in PROTOCOLS.values()
        }
        self._connections = Connections(base, self.reach)
        self._max_frame_bytes = frame_limit(self.reach)
        self._warned_of_tools = False
        self._may_be_listed = not self.price and may_be_listed(self.base_url)
        self._refused_schemas: deque[int] = deque(maxlen=MAX_REFUSED_SCHEMAS)

    def close(self) -> None:
        self._connections.close()

    async def find_price(self) -> Price | None:
        if self._may_be_listed:
            self.price = await trio.to_thread.run_sync(
                list_price, self.base_url, self.model, abandon_on_cancel=True
            )
            self._may_be_listed = False
        return self.price

    async def stream(self, prompt: Prompt, listener: Listener) -> Reply:
        with self._witnessed():
            return await self._negotiate(prompt, listener)

    async def post(self, path: str, content_type: str, body: bytes) -> object:
        """For an endpoint in OpenAI's manner that is no conversation. Gives its JSON, or else its text."""
        target = self._base.copy_with(path=self._base.path.rstrip("/") + path).raw_path
        headers = {**self._endpoints[ChatCompletions][1], "content-type": content_type}
        server = self._base.netloc.decode()
        with self._witnessed():
            try:
                with trio.fail_after(self.stall_timeout):
                    async with self._connections.send("POST", target, headers, body) as (head, reader):
                        return json_or_text(await read_whole(head, reader, self._max_frame_bytes))
            except OutOfReach as error:
                raise _Unreachable(str(error), retryable=False) from None
            except NotConnected as error:
                raise _Unreachable(f"cannot connect to {server}: {error}") from None
            except HttpError as error:
                raise ModelError(f"the connection to {server} broke: {error}") from None
            except trio.TooSlowError:
                raise _Unreachable(f"{server} did not answer within {self.stall_timeout:g} s") from None

    @contextmanager
    def _witnessed(self) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            self._hide_secrets(error)
            if self.witness and not isinstance(error, ContextOverflow):
                self.witness(self._outline(error))
            raise
        if self.witness:
            self.witness(None)

    def _outline(self, error: ModelError) -> str:
        """With none of the server's words, which may quote a conversation or a part of a key."""
        server = self._base.netloc.decode()
        if error.status:
            return f"{server} answered {error.status} {responses.get(error.status, '')}".rstrip()
        return error.message if isinstance(error, _Unreachable) else f"{server} gave no usable reply"

    def _hide_secrets(self, error: ModelError) -> None:
        """Providers like to quote the key that they refuse."""
        for secret in filter(None, (self.api_key, *(value for value in self.headers.values() if value[7:]))):
            error.message = error.message.replace(secret, "[hidden]")

    async def _negotiate(self, prompt: Prompt, listener: Listener) -> Reply:
        """Asks again for as long as refusals say what to change. Only what then works is remembered."""
        if not self.dialect.images and prompt.has_images:
            raise ModelError("this model takes no images", status=415, retryable=False)
        if prompt.schema is not None and _schema_key(prompt) in self._refused_schemas:
            prompt = replace(prompt, schema=None)
        exchange, changes = self._exchange(self.dialect, prompt, listener), Correction()
        tried: list[Json] = []
        while True:
            tried.append(request := await self._request(exchange))
            try:
                await self._call(exchange, request, listener)
            except ModelError as error:
                has_schema = await self._may_blame_schema(error, exchange, listener)
                # Such a refusal quotes the caller's schema, whose words must teach the dialect nothing.
                if has_schema and ABOUT_OUTPUT_FORMAT.search(error.message):
                    return await self._ask_without_schema(prompt, listener, error)
                if not (correction := await self._correction(error, exchange, tried, listener)):
                    if has_schema and not (error.retryable or isinstance(error, ContextOverflow)):
                        return await self._ask_without_schema(prompt, listener, error)
                    raise
                # An overflow is one conversation's, not the model's.
                if not isinstance(error, ContextOverflow) and holds_for_others(error.message):
                    changes |= correction
                exchange = self._exchange(replace(exchange.dialect, **correction), prompt, listener)
            else:
                reply = exchange.reply.build(self.name, exchange.binding, prompt.tokens)
                self._learn(changes | exchange.observed)
                return reply

    async def _may_blame_schema(self, error: ModelError, refused: ModelExchange, listener: Listener) -> bool:
        if refused.schema is None or refused.reply.has_begun or not error.may_blame_request:
            return False
        without = self._exchange(refused.dialect, replace(refused.prompt, schema=None), listener)
        return await self._request(without) != await self._request(refused)

    async def _ask_without_schema(self, prompt: Prompt, listener: Listener, refusal: ModelError) -> Reply:
        """The model still has it in words. Only this very schema is remembered as refused."""
        dialect = self.dialect
        reply = await self._negotiate(replace(prompt, schema=None), listener)
        if self.dialect == dialect and ABOUT_OUTPUT_FORMAT.search(refusal.message):
            self._refused_schemas.append(_schema_key(prompt))
        log.info("model.schema_refused", model=self.name, status=refusal.status)
        return reply

    def _exchange(self, dialect: Dialect, prompt: Prompt, listener: Listener) -> ModelExchange:
        return PROTOCOLS[dialect.api](self.model, dialect, prompt, ReplyBuilder(listener, self.price))

    async def _request(self, exchange: ModelExchange) -> Json:
        while exchange.encode_some():
            await trio.lowlevel.checkpoint()
        tools = exchange.prompt.tools
        if (unsent := tools[len(tools[: exchange.dialect.max_tools]) :]) and not self._warned_of_tools:
            self._warned_of_tools = True
            log.warning("model.too_many_tools", model=self.name, left_out=[tool.name for tool in unsent])
        return {
            key: value
            for key, value in exchange.request(self.options).items()
            if value is not None and key not in exchange.dialect.refused_fields
        }

    async def _correction(
        self, error: ModelError, refused: ModelExchange, tried: list[Json], listener: Listener
    ) -> Correction | None:
        if not error.may_blame_request or refused.reply.has_begun or len(tried) > MAX_CORRECTIONS:
            return None
        for correction in corrections(refused.dialect, tried[-1], error.message):
            corrected = self._exchange(replace(refused.dialect, **correction), refused.prompt, listener)
            if await self._request(corrected) in tried:
                continue
            if not any(entry in self.fixed_entries for entry in correction):
                return correction
            error.message += f" Try {as_settings(correction)} under [models.{self.name}]."
            break
        return None

    def _learn(self, entries: Correction) -> None:
        if news := {
            entry: value
            for entry, value in entries.items()
            if entry not in self.fixed_entries and getattr(self.dialect, entry) != value
        }:
            self.dialect = replace(self.dialect, **news)
            self.learned |= news
            log.warning("model.dialect_learned", model=self.name, settings=as_settings(news))

    async def _call(self, exchange: ModelExchange, request: Json, listener: Listener) -> None:
        target, headers = self._endpoints[type(exchange)]
        server, patience = self._base.netloc.decode(), Patience(self.stall_timeout, listener)
        try:
            with patience.scope:
                sending = self._connections.send("POST", target, headers, msgspec.json.encode(request))
                async with sending as (head, reader):
                    patience.heard()
                    if (
                        coding := head.headers.get("content-encoding", "identity")
                    ) != "identity" and head.status < 300:
                        raise ModelError(
                            f"{server} sent {coding[:20]}, which was not asked for", retryable=False
                        )
                    if head.status < 300 and "text/event-stream" in head.headers.get("content-type", ""):
                        await read_stream(reader, EventStream(self._max_frame_bytes), exchange, patience)
                    else:
                        read_frame(
                            exchange, await read_whole(head, reader, self._max_frame_bytes, patience.heard)
                        )
        except OutOfReach as error:
            raise _Unreachable(str(error), retryable=False) from None
        except NotConnected as error:
            raise _Unreachable(f"cannot connect to {server}: {error}") from None
        except HttpError as error:
            if not (exchange.reply.finish or exchange.reply.closed):
                raise ModelError(f"the connection to {server} broke: {error}") from None
        finally:
            patience.alarm.clear()
        if patience.scope.cancelled_caught and not (exchange.reply.finish or exchange.reply.closed):
            raise _Unreachable(f"{server} sent nothing for {self.stall_timeout:g} s")
        exchange.end()


def _schema_key(prompt: Prompt) -> int:
    """Some providers refuse a schema only beside tools."""
    return hash((msgspec.json.encode(prompt.schema), bool(prompt.tools)))
