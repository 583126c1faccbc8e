"""Sends one destination's deliveries in order. A failed one is sent again; its turn never runs again."""

import random
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec
import structlog
import trio

from actors.models.conversation import Json
from actors.session.log import SessionLog
from actors.session.mail import SESSION_NAME, Message
from actors.session.onward import JOB, Parcel
from gateway.channels.channel import Channel, Outgoing, SendFailed
from gateway.channels.deliveries import RING_SIZE, Delivery, Retry, decode_outbox, read_delivery, record_name
from gateway.channels.webhook import Webhook
from gateway.chores import ChoreWriter
from gateway.configuration import Configuration
from gateway.cron.machine import Delivered
from persistence.store import Address, Grant, Post, Store, StoreUnavailable, UnknownActor

GIVE_UP_AFTER = timedelta(days=3)
MAX_THROTTLED_BACKOFF_S = 8
FIRST_BACKOFF_S, MAX_BACKOFF_S = 1, 3600
MAX_RETRY_AFTER_S = 86_400
MAX_SENDS_AT_ONCE_FOR_A_CHANNEL = 32
DELIVERIES_PER_ACTIVATION = 50

_decode_letter = msgspec.json.Decoder(Parcel | Retry).decode


class OutboxChore:
    def __init__(self, store: Store, configuration: Configuration) -> None:
        self._store = store
        self._configuration = configuration
        self._places: dict[str, trio.CapacityLimiter] = {}

    async def __call__(self, grant: Grant) -> None:
        name = grant.lease.address.name.partition("/")[0]
        settings = self._configuration.current.channels.get(name)
        # A reload may have removed the channel, or given its name to another tenant.
        own = settings and settings.tenant == grant.lease.address.tenant
        channel = Webhook(settings.url, settings.key) if settings and own else None
        places = self._places.setdefault(name, trio.CapacityLimiter(MAX_SENDS_AT_ONCE_FOR_A_CHANNEL))
        await _Outbox(self._store, grant, channel, settings.agent if settings else "", places).work()


