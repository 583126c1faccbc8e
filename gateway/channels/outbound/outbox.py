"""Sends one destination's deliveries in order. A failed one is sent again; its turn never runs again."""

import random
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, get_args

import msgspec
import structlog
from msgspec.structs import replace
from prometheus_client import Counter

from actors.session.core.mail import SESSION_NAME, Destination, Message
from actors.session.metrics import TENANTS_OWN
from gateway.channels.channel import Channel, ChannelError, DeliveryState, NotInChat, Outgoing
from gateway.channels.chat import ChatChannel
from gateway.channels.links import Link, Links
from gateway.channels.open_channels import Channels
from gateway.channels.outbound.deliveries import (
    RING_SIZE,
    UNKNOWN,
    UNSENT,
    Delivery,
    Forget,
    Retry,
    Watch,
    decode_outbox,
    read_delivery,
    record_name,
)
from gateway.channels.outbound.files import with_content
from gateway.channels.outbound.link_guard import is_cut_off, pass_home
from gateway.channels.outbound.preview import Preview
from gateway.channels.outbound.sending import close_question, send_parts
from gateway.channels.outbound.wording import ERASED, unpack
from gateway.channels.platform import OutboundMessage
from gateway.channels.reply_address import read_reply_address
from gateway.runtime.background import BackgroundActor
from gateway.sessions.outbox_mail import JOB, Delivered, DeliveryRequest
from gateway.tenants.problems import MAX_CAUSE_CHARACTERS, OVER_AFTER, Problem, report_change
from persistence.actors import Post
from persistence.address import Address
from persistence.errors import LeaseLost, ObjectLost, ObjectsUnavailable, StoreUnavailable, UnknownActor
from persistence.store import Store

GIVE_UP_AFTER = timedelta(days=3)
FIRST_BACKOFF_S, MAX_THROTTLED_BACKOFF_S, MAX_BACKOFF_WITHOUT_CHANNEL_S = 1, 8, 3600
MAX_RETRY_AFTER_S = 86_400
DELIVERIES_PER_ACTIVATION = 50
MAX_QUEUED_AT_ONCE = 1000

Sends = Sequence[tuple[Address, Post]]

_decode_item = msgspec.json.Decoder(DeliveryRequest | Forget | Retry | Watch).decode
_DELIVERIES = Counter("turnkeeper_deliveries", "Attempts, by the state that they left.", ["channel", "state"])


def declare_counters(channels: Iterable[str]) -> None:
    """Starts them at 0, so that the first failure shows as an increase."""
    for name in channels:
        for state in get_args(DeliveryState):
            _DELIVERIES.labels(name, state)


