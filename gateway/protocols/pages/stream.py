"""Carries out a plan, and streams its replies. A page that leaves stops nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

import trio

from actors.session.follower import POLL_INTERVAL_S, Follower, SessionGone
from actors.session.view.fold import NeverApplied
from actors.session.view.reader import before_message
from gateway.http.call import Call
from gateway.http.errors import ApiError, explain, store_unavailable
from gateway.protocols.pages.chat import Chat, Plan
from gateway.protocols.pages.fold import ReplyFold
from gateway.protocols.pages.parts import Called, LastPart, Opening, Part
from persistence.retry import retry_store

LONGEST_OUTAGE_S = 2 * POLL_INTERVAL_S


class Encoder(Protocol):
    """One response in one protocol."""

    def first_frames(self) -> bytes: ...

    async def frames(self, parts: list[Part], position: int) -> bytes:
        """With these parts, the page has the log as far as `position`."""

    def last_frames(self, last: LastPart | None) -> bytes: ...

    def error_frames(self, error: ApiError) -> bytes:
        """Ends a stream whose turn cannot be followed any further, though it may go on."""


async def stream(chat: Chat, plan: Plan, encoder: Encoder) -> None:
    call = chat.call
    call.body = b""
    call.response_headers["x-turnkeeper-session"] = chat.address.name
    try:
        async with _carried_out(chat, plan) as replies:
            await call.start_event_stream()
            await call.write(encoder.first_frames())
            async with call.until_disconnect():
                while not replies.is_over:
                    await call.write(await encoder.frames(await replies.receive(), replies.position))
                return await call.write(encoder.last_frames(replies.last), last=True)
        if not call.hung_up:
            raise _why_not_served(call)
    except Exception as error:
        if not (refusal := _explain(error)):
            raise
        if not call.responded:
            raise refusal from None
        await call.write(encoder.error_frames(refusal), last=True)


class _Replies:
    def __init__(self, follower: Follower, plan: Plan) -> None:
        self.last: LastPart | None = None
        self.is_over = False
        self._follower = follower
        self._fold = ReplyFold(plan.messages)
        self._answered = {result.call for result in plan.results} | {one.approval for one in plan.approvals}
        self._skips_to = plan.last_call

    @property
    def position(self) -> int:
        return self._fold.position

    async def receive(self) -> list[Part]:
        with trio.move_on_after(LONGEST_OUTAGE_S) as patience:
            items = await retry_store(self._follower.receive)
        if patience.cancelled_caught:
            raise store_unavailable(f"it has not answered for {LONGEST_OUTAGE_S} s")
        parts = self._fold.take(items)
        waiting = None if self._follower.is_behind else self._fold.waiting(self._answered)
        if waiting:
            parts.append(waiting)
        self.last = next((part for part in reversed(parts) if isinstance(part, LastPart)), self.last)
        self.is_over = self._fold.is_over or waiting is not None
        return [part for part in parts if self._is_news(part)]

    def _is_news(self, part: Part) -> bool:
        if not self._skips_to:
            return True
        if isinstance(part, Called) and part.call == self._skips_to:
            self._skips_to = None
        return isinstance(part, Opening | LastPart)


@asynccontextmanager
async def _carried_out(chat: Chat, plan: Plan) -> AsyncIterator[_Replies]:
    store, address, ingress = chat.call.store, chat.address, chat.call.ingress
    async with store.subscribe(address) as subscription:
        for result in plan.results:
            await ingress.answer_call(address, result)
        for answer in plan.approvals:
            await ingress.answer(address, answer)
        posted_at = await ingress.post(address, plan.submission) if plan.submission else None
        plan.submission = None  # The stream may last long, and this may be large.
        # The receipt decides even after a post, since another try of the request may have come first.
        after = await before_message(store, address, plan.messages[0]) if plan.after is None else plan.after
        follower = Follower(store, address, subscription, after, must_exist=True, gate_notice_as_delta=False)
        if posted_at is not None and posted_at <= after:
            follower.start_after(posted_at)
        yield _Replies(follower, plan)


def _why_not_served(call: Call) -> ApiError:
    if call.directory.is_valid(call.caller):
        return ApiError(503, "gateway_shutdown", "this node shut down. The answer goes on")
    return ApiError(401, "unauthorized", "the token has expired, or the key was revoked. The answer goes on")


def _explain(error: Exception) -> ApiError | None:
    if isinstance(error, NeverApplied):
        return ApiError(409, "message_dropped", str(error))
    if isinstance(error, SessionGone):
        return ApiError(410, "gone", "the session was erased before its answer")
    return explain(error)
