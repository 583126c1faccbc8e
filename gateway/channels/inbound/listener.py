"""Holds a chat channel's connection, under a lease: one node listens, and another takes over."""

import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec
import structlog
import trio

from actors.conversation import Json
from gateway.channels.channel import ChannelError, TokenRefused, first_of
from gateway.channels.chat import ChatChannel
from gateway.channels.inbound.arrival import Arrival
from gateway.channels.inbound.health import KIND, ChannelHealth, State, decode_health
from gateway.channels.inbound.reception import Reception
from gateway.channels.links import Links
from gateway.channels.open_channels import Channels
from gateway.channels.own_channels import OwnChannels
from gateway.channels.platform import Acknowledge, ButtonPress, InboundMessage
from gateway.ingress import Ingress, NodeDraining
from gateway.runtime.background import BackgroundActor
from gateway.tenants.problems import call_for_examination
from persistence.actors import Post
from persistence.address import Address
from persistence.errors import ObjectsUnavailable
from persistence.retry import retry_store
from persistence.store import Store

SAVE_INTERVAL_S = 1
LOOK_INTERVAL_S, REFRESH_INTERVAL_S = 0.5, 10
FIRST_BACKOFF_S, MAX_BACKOFF_S = 0.5, 60
MAX_EVENTS_AT_ONCE = 256
PASS_ON_AFTER_S = 2
ABANDONED_AFTER = timedelta(hours=1)
MAX_SUSPENDED_WAIT_S, OWN_REFUSED_WAIT_S = 60, 3600
_DEFINED = b"defined"
_CRASHED = "The gateway failed on your last message, which may not have reached the agent."
_NO_OBJECTS = "Your last message did not reach the agent, since the gateway's object store has failed."

log = structlog.get_logger()


async def wake_listeners(store: Store, channels: Channels) -> None:
    for channel in channels.chats:
        await store.post(Address(channel.settings.tenant, channel.name, KIND), Post(b"listen", agent=KIND))


async def tell_listener(store: Store, tenant: str, kind: str, name: str) -> None:
    """Of a change to a tenant's own definition. The mail reaches whichever node listens, or has one begin."""
    if kind == "channels":
        await store.post(Address(tenant, name, KIND), Post(_DEFINED, agent=KIND))


async def listen(
    store: Store, ingress: Ingress, channels: Channels, node: str, actor: BackgroundActor
) -> None:
    health = decode_health(actor.state)
    tenant, name = actor.address.tenant, actor.address.name
    find, refresh = partial(channels.find, tenant, name), partial(channels.refresh, tenant)
    health.is_own |= _DEFINED in actor.mail.values()
    if health.is_own and channels.own:
        channels.own.close(tenant, name)  # A token that was refused gets one more try.
    if not isinstance(channel := find(), ChatChannel):
        if health.is_own and channels.own:
            return await _wait_for_definition(channels.own, actor, health)
        # During a rolling change another node may have it. If none has for long, it was removed.
        wanted = not health.heard_at or datetime.now(UTC) - health.heard_at < ABANDONED_AFTER
        health.state, health.heard_at = "stopped", health.heard_at or datetime.now(UTC)
        wake_after_s = PASS_ON_AFTER_S if wanted else None
        return await actor.commit(health, consumed=actor.mail, release=True, wake_after_s=wake_after_s)

    was_broken = health.is_broken

    def word_of_change() -> list[tuple[Address, Post]]:
        nonlocal was_broken
        changed, was_broken = was_broken != health.is_broken, health.is_broken
        return [call_for_examination(tenant)] if changed else []

    def is_replaced() -> bool:
        return find() is not channel

    health.state, health.detail, health.node = "connecting", None, node
    health.is_own, health.stopped_at = not channels.is_operators(tenant, name), None
    async with trio.open_nursery() as tasks:
        reception = Reception(store, ingress, channel, Links(store, channels, tenant))
        save_now = partial(actor.hint, "mail")
        tasks.start_soon(_PlatformConnection(channel, reception, health, save_now, refresh, tasks).keep_open)
        saved, refreshed_at = b"", trio.current_time()
        while not (is_replaced() or channel.refusal or actor.draining):
            if (current := msgspec.json.encode(health)) != saved or actor.mail:
                await actor.commit(msgspec.Raw(saved := current), consumed=actor.mail, sends=word_of_change())
            with trio.move_on_after(SAVE_INTERVAL_S):
                while not (actor.nudged.is_set() or is_replaced()):
                    with trio.move_on_after(LOOK_INTERVAL_S):
                        await actor.nudged.wait()
            if actor.nudged.is_set():
                await actor.refresh()
            # Also without mail, since a node may die between saving a definition and telling of it.
            if actor.mail or trio.current_time() > refreshed_at + REFRESH_INTERVAL_S:
                refreshed_at = trio.current_time()
                await refresh()
        tasks.cancel_scope.cancel()
    # Another node's file may have a better token. This one takes the lease again, but makes no call.
    again_s = OWN_REFUSED_WAIT_S if health.is_own else PASS_ON_AFTER_S
    refused = channel.refusal and not is_replaced()
    health.state, health.detail = ("refused", channel.refusal) if refused else ("stopped", None)
    return await actor.commit(
        health,
        consumed=actor.mail,
        sends=word_of_change(),
        release=True,
        wake_after_s=again_s if refused else 0,
    )


