"""`Store` on Redis. Every call is one script on one tenant's keys; `lua/_prelude.lua` has the layout."""

import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any

import msgspec
import redis
import trio

from persistence.actors import ActorSummary, Claim, Commit, Inbox, Lease, Mail, Post
from persistence.address import Address
from persistence.announcer import Announcer
from persistence.bus import Subscription
from persistence.documents import Document, DocumentKey
from persistence.errors import StoreMisconfigured, StoreUnavailable
from persistence.formats import MigrationProgress, require_known_format
from persistence.logs import MAX_PAGE_BYTES, FeedEntry, FeedPage, LogPage
from persistence.redis import connect, wire
from persistence.redis.migrations import migrate_if_older, stored_format
from persistence.redis.rotation import Rotation
from persistence.redis.scripts import ALL_TENANTS, ScriptCall, flatten, perform, prefix_of
from persistence.redis.subscriber import Subscriber
from persistence.redis.wire import actor_id
from persistence.transfer import Snapshot
from persistence.worker import Worker

_LEASES_PER_SCRIPT = 500
_MISCONFIGURED = (redis.AuthenticationError, redis.exceptions.NoPermissionError, ValueError, TypeError)


@asynccontextmanager
async def open_redis(
    url: str, migrate: MigrationProgress | None = None, replicas: int = 0
) -> AsyncIterator["RedisStore"]:
    """Opening and closing block, so they belong outside of serving.

    An older format is left as it is, unless there is a `migrate` to tell of the progress.
    """
    async with AsyncExitStack() as stack:
        try:
            client = stack.enter_context(connect.connect(url))
            warnings = connect.risks(client)
            if migrate:
                migrate_if_older(client, migrate)
            version = stored_format(client)
        except (
            redis.RedisError,
            redis.exceptions.RedisClusterException,
            OSError,
            ValueError,
            TypeError,
        ) as error:
            lasts = isinstance(error, _MISCONFIGURED) or "DB index" in str(error)
            raise (StoreMisconfigured if lasts else StoreUnavailable)(f"cannot use Redis: {error}") from None
        # Renewals have a thread of their own, so that they never wait behind other work.
        calls, renewals = (
            stack.enter_context(Worker(name, partial(perform, client, version, replicas)).running())
            for name in ("call", "renewal")
        )
        store = RedisStore(client, version, calls, renewals, warnings)
        stack.enter_context(store.subscriber.running())
        await store.ping()
        for channel in (store.node_channel, store.due_channel):
            await stack.enter_async_context(store.subscriber.subscribed(channel))
        stack.callback(store.flush)
        yield store


