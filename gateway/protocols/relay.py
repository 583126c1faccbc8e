"""Serves one request of any protocol: places it, follows its turn, and stops that if the client leaves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

import trio
from msgspec.structs import replace

from actors.conversation import Json
from actors.session.core.mail import Stop
from actors.session.follower import SessionGone
from actors.session.view.fold import NeverApplied
from actors.session.view.parts import EndingPart, Part, ReasoningChunk, TextChunk
from actors.session.view.reader import TurnView
from gateway.http.call import Call
from gateway.http.errors import ApiError, bad_request, explain, forbidden
from gateway.http.tool_schemas import as_providers_take
from gateway.ingress import NodeDraining
from gateway.protocols.errors import error_of, final_error
from gateway.protocols.headers import client_session, named_session
from gateway.protocols.named_sessions import identify_message, place_in_named_session
from gateway.protocols.placement import Overtaken, Placement
from gateway.protocols.request import ClientRequest
from gateway.protocols.response import LastPart, WholeResponse, until_last
from gateway.protocols.retries import Attempt, Retries, announce_retry, is_retried
from gateway.protocols.stateless import place_by_history
from persistence.errors import RateLimited, Refusal, UnknownActor

RECONNECT_WITHIN_S = 5
"""For a client that drives its turn, before the turn is stopped."""
HEADERS_WITHIN_S = 10
_OUTPUT = TextChunk | ReasoningChunk | LastPart


class Encoder(Protocol):
    """One response in one protocol. It does no I/O."""

    holds_headers_back: bool
    """Whether a stream begins only with its first output, so that an early failure has its own status."""

    def frames(self, parts: list[Part]) -> bytes:
        """The response is over with an `EndingPart` or a `CallerPart`."""

    def error_frame(self, error: ApiError) -> bytes:
        """Ends a stream whose turn cannot be followed any further."""

    def whole(self, response: WholeResponse) -> Json:
        """For a request that is not streamed, and whose turn has not failed."""


class Relay:
    def __init__(self) -> None:
        self._retries = Retries()

    async def admit(self, call: Call) -> None:
        """Over the tenant's rate, only what may repeat an accepted request is worth decoding."""
        try:
            await call.ingress.check_rate(call.tenant)
        except RateLimited:
            attempt = await call.decode(lambda: Attempt.of(call.headers, call.caller.identity, call.body))
            if not await self._may_be_accepted_already(call, attempt):
                with self._noting_refusal(attempt):
                    raise

    async def serve(
        self, call: Call, request: ClientRequest, encoder_for: Callable[[Placement], Encoder]
    ) -> Json | None:
        """Gives the body, unless it has streamed it or the client has hung up."""
        _check(call, request)
        if call.user:
            await _check_token(call, request)
        attempt, call.body = (
            await call.offload(Attempt.of, call.headers, call.caller.identity, call.body),
            b"",
        )
        if tools := request.setup.tools:
            request = replace(request, setup=replace(request.setup, tools=await as_providers_take(tools)))
        if name := client_session(call.headers):
            request = replace(request, client_session=name, shares_client_session=False)
        place = place_by_history if named_session(call.headers) is None else place_in_named_session
        with self._noting_refusal(attempt):
            while True:
                placement = await place(call, request, attempt, self._retries)
                if placement.is_repeat:
                    await call.require_own(placement.address)
                call.response_headers["x-turnkeeper-session"] = placement.address.name
                with suppress(Overtaken), self._retries.awaiting(placement.request_key):
                    return await _Response(call, request, attempt, placement, encoder_for(placement)).send()

    async def _may_be_accepted_already(self, call: Call, attempt: Attempt | None) -> bool:
        if (name := named_session(call.headers)) is None:
            is_retry = attempt and attempt.retries and not self._retries.was_refused(attempt)
            return bool(is_retry) or "idempotency-key" in call.headers
        message, _ = await identify_message(call, address := call.session_named(name), attempt, self._retries)
        with suppress(UnknownActor):
            return await call.ingress.receipt(address, message) is not None
        return False

    @contextmanager
    def _noting_refusal(self, attempt: Attempt | None) -> Iterator[None]:
        try:
            yield
        except (Refusal, NodeDraining):
            if attempt:
                self._retries.note_refusal(attempt)
            raise


async def admit(call: Call, relay: Relay) -> None:
    await relay.admit(call)


def require_agent(call: Call, name: str) -> None:
    if name not in call.ingress.agents(call.tenant):
        call.ingress.require_in_force(call.tenant, name)
        known = ", ".join(call.ingress.agents(call.tenant))
        raise ApiError(404, "model_not_found", f"model: there is no agent {name!r}. Agents: {known}")