class _Outbox:
    def __init__(
        self, store: Store, grant: Grant, channel: Channel | None, agent: str, places: trio.CapacityLimiter
    ) -> None:
        self._store = store
        self._address = grant.lease.address
        self._to = self._address.name.partition("/")[2] or None
        self._channel = channel
        self._agent = agent
        self._places = places
        self._writer = ChoreWriter(store, grant)
        self._state = decode_outbox(grant.state)
        self._mail = grant.inbox.mail

    async def work(self) -> None:
        state = self._state
        await self._queue_mail()
        for _ in range(DELIVERIES_PER_ACTIVATION):
            if state.settled == state.queued or time.time() < state.not_before:
                break
            delivery = await read_delivery(self._store, self._address, state.settled + 1)
            assert delivery
            await self._attempt(delivery)
        has_work = state.settled < state.queued or bool(self._mail)
        await self._writer.commit(
            state, release=True, wake_after_s=state.not_before - time.time() if has_work else None
        )

    async def _queue_mail(self) -> None:
        """What does not fit the ring waits in the mailbox."""
        state, changed, sends = self._state, dict[int, Delivery](), []
        room = min(RING_SIZE - (state.queued - state.settled), 1000)
        taken, self._mail = self._mail[:room], self._mail[room:]
        for mail in taken:
            letter, now = _decode_letter(mail.payload), datetime.now(UTC).isoformat(timespec="milliseconds")
            if isinstance(letter, Parcel):
                new = Delivery(state.queued + 1, "msg_" + secrets.token_hex(12), letter, now)
            else:
                old = changed.get(letter.number) or await read_delivery(
                    self._store, self._address, letter.number
                )
                if not old or old.retried or old.state == "sent":
                    continue
                if old.state == "pending":
                    state.not_before = 0
                    continue
                old.retried, changed[old.number] = True, old
                new = Delivery(state.queued + 1, old.key, old.parcel, now, receipts=old.receipts)
                sends += self._report(new)
            state.queued, changed[new.number] = new.number, new
        if taken:
            records = {record_name(number): changed[number] for number in sorted(changed)}
            await self._writer.commit(
                state, consumed=(mail.position for mail in taken), records=records, sends=sends
            )

    async def _attempt(self, delivery: Delivery) -> None:
        # Counted before it is made, and taken as possibly sent until its outcome is known.
        was_maybe_sent, delivery.maybe_sent = delivery.maybe_sent, True
        delivery.attempts += 1
        await self._save(delivery)
        sends = []
        try:
            outgoing = await self._send(delivery)
        except StoreUnavailable:
            raise
        except Exception as error:
            if not isinstance(failure := error, SendFailed):
                structlog.get_logger().exception("delivery.crashed")
                failure = SendFailed(f"the gateway failed with {type(error).__name__}", maybe_sent=True)
            delivery.error, delivery.maybe_sent = str(failure), was_maybe_sent or failure.maybe_sent
            if (
                not failure.final
                and datetime.now(UTC) - datetime.fromisoformat(delivery.queued_at) < GIVE_UP_AFTER
            ):
                self._state.not_before = time.time() + _wait_s(delivery.attempts, failure)
                return await self._save(delivery)
            delivery.state = "uncertain" if delivery.maybe_sent else "failed"
            structlog.get_logger().warning("delivery.given_up", state=delivery.state, cause=delivery.error)
        else:
            delivery.state, delivery.error, delivery.maybe_sent = "sent", None, False
            sends = await self._tell_the_chat(delivery, outgoing)
        self._state.settled += 1
        return await self._save(delivery, sends + self._report(delivery))

    async def _send(self, delivery: Delivery) -> Outgoing:
        if not self._channel:
            # Not final: during a rolling change, the next node to try may have it.
            raise SendFailed("the tenant has no such channel on this node")
        outgoing = await self._describe(delivery)
        parts = self._channel.split(outgoing)
        for number in range(len(delivery.receipts), len(parts)):
            async with self._places:
                delivery.receipts.append(await self._channel.send(f"{delivery.key}_{number}", parts[number]))
            if number + 1 < len(parts):
                await self._save(delivery)
        return outgoing

    async def _describe(self, delivery: Delivery) -> Outgoing:
        parcel = delivery.parcel
        details: Json = {"tenant": self._address.tenant} | (
            {"job": parcel.run.job, "due": parcel.run.due or None} if parcel.run else {}
        )
        if parcel.notice:
            return Outgoing("job.notice", delivery.queued_at, parcel.notice, self._to, details)
        with suppress(UnknownActor):
            log = SessionLog(self._store, Address(self._address.tenant, parcel.session or ""))
            if ended := await log.ending(parcel.turn or ""):
                fields = {key: value for key, value in msgspec.to_builtins(ended).items() if key != "type"}
                text = "\n\n".join(filter(None, (ended.text, ended.notice)))
                kind = "job.finished" if parcel.run else "turn.ended"
                return Outgoing(
                    kind, ended.at, text, self._to, {**details, "session": parcel.session, **fields}
                )
        raise SendFailed("its session was erased", final=True)

    def _report(self, delivery: Delivery) -> list[tuple[Address, Post]]:
        if not (run := delivery.parcel.run):
            return []
        letter = msgspec.json.encode(Delivered(run.due, delivery.state))
        return [(Address(self._address.tenant, run.job, JOB), Post(letter))]

    async def _tell_the_chat(self, delivery: Delivery, outgoing: Outgoing) -> list[tuple[Address, Post]]:
        """The agent in the chat's session must know what was said there in its name."""
        if not (self._to and delivery.parcel.run) or self._to == delivery.parcel.session:
            return []
        if not SESSION_NAME.fullmatch(self._to):
            return []
        chat, agent = Address(self._address.tenant, self._to), self._agent
        with suppress(UnknownActor):
            agent = (await self._store.head(chat)).agent
        note = Message(delivery.key, (outgoing.text,), "queue", "job", already_said=True)
        return [(chat, Post(msgspec.json.encode(note), agent=agent))]

    async def _save(self, delivery: Delivery, sends: list[tuple[Address, Post]] | None = None) -> None:
        await self._writer.commit(
            self._state, records={record_name(delivery.number): delivery}, sends=sends or ()
        )


def _wait_s(attempts: int, failure: SendFailed) -> float:
    if failure.retry_after_s is not None:
        return min(max(failure.retry_after_s, FIRST_BACKOFF_S), MAX_RETRY_AFTER_S)
    longest_s = MAX_THROTTLED_BACKOFF_S if failure.throttled else MAX_BACKOFF_S
    return min(FIRST_BACKOFF_S << min(attempts - 1, 20), longest_s) * random.uniform(0.5, 1)