class Outbox:
    def __init__(self, store: Store, channels: Channels, actor: BackgroundActor) -> None:
        self._store = store
        self._actor = actor
        self._tenant = actor.address.tenant
        self._name, _, self._to = actor.address.name.partition("/")
        self._find_channel = partial(channels.find, self._tenant, self._name)
        self._channel = self._find_channel()
        self._refresh = partial(channels.refresh, self._tenant)
        self._label = self._name if channels.is_operators(self._tenant, self._name) else TENANTS_OWN
        self._links = Links(store, channels, self._tenant)
        self._state = decode_outbox(actor.state)
        self._preview = None
        if isinstance(self._channel, ChatChannel):
            self._preview = Preview(self._channel, self._to, self._state, lambda: actor.commit(self._state))

    async def work(self, runs_here: Callable[[Address], Awaitable[bool]]) -> None:
        """It keeps its lease while it shows a turn. On a draining node, only if that turn runs here."""
        state, actor = self._state, self._actor
        await self._send_what_is_due()
        while (
            self._preview
            and (watch := state.watch)
            and not self._has_backlog
            and self._find_channel() is self._channel
        ):
            leaving = actor.draining and not await runs_here(Address(self._tenant, watch.session))
            if not leaving:
                await self._preview.run(self._store, self._tenant, watch, until=actor.nudged)
            await actor.refresh()
            await self._send_what_is_due()
            if leaving:
                break
        if self._preview and not (state.watch or self._has_backlog):
            await self._preview.end()
        has_work = self._has_backlog or (self._preview and state.watch)
        await actor.commit(
            state, release=True, wake_after_s=state.not_before - time.time() if has_work else None
        )

    @property
    def _has_backlog(self) -> bool:
        return self._state.settled < self._state.queued or bool(self._actor.mail)

    async def _send_what_is_due(self) -> None:
        state = self._state
        await self._queue_mail()
        for _ in range(DELIVERIES_PER_ACTIVATION):
            if state.settled == state.queued or time.time() < state.not_before:
                break
            await self._refresh()
            if self._find_channel() is not self._channel:
                break
            delivery = await read_delivery(self._store, self._actor.address, state.settled + 1)
            assert delivery
            with structlog.contextvars.bound_contextvars(
                session=delivery.request.session, turn=delivery.request.turn
            ):
                await self._attempt(delivery)
            _DELIVERIES.labels(self._label, delivery.state).inc()

    async def _queue_mail(self) -> None:
        """What does not fit the ring waits in the mailbox."""
        state, changed, sends = self._state, dict[int, Delivery](), list[tuple[Address, Post]]()
        taken = list(self._actor.mail)[: min(RING_SIZE - (state.queued - state.settled), MAX_QUEUED_AT_ONCE)]
        items = [_decode_item(self._actor.mail[position]) for position in taken]
        of_sessions = [item for item in (*items, state.watch) if isinstance(item, DeliveryRequest | Watch)]
        link = await self._link() if any(item.via_link for item in of_sessions) else None
        if state.watch and is_cut_off(state.watch, link):
            state.watch = None
        for item in items:
            if isinstance(item, DeliveryRequest | Watch) and is_cut_off(item, link):
                sends += pass_home(self._tenant, item)
                if isinstance(item, Watch) or not item.resolution:  # That only takes buttons away.
                    continue
            match item:
                case Watch():
                    state.watch = item
                case DeliveryRequest():
                    new = state.queue("msg_" + secrets.token_hex(12), item)
                    changed[new.number] = new
                case Retry(number):
                    sends += await self._retry(number, changed)
                case Forget(numbers):
                    await self._forget(numbers, changed)
        if taken and state.problem and state.problem.severity == "failing":
            sends += self._change_problem(replace(state.problem, jobs=state.jobs))
        if taken:
            records = {record_name(number): changed[number] for number in sorted(changed)}
            await self._actor.commit(state, consumed=taken, records=records, sends=sends)

    async def _retry(self, number: int, changed: dict[int, Delivery]) -> Sends:
        old = changed.get(number) or await read_delivery(self._store, self._actor.address, number)
        if old and old.state == "pending":
            self._state.not_before = 0
        elif old and old.state != "sent" and not old.retried:
            again = self._state.queue(old.key, old.request)
            again.receipts = [UNSENT if receipt == UNKNOWN else receipt for receipt in old.receipts]
            old.retried, old.again = True, again.number
            changed[number], changed[again.number] = old, again
            return self._report(again)
        return []

    async def _forget(self, numbers: Iterable[int], changed: dict[int, Delivery]) -> None:
        for number in numbers:
            if old := changed.get(number) or await read_delivery(self._store, self._actor.address, number):
                old.forget()
                changed[number] = old

    async def _link(self) -> Link | None:
        return await self._links.in_force(Destination(self._name, self._to))

    async def _attempt(self, delivery: Delivery) -> None:
        delivery.attempts += 1
        sends: Sends = []
        try:
            outgoing = await self._send(delivery)
        except Exception as error:
            failure = _as_channel_error(error)
            delivery.error = str(failure)
            if (
                not failure.final
                and datetime.now(UTC) - datetime.fromisoformat(delivery.queued_at) < GIVE_UP_AFTER
            ):
                self._state.not_before = time.time() + self._wait_s(delivery.attempts, failure)
                return await self._save(delivery, self._change_problem(self._problem_of(delivery)))
            delivery.state = "uncertain" if delivery.doubted_at else "failed"
        else:
            delivery.state = "uncertain" if UNKNOWN in delivery.receipts else "sent"
            sends = await self._tell_the_session(delivery, outgoing)
        # The history of deliveries outlives a session, and a command's reply can quote that.
        if delivery.request.reply or delivery.request.echo:
            delivery.request, delivery.retried = (
                replace(delivery.request, reply=None, echo=None),
                delivery.state != "sent",
            )
        if delivery.state == "sent":
            delivery.error = None
        else:
            structlog.get_logger().warning("delivery.given_up", state=delivery.state, cause=delivery.error)
        self._state.settle(delivery)
        sends = [*sends, *self._change_problem(self._problem_of(delivery))]
        return await self._save(delivery, [*sends, *self._report(delivery), *self._own_up(delivery)])

    def _problem_of(self, attempted: Delivery) -> Problem | None:
        if not attempted.error or attempted.error == ERASED:
            return None
        cause, to, run = attempted.error[:MAX_CAUSE_CHARACTERS], self._to or None, attempted.request.run
        if attempted.state == "pending":
            return Problem("failing", "delivery", self._name, cause, to=to, jobs=self._state.jobs)
        until, jobs = datetime.now(UTC) + OVER_AFTER, (run.job,) if run else ()
        return Problem("warning", "delivery", self._name, f"it was given up: {cause}", None, until, to, jobs)

    def _change_problem(self, problem: Problem | None) -> Sends:
        was, self._state.problem = self._state.problem, problem
        return report_change(self._actor.address, was, problem)

    async def _send(self, delivery: Delivery) -> Outgoing:
        if not (channel := self._channel):
            # Not final: during a rolling change, the next node to try may have it.
            raise ChannelError("the tenant has no such channel on this node")
        request, for_chat = delivery.request, isinstance(channel, ChatChannel)
        outgoing = await unpack(self._store, self._tenant, self._to or None, delivery, for_chat=for_chat)
        if request.remark and self._preview:
            self._preview.skip_to(request.remark)
        if request.approval and request.resolution and isinstance(channel, ChatChannel):
            await close_question(channel, self._state, outgoing, request.approval)
            return outgoing
        send, save = partial(self._send_part, channel), partial(self._save, delivery)
        async with (
            with_content(self._store, self._tenant, outgoing) if for_chat else nullcontext(outgoing) as whole
        ):
            await send_parts(channel, self._preview, whole, delivery, send, save)
        if outgoing.approval and delivery.receipts[-1] != UNKNOWN:
            self._state.questions[outgoing.approval] = delivery.receipts[-1]
        return outgoing

    async def _send_part(self, channel: Channel[Any], part_id: str, part: Any) -> str:
        try:
            return await channel.send(self._to, part_id, part)
        except NotInChat:
            address = await read_reply_address(self._store, self._actor.address)
            if not (address and isinstance(channel, ChatChannel) and isinstance(part, OutboundMessage)):
                raise
        await channel.platform.respond(address, part)
        return "responded"

    def _wait_s(self, attempts: int, failure: ChannelError) -> float:
        if failure.retry_after_s is not None:
            return min(max(failure.retry_after_s, FIRST_BACKOFF_S), MAX_RETRY_AFTER_S)
        longest_s = self._channel.longest_backoff_s if self._channel else MAX_BACKOFF_WITHOUT_CHANNEL_S
        longest_s = MAX_THROTTLED_BACKOFF_S if failure.throttled else longest_s
        return min(FIRST_BACKOFF_S << min(attempts - 1, 20), longest_s) * random.uniform(0.5, 1)

    def _report(self, delivery: Delivery) -> Sends:
        if not (run := delivery.request.run):
            return []
        item = msgspec.json.encode(Delivered(run.due, delivery.state))
        return [(Address(self._tenant, run.job, JOB), Post(item))]

    def _own_up(self, delivery: Delivery) -> Sends:
        """Tells a chat of an answer or a question that it may have missed. Of a notice it does not."""
        request = delivery.request
        if (
            delivery.state == "sent"
            or not (self._preview and request.turn)
            or request.resolution
            or delivery.error == ERASED
        ):
            return []
        what, remedy = ("A question", "/status") if request.approval else ("An answer", "/last")
        what = "A file" if request.file else what
        doubt = "may not have arrived" if delivery.state == "uncertain" else "could not be delivered"
        notice = f"{what} {doubt} in full ({delivery.error or 'its node died while sending it'})."
        advice = "" if request.run or request.file else f" {remedy} shows it."
        return [(self._actor.address, Post(msgspec.json.encode(DeliveryRequest(notice=notice + advice))))]

    async def _tell_the_session(self, delivery: Delivery, outgoing: Outgoing) -> Sends:
        """The agent in the chat's session must know what a job said there in its name."""
        if not (self._channel and self._to and delivery.request.run):
            return []
        link, agent = await self._link(), self._channel.settings.agent
        name = link.home.session if link else self._channel.session_of(self._to)
        if name == delivery.request.session or not SESSION_NAME.fullmatch(name):
            return []
        with suppress(UnknownActor):
            agent = (await self._store.head(Address(self._tenant, name))).agent
        note = Message(delivery.key, (outgoing.text,), "queue", "job", already_said=True)
        return [(Address(self._tenant, name), Post(msgspec.json.encode(note), agent=agent))]

    async def _save(self, delivery: Delivery, sends: Sends = ()) -> None:
        await self._actor.commit(self._state, records={record_name(delivery.number): delivery}, sends=sends)


def _as_channel_error(error: Exception) -> ChannelError:
    """Raises it again if there is no way to record a failed attempt."""
    match error:
        case ChannelError():
            return error
        case ObjectsUnavailable():
            return ChannelError(str(error), final=isinstance(error, ObjectLost))
        case StoreUnavailable() | LeaseLost():
            raise error
    structlog.get_logger().exception("delivery.crashed")
    return ChannelError(f"the gateway failed with {type(error).__name__}", final=True)