class RedisStore(Announcer):
    def __init__(
        self,
        client: connect.Client,
        version: int,
        calls: Worker[ScriptCall],
        renewals: Worker[ScriptCall],
        warnings: Sequence[str],
    ) -> None:
        super().__init__()
        self.format = version
        self.warnings = warnings
        self.subscriber = Subscriber(client, self._on_message, self._on_reconnect)
        self._channels = connect.channel_prefix(client)
        self._node_id = secrets.token_hex(8).encode()
        self.node_channel = f"{self._channels}node:{self._node_id.decode()}"
        self.due_channel = f"{self._channels}due"
        self._calls = calls
        self._renewals = renewals
        self._rotation = Rotation()
        self._tenants_key = "tenants" if version == 1 else "tenant_names"
        self._registered: set[str] = set()
        self._had_no_room = False
        self._unpublished: dict[str, list[str | bytes]] = {}

    async def ping(self) -> None:
        require_known_format(await self.run("ping", ALL_TENANTS), "this Redis")

    async def post(self, address: Address, post: Post) -> int:
        await self._register(address.tenant)
        last_seq, ours_to_hint = await self.run("post", address.tenant, wire.post(address, post))
        if ours_to_hint:
            self._hint_here(address)
        return int(last_seq)

    async def check_rate(self, tenant: str, per_minute: int) -> None:
        await self.run("check_rate", tenant, per_minute)

    async def withdraw(self, address: Address, mail_id: str, receipt: bytes, notice: bytes) -> bool:
        withdrawn = await self.run_on("withdraw", address, mail_id, receipt, notice)
        self._hint_here(address)
        return bool(withdrawn)

    async def configure(self, address: Address, agent: str, settings: bytes, replacing: bytes | None) -> None:
        await self._register(address.tenant)
        await self.run_on("configure", address, agent, settings, replacing is not None, replacing)

    async def erase(self, address: Address, if_unchanged_since_ms: int | None = None) -> None:
        await self.run_on("erase", address, if_unchanged_since_ms)
        self.hint(address, "mail")
        self.publish(address, b"")

    async def erase_tenant(self, tenant: str) -> None:
        await self.run("erase_tenant", tenant)

    async def claim(
        self, room: int, ttl_s: float, slots: Mapping[str, int], *, background: bool = True
    ) -> list[Claim]:
        self._had_no_room = not room
        await self._rotation.poll(self.tenants)
        claims: list[Claim] = []
        # Two rounds: the first shows who really has work, and the second shares out what is left.
        for _ in range(2):
            shares = self._rotation.shares(room - sum(claim.has_slot for claim in claims))
            asks = [
                self._call("claim", t, share, round(ttl_s * 1000), slots.get(t), background)
                for t, share in shares.items()
            ]
            try:
                replies = await self._calls.call_all(asks)
            except StoreUnavailable:
                if not claims:
                    raise
                break
            for tenant, (session_in_ms, background_in_ms, claimed) in zip(shares, replies, strict=True):
                self._rotation.heard(
                    tenant, session_in_ms, background_in_ms, served=any(fields[-1] for fields in claimed)
                )
                claims += [wire.claim(tenant, *fields) for fields in claimed]
        return claims

    async def take_slot(self, lease: Lease, limit: int) -> bool:
        return bool(await self.run_on("slot", lease.address, lease.epoch, limit))

    async def free_slot(self, lease: Lease) -> None:
        await self.take_slot(lease, 0)
        self._rotation.look_at(lease.address.tenant)

    async def renew(self, leases: Sequence[Lease], ttl_s: float) -> list[int | None]:
        by_tenant: dict[str, list[int]] = {}
        for index, lease in enumerate(leases):
            by_tenant.setdefault(lease.address.tenant, []).append(index)
        size, asks, order = _LEASES_PER_SCRIPT, [], []
        for tenant, indexes in by_tenant.items():
            order += indexes
            for start in range(0, len(indexes), size):
                group = [wire.lease(leases[index]) for index in indexes[start : start + size]]
                asks.append(self._call("renew", tenant, round(ttl_s * 1000), msgspec.json.encode(group)))
        positions = dict(zip(order, chain(*await self._renewals.call_all(asks)), strict=True))
        return [positions[index] for index in range(len(leases))]

    async def read_inbox(self, lease: Lease, after: int) -> Inbox:
        return wire.inbox(*await self.run_on("inbox", lease.address, lease.epoch, after))

    async def commit(self, lease: Lease, commit: Commit) -> int:
        tenant = lease.address.tenant
        last_position, has_due, to_hint = await self.run(
            "commit", tenant, wire.lease(lease), wire.commit(commit)
        )
        for number in to_hint:
            self._hint_here(commit.sends[number - 1][0])
        if has_due or (commit.release and commit.wake_after_s is not None):
            self._rotation.look_at(tenant)
        if commit.release and commit.busy and commit.wake_after_s == 0:
            self._tell_all_nodes(lease.address)
        return int(last_position)

    async def head(self, address: Address) -> ActorSummary:
        return wire.head(*await self.run_on("head", address))

    async def heads(self, tenant: str, kind: str, after: str, limit: int) -> list[ActorSummary]:
        return [wire.head(*fields) for fields in await self.run("heads", tenant, kind, after, limit)]

    async def count(self, tenant: str, kind: str) -> int:
        return int(await self.run("count", tenant, kind))

    async def read_log(
        self, address: Address, after: int, limit: int, max_bytes: int = MAX_PAGE_BYTES
    ) -> LogPage:
        return LogPage(*await self.run_on("log", address, after, 1, limit, max_bytes))

    async def read_log_backwards(self, address: Address, before: int, limit: int) -> LogPage:
        return LogPage(*await self.run_on("log", address, before, -1, limit, MAX_PAGE_BYTES))

    async def read_mail(self, address: Address) -> list[Mail]:
        return wire.waiting(await self.run_on("mail", address))

    async def read_body(self, address: Address, position: int) -> bytes | None:
        body: bytes | None = (await self.run_on("field", address, "bodies", position))[1]
        return body

    async def read_record(self, address: Address, name: str) -> bytes | None:
        value: bytes | None = (await self.run_on("field", address, "records", name))[1]
        return value

    async def read_receipt(self, address: Address, mail_id: str) -> bytes | None:
        stored = (await self.run_on("field", address, "receipts", mail_id))[1]
        return None if stored is None else wire.receipt(stored)

    async def read_feed(
        self, tenant: str, after: int, limit: int, max_bytes: int = MAX_PAGE_BYTES
    ) -> FeedPage:
        entries, *positions = await self.run("feed", tenant, after, limit, max_bytes)
        return FeedPage([wire.feed_entry(*fields) for fields in entries], *positions)

    async def read_counts(self, tenant: str, first_day: int, last_day: int) -> dict[int, dict[str, int]]:
        days = await self.run("counts", tenant, first_day, last_day)
        return {int(day): {name: int(count) for name, count in wire.pairs(counts)} for day, counts in days}

    async def tenants(self) -> list[str]:
        tenants = await self._members(ALL_TENANTS, self._tenants_key)
        for tenant in self._registered.difference(tenants):  # Redis has lost them.
            self._calls.send(self._call("members", ALL_TENANTS, self._tenants_key, tenant))
        return tenants

    async def kinds(self, tenant: str) -> list[str]:
        return await self._members(tenant, "kinds")

    async def read_document(self, key: DocumentKey) -> Document | None:
        [found] = await self.run("read_document", key.tenant, key.collection, key.name)
        return Document(key, *found[1:]) if found else None

    async def write_document(self, key: DocumentKey, value: bytes, if_version: int | None = None) -> None:
        await self._register(key.tenant)
        await self.run("write_document", key.tenant, key.collection, key.name, if_version, value)

    async def delete_document(self, key: DocumentKey, if_version: int | None = None) -> None:
        await self.run("delete_document", key.tenant, key.collection, key.name, if_version)

    async def list_documents(
        self, tenant: str, collection: str, prefix: str, after: str, limit: int
    ) -> list[Document]:
        names = wire.name_range(prefix, after)
        page = await self.run("list_documents", tenant, collection, names, limit, MAX_PAGE_BYTES)
        return [Document(DocumentKey(tenant, collection, name.decode()), *rest) for name, *rest in page]

    async def collections(self, tenant: str) -> list[str]:
        return await self._members(tenant, "collections")

    async def snapshot(self, address: Address) -> Snapshot:
        return wire.snapshot(*await self.run_on("snapshot", address, None))

    async def load_actor(self, address: Address, snapshot: Snapshot) -> None:
        await self._register(address.tenant)
        await self.run_on("load_actor", address, wire.saved_actor(snapshot))

    async def load_parts(
        self, address: Address, entries: Sequence[bytes], records: Mapping[str, bytes]
    ) -> None:
        await self.run_on("load_parts", address, list(entries), records)

    async def load_tenant(
        self, tenant: str, counts: Mapping[int, Mapping[str, int]], feed: Sequence[FeedEntry], feed_end: int
    ) -> None:
        await self._register(tenant)
        references = [
            (entry.position, entry.at_ms, f"{entry.kind}:{entry.name}", entry.seq) for entry in feed
        ]
        await self.run("load_tenant", tenant, counts, references, feed_end)

    async def object_folder(self, address: Address) -> str:
        folder: bytes = await self.run_on("object_folder", address, secrets.token_hex(7))
        return folder.decode()

    async def reserve_objects(self, tenant: str, names: Sequence[str]) -> None:
        await self._register(tenant)
        await self.run("reserve_objects", tenant, list(names))

    async def end_reservations(self, tenant: str, names: Sequence[str]) -> None:
        await self.run("end_reservations", tenant, list(names))

    async def garbage(self, tenant: str, limit: int) -> list[str]:
        return [name.decode() for name in (await self.run("garbage", tenant, limit))[0]]

    async def forget_garbage(self, tenant: str, names: Sequence[str]) -> None:
        await self.run("forget_garbage", tenant, list(names))

    def ask_to_catch_up(self, address: Address) -> None:
        self.hint(address, "catch_up")
        self._calls.send(self._call("catch_up", address.tenant, actor_id(address)))

    def publish(self, address: Address, notice: bytes) -> None:
        self.bus.publish(channel := self._live_channel(address), notice)
        self._publish_soon(address.tenant, channel, self._node_id + notice)

    @asynccontextmanager
    async def subscribe(self, address: Address) -> AsyncIterator[Subscription]:
        with self.bus.subscribe(channel := self._live_channel(address)) as subscription:
            async with self.subscriber.subscribed(channel):
                yield subscription

    def _live_channel(self, address: Address) -> str:
        return f"{self._channels}live:{address.tenant}:{actor_id(address)}"

    def _on_message(self, channel: str, message: bytes) -> None:
        if channel in (self.node_channel, self.due_channel):
            with suppress(ValueError):
                hint, tenant, named = message.decode().split(" ", 2)
                if channel == self.due_channel:
                    self._rotation.look_at(tenant)
                self.hint(wire.address(tenant, named), "mail" if hint == "mail" else "catch_up")
        elif not message.startswith(self._node_id):
            self.bus.publish(channel, message[len(self._node_id) :])

    def _on_reconnect(self) -> None:
        for channel in self.bus.topics():
            self.bus.publish(channel, b"")

    def _hint_here(self, address: Address) -> None:
        """The node that takes a message runs it if it can, so that the others need not race for it."""
        self._rotation.look_at(address.tenant)
        self.hint(address, "mail")
        if self._had_no_room:
            self._tell_all_nodes(address)

    def _tell_all_nodes(self, address: Address) -> None:
        message = f"mail {address.tenant} {actor_id(address)}"
        self._publish_soon(address.tenant, self.due_channel, message.encode())

    def _publish_soon(self, tenant: str, channel: str, message: bytes) -> None:
        """All that one round of the event loop publishes for a tenant goes in one call."""
        if not self._unpublished:
            trio.lowlevel.current_trio_token().run_sync_soon(self.flush)
        self._unpublished.setdefault(tenant, []).extend((channel, message))

    def flush(self) -> None:
        while self._unpublished:
            tenant, pairs = self._unpublished.popitem()
            self._calls.send(ScriptCall("publish", prefix_of(tenant), [self.node_channel, *pairs]))

    async def _register(self, tenant: str) -> None:
        """Before a tenant's first write, so that there is never work that no node would look for."""
        if tenant not in self._registered:
            await self.run("members", ALL_TENANTS, self._tenants_key, tenant)
            self._registered.add(tenant)

    async def _members(self, tenant: str, name: str) -> list[str]:
        [members] = await self.run("members", tenant, name, None)
        return sorted(member.decode() for member in members)

    def _call(self, script: str, tenant: str, *arguments: object) -> ScriptCall:
        return ScriptCall(script, prefix_of(tenant), [self.node_channel, *flatten(arguments)])

    async def run(self, script: str, tenant: str, *arguments: object) -> Any:
        return await self._calls.call(self._call(script, tenant, *arguments))

    async def run_on(self, script: str, address: Address, *arguments: object) -> Any:
        return await self.run(script, address.tenant, actor_id(address), *arguments)