def _check(call: Call, request: ClientRequest) -> None:
    require_agent(call, request.agent)
    names = [tool.name for tool in request.setup.tools]
    call.ingress.require_declarable(call.tenant, request.agent, request.setup.tools)
    if (choice := request.setup.tool_choice) and choice.name and choice.name not in names:
        raise bad_request(f"tool_choice: there is no tool {choice.name[:100]!r}")


async def _check_token(call: Call, request: ClientRequest) -> None:
    conversation = request.conversation
    if request.setup.instructions:
        raise forbidden("a token cannot set a system prompt")
    if (name := named_session(call.headers)) is not None:
        await call.require_own_or_new(call.session_named(name))
    elif request.previous_response or conversation.results or len(conversation.items) > 1:
        raise forbidden("a token cannot bring a history of its own: name a session with X-Session-Id")


class _Response:
    def __init__(
        self,
        call: Call,
        request: ClientRequest,
        attempt: Attempt | None,
        placement: Placement,
        encoder: Encoder,
    ) -> None:
        self._call = call
        self._request = request
        self._attempt = attempt
        self._placement = placement
        self._encoder = encoder
        self._whole = WholeResponse()
        self._last: LastPart | None = None

    async def send(self) -> Json | None:
        try:
            await self._follow()
            if not self._last:
                await self._leave()
        except Exception as error:
            if not (self._call.responded and (refusal := explain(error))):
                raise
            await self._call.write(self._encoder.error_frame(refusal), last=True)
        return self._encoder.whole(self._whole) if self._whole.last else None

    async def _follow(self) -> None:
        """Returns before the last part if the client or the daemon goes away."""
        try:
            async with self._placement.view() as view, self._call.until_disconnect() as tasks:
                if self._placement.is_repeat:
                    tasks.start_soon(announce_retry, self._call.store, self._placement.address)
                await (self._stream(view) if self._request.stream else self._gather(view))
        except SessionGone:
            raise final_error(410, "gone", "the session was erased before its answer") from None
        except NeverApplied as dropped:
            raise final_error(409, "message_dropped", str(dropped)) from None

    async def _gather(self, view: TurnView) -> None:
        while not self._last:
            parts = await self._receive(view)
            self._raise_failure()
            self._whole.take(parts)

    async def _stream(self, view: TurnView) -> None:
        parts: list[Part] = []
        if self._encoder.holds_headers_back:
            with trio.move_on_after(HEADERS_WITHIN_S):
                while not any(isinstance(part, _OUTPUT) for part in parts):
                    parts = await self._receive(view)
            if not any(isinstance(part, TextChunk) and part.ends_as != "gate_notice" for part in parts):
                self._raise_failure()
        await self._call.start_event_stream()
        while not self._last:
            await self._call.write(self._encoder.frames(parts))
            parts = await self._receive(view)
        await self._call.write(self._encoder.frames(parts), last=True)

    async def _receive(self, view: TurnView) -> list[Part]:
        parts, self._last = until_last(await view.receive())
        was_abandoned = isinstance(self._last, EndingPart) and self._last.turn.source == "user_stop"
        if (
            was_abandoned
            and self._placement.is_repeat
            and self._is_only_reader
            and not self._request.drives_turn
        ):
            raise final_error(409, "repeated", "an earlier try of this request was stopped")
        return parts

    def _raise_failure(self) -> None:
        if isinstance(self._last, EndingPart) and (error := error_of(self._last.turn)):
            raise error

    @property
    def _is_only_reader(self) -> bool:
        return self._placement.is_still_worked_on is not None

    async def _leave(self) -> None:
        call, comes_back = self._call, self._request.drives_turn
        is_authorised = call.directory.is_valid(call.caller)
        if comes_back and is_authorised and not call.hung_up:
            raise NodeDraining  # Its retry finds the turn through any node.
        is_worked_on = self._placement.is_still_worked_on
        if is_worked_on and not await self._is_retried() and await is_worked_on():
            stop = Stop(source="caller_gone" if comes_back else "user_stop")
            await call.ingress.stop(self._placement.address, stop)
        if not is_authorised:
            raise final_error(
                401, "unauthorized", "the key was revoked, the token has expired, or the tenant was erased"
            )
        if not call.hung_up:
            raise final_error(503, "gateway_shutdown", "the message was accepted, but this node shut down")

    async def _is_retried(self) -> bool:
        call = self._call
        # An SDK does not retry once it has the headers.
        within_s = self._attempt.next_try_within_s if self._attempt and not call.responded else 0
        within_s = max(within_s, RECONNECT_WITHIN_S if self._request.drives_turn else 0)
        if call.hung_up and within_s:
            with trio.CancelScope() as waiting, call.cancelling_once_unserved(waiting):
                return await is_retried(call.store, self._placement.address, within_s)
        return False