async def _wait_for_definition(own: OwnChannels, actor: BackgroundActor, health: ChannelHealth) -> None:
    """No mail comes when the operator allows a channel again, so one that is suspended keeps looking."""
    now, problem = datetime.now(UTC), await own.why_not_in_force(actor.address.tenant, actor.address.name)
    stopped_at = now if actor.mail or not health.stopped_at else health.stopped_at
    health.state, health.detail, health.stopped_at, health.cursor = "stopped", problem, stopped_at, {}
    wait_s = min(max(PASS_ON_AFTER_S, (now - stopped_at).total_seconds() / 10), MAX_SUSPENDED_WAIT_S)
    # Mail comes before the write too, and the writer may die before it sends more.
    may_be_written = (now - stopped_at).total_seconds() < REFRESH_INTERVAL_S
    await actor.commit(
        health, consumed=actor.mail, release=True, wake_after_s=wait_s if problem or may_be_written else None
    )


class _PlatformConnection:
    """The adapter's `EventSink`. One chat's events are stored in order, and different chats' side by side."""

    def __init__(
        self,
        channel: ChatChannel,
        reception: Reception,
        health: ChannelHealth,
        on_new_state: Callable[[], None],
        refresh_definitions: Callable[[], Awaitable[None]],
        tasks: trio.Nursery,
    ) -> None:
        self._channel = channel
        self._reception = reception
        self._health = health
        self._on_new_state = on_new_state
        self._refresh_definitions = refresh_definitions
        self._tasks = tasks
        self._bot = ""
        self._room = trio.Semaphore(MAX_EVENTS_AT_ONCE)
        self._unstored: dict[str, list[Arrival]] = {}
        """By chat, oldest first."""

    @property
    def cursor(self) -> Json:
        return self._health.cursor

    @cursor.setter
    def cursor(self, cursor: Json) -> None:
        self._health.cursor = cursor

    async def keep_open(self) -> None:
        backoff_s = FIRST_BACKOFF_S
        while not self._channel.refusal:
            began_at, asked_s = trio.current_time(), 0.0
            try:
                self._bot = await self._channel.platform.identify()
                await self._channel.platform.listen(self)
            except* ChannelError as errors:
                error = first_of(errors)
                if isinstance(error, TokenRefused):
                    self._channel.refused(error)
                else:
                    self._change_state("failing", str(error))
                asked_s = error.retry_after_s or 0
            except* Exception:
                log.exception("connection.crashed")
                self._change_state("failing", "the gateway failed; its log has the details")
            lasted = trio.current_time() - began_at > MAX_BACKOFF_S
            backoff_s = FIRST_BACKOFF_S if lasted else min(2 * backoff_s, MAX_BACKOFF_S)
            await trio.sleep(max(asked_s, backoff_s * random.uniform(0.5, 1)))

    def beat(self) -> None:
        self._health.heard_at = datetime.now(UTC)
        self._change_state("connected", f"as {self._bot}")

    async def take(self, event: InboundMessage | ButtonPress, then: Acknowledge | None = None) -> None:
        await self._room.acquire()
        earlier = self._unstored.setdefault(event.chat, [])
        if isinstance(event, InboundMessage) and any(arrival.join(event, then) for arrival in earlier):
            return
        arrival = Arrival(event, then, self._channel.platform.longest_message)
        self._tasks.start_soon(self._store, arrival, list(earlier))
        earlier.append(arrival)

    async def settled(self) -> None:
        for last in [arrivals[-1] for arrivals in self._unstored.values()]:
            await last.stored.wait()

    async def _store(self, arrival: Arrival, earlier: list[Arrival]) -> None:
        await arrival.wait_until_whole()
        event, notice = arrival.event, None
        try:
            if earlier:
                await self._wait_behind(earlier, event)
            await self._refresh_definitions()
            notice = await retry_store(lambda: self._reception.receive(arrival))
        except NodeDraining:
            return  # It is not acknowledged, so the next holder gets it.
        except ObjectsUnavailable as error:
            log.warning("reception.refused", chat=event.chat, cause=str(error))
            await retry_store(lambda: self._reception.apologise(event, _NO_OBJECTS))
        except Exception:
            # It is acknowledged all the same, or it would come again for ever.
            log.exception("reception.crashed", chat=event.chat)
            await retry_store(lambda: self._reception.apologise(event, _CRASHED))
        arrival.stored.set()
        self._unstored[event.chat].remove(arrival)
        if not self._unstored[event.chat]:
            del self._unstored[event.chat]
        for then in arrival.acknowledgements:
            if then:
                with suppress(ChannelError):
                    await then(notice)
            self._room.release()
        if isinstance(event, InboundMessage) and event.addressed:
            await self._reception.follow_up(event)

    async def _wait_behind(self, earlier: list[Arrival], event: InboundMessage | ButtonPress) -> None:
        """A stop waits too, so that it applies to all before it. But it ends their downloads first."""
        if await retry_store(lambda: self._reception.stops_all_before_it(event)):
            for arrival in earlier:
                arrival.overtake()
        await earlier[-1].stored.wait()

    def _change_state(self, state: State, detail: str) -> None:
        if (state, detail) != (self._health.state, self._health.detail):
            self._health.state, self._health.detail = state, detail
            self._on_new_state()
            (log.info if state == "connected" else log.warning)(f"channel.{state}", detail=detail)
