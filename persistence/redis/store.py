"""`Store` on Redis. Every call is one script on one tenant's keys; `lua/_prelude.lua` has the layout."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import trio

from persistence.actors import AccountRate, ActorSummary, Claim, Commit, Inbox, Lease, Mail, Offer, Post
from persistence.address import Address
from persistence.catalog import Facet, Place, Selected, Selection
from persistence.documents import Document, DocumentKey
from persistence.errors import StoreUnavailable
from persistence.formats import require_known_format
from persistence.logs import MAX_PAGE_BYTES, FeedEntry, FeedPage, LogPage
from persistence.offers import Offers
from persistence.redis import wire
from persistence.redis.agenda import SHARDS, Agenda
from persistence.redis.bus import RedisBus
from persistence.redis.catalog import Search, members_between
from persistence.redis.leasing import Leasing
from persistence.redis.link import PATIENCE_S, Link
from persistence.redis.scripts import ALL_TENANTS
from persistence.redis.wire import actor_id
from persistence.shares import LAST_DAY, Share, all_shares
from persistence.transfer import Snapshot

_NEED_A_REMINDER = frozenset(
    {"post", "withdraw", "configure", "erase", "write_document", "load_actor", "load_tenant"}
    | {"reserve_objects", "end_reservations", "archive", "thaw"}
)
"""The scripts that can leave work or chores without a lease, or be a tenant's first write."""


class RedisStore(RedisBus):
    def __init__(self, link: Link, warnings: Sequence[str]) -> None:
        super().__init__(link)
        self.format = link.scripts.version
        self.warnings = warnings
        self.agenda = Agenda(link)
        self._leasing = Leasing(link, self.agenda, self._rotation)
        self._offers = Offers(self._post)
        self.claiming_with_posts = self._offers.made_by

    async def stamp(self) -> None:
        """Gives a new store its format. It writes to no other, so that a full Redis can be opened."""
        require_known_format(await self.run("ping", ALL_TENANTS, False), "this Redis")

    async def ping(self) -> None:
        """Any primary of a Cluster will do, or one's failure would take all nodes out of service."""
        *others, last = (
            tenants[0] for tenants in self._link.by_primary([ALL_TENANTS, *SHARDS], str).values()
        )
        for tenant in others:
            with trio.move_on_after(PATIENCE_S), suppress(StoreUnavailable):
                return require_known_format(await self.run("ping", tenant, True), "this Redis")
        return require_known_format(await self.run("ping", last, True), "this Redis")

    async def post(self, address: Address, post: Post) -> int:
        return await self._offers.post(address, post)

    async def _post(self, address: Address, post: Post, offer: Offer | None) -> tuple[int, Claim | None]:
        last_seq, ours_to_hint, *claimed = await self.run_on(
            "post", address, wire.post(post), wire.offer(offer), keys=wire.rate_keys(post.account_rate)
        )
        if claimed:
            self._rotation.served(address.tenant)
            return last_seq, wire.claim(address.tenant, *claimed[0])
        self._hear_other_nodes(self._live_channel(address))
        if ours_to_hint:
            self._hint_here(address)
        return last_seq, None

    async def check_rate(
        self, tenant: str, per_minute: int | None, account_rate: AccountRate | None = None
    ) -> None:
        await self.run(
            "check_rate", tenant, wire.rates(per_minute, account_rate), keys=wire.rate_keys(account_rate)
        )

    async def withdraw(self, address: Address, mail_id: str, receipt: bytes, notice: bytes) -> bool:
        withdrawn = await self.run_on("withdraw", address, mail_id, receipt, notice)
        self._hint_here(address)
        return bool(withdrawn)

    async def configure(
        self,
        address: Address,
        agent: str,
        settings: bytes,
        replacing: bytes | None,
        labels: Mapping[str, str] = {},
        only_for_owner: str | None = None,
    ) -> None:
        expected = replacing is not None, replacing
        await self.run_on("configure", address, agent, settings, expected, labels, only_for_owner)

    async def relabel(self, address: Address, labels: Mapping[str, str | None]) -> None:
        kept = {name: value for name, value in labels.items() if value is not None}
        await self.run_on("relabel", address, kept, list(labels.keys() - kept))

    async def select(self, tenant: str, selection: Selection, after: Place | None, limit: int) -> Selected:
        return await Search(self.run, tenant, selection).after(after, limit)

    async def count_facet(self, tenant: str, facet: Facet, since_ms: int = 0) -> int:
        return int(await self.run("count_facet", tenant, members_between(facet, since_ms)))

    async def erase(self, address: Address, if_unchanged_since_ms: int | None = None) -> None:
        await self.run_on("erase", address, if_unchanged_since_ms)
        self.hint(address, "mail")
        self.publish(address, b"")

    async def erase_tenant(self, tenant: str) -> None:
        for day in await self.read_counts(tenant, 0, LAST_DAY):
            async for page in all_shares(self, tenant, day):
                await self.erase_shares(tenant, page)
        await self.run("erase_tenant", tenant)

    async def claim(
        self, room: int, ttl_s: float, slots: Mapping[str, int], *, background: bool = True
    ) -> list[Claim]:
        return await self._leasing.claim(room, ttl_s, slots, background)

    async def take_slot(self, lease: Lease, limit: int) -> bool:
        return bool(await self.run_on("slot", lease.address, lease.epoch, limit))

    async def free_slot(self, lease: Lease) -> None:
        await self.take_slot(lease, 0)
        self._rotation.look_at(lease.address.tenant)

    async def renew(self, leases: Sequence[Lease], ttl_s: float) -> list[int | None]:
        return await self._leasing.renew(leases, ttl_s)

    async def read_inbox(self, lease: Lease, after: int) -> Inbox:
        return wire.inbox(*await self.run_on("inbox", lease.address, lease.epoch, after))

    async def commit(self, lease: Lease, commit: Commit) -> int:
        tenant, actor = lease.address.tenant, actor_id(lease.address)
        try:
            last_position, leaves_work, to_hint = await self.run(
                "commit",
                tenant,
                (actor, lease.epoch, wire.commit(commit)),
                about=[actor, *(actor_id(to) for to, _ in commit.sends)],
                keys=wire.commit_keys(commit),
            )
        finally:
            if commit.release:  # One that failed may have landed.
                self._note_release(lease.address)
        for number in to_hint:
            self._hint_here(commit.sends[number - 1][0])
        if leaves_work:
            self._rotation.look_at(tenant, actor)
        if leaves_work or to_hint:
            self.agenda.remind_if_possible(tenant)
        if commit.release and commit.busy and commit.wake_after_s == 0:
            self._tell_all_nodes(lease.address)
        return int(last_position)

    async def head(self, address: Address) -> ActorSummary:
        return wire.head(*await self.run_on("head", address))

    async def heads(self, tenant: str, kind: str, after: str, limit: int) -> list[ActorSummary]:
        [names] = await self.run("names", tenant, kind, after, limit, about=[kind])
        if not (actors := [f"{kind}:{name.decode()}" for name in names]):
            return []
        heads = [wire.head(*fields) for fields in await self.run("heads", tenant, actors, about=actors)]
        # Some may have been erased in between, and a short page would be the last.
        if len(heads) < len(names) == limit:
            heads += await self.heads(tenant, kind, names[-1].decode(), limit - len(heads))
        return heads

    async def count(self, tenant: str, kind: str) -> int:
        return int(await self.run("count", tenant, kind, about=[kind]))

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

    async def scrub_feed(self, tenant: str) -> None:
        position, has_more = 0, True
        while has_more:
            position, has_more = await self.run("scrub_feed", tenant, position, 200)

    async def read_counts(self, tenant: str, first_day: int, last_day: int) -> dict[int, dict[str, int]]:
        days = await self.run("counts", tenant, first_day, last_day)
        return {int(day): {name: int(count) for name, count in wire.pairs(counts)} for day, counts in days}

    async def read_shares(self, tenant: str, shares: Sequence[Share]) -> list[dict[str, int]]:
        [found] = await self.run("shares", tenant, list(shares), keys=wire.share_keys(shares))
        return [{name: int(count) for name, count in wire.pairs(counts)} for counts in found]

    async def list_accounts(self, tenant: str, day: int, after: str, limit: int) -> list[str]:
        [accounts] = await self._run_in("accounts", tenant, str(day), after, limit)
        return [account.decode() for account in accounts]

    async def load_shares(self, tenant: str, day: int, shares: Mapping[str, Mapping[str, int]]) -> None:
        keys = wire.share_keys((day, account) for account in shares)
        await self.run("load_shares", tenant, day, shares, keys=keys)

    async def erase_shares(self, tenant: str, shares: Sequence[Share]) -> None:
        keys = [*wire.share_keys(shares), *(f"recent_posts:{account}" for _, account in shares)]
        await self.run("erase_shares", tenant, list(shares), keys=keys)

    async def tenants(self) -> list[str]:
        return await (self._members(ALL_TENANTS, "tenants") if self.format == 1 else self.agenda.tenants())

    async def kinds(self, tenant: str) -> list[str]:
        return await self._members(tenant, "kinds")

    async def read_document(self, key: DocumentKey) -> Document | None:
        [found] = await self._run_in("read_document", key.tenant, key.collection, key.name)
        return Document(key, *found[1:]) if found else None

    async def write_document(self, key: DocumentKey, value: bytes, if_version: int | None = None) -> None:
        await self._run_in("write_document", key.tenant, key.collection, key.name, if_version, value)

    async def delete_document(self, key: DocumentKey, if_version: int | None = None) -> None:
        await self._run_in("delete_document", key.tenant, key.collection, key.name, if_version)

    async def list_documents(
        self, tenant: str, collection: str, prefix: str, after: str, limit: int
    ) -> list[Document]:
        names = wire.name_range(prefix, after)
        page = await self._run_in("list_documents", tenant, collection, names, limit, MAX_PAGE_BYTES)
        return [Document(DocumentKey(tenant, collection, name.decode()), *rest) for name, *rest in page]

    async def revision(self, tenant: str, collection: str) -> object:
        return await self.run("revision", tenant, collection)

    async def collections(self, tenant: str) -> list[str]:
        return await self._members(tenant, "collections")

    async def snapshot(self, address: Address) -> Snapshot:
        return wire.snapshot(*await self.run_on("snapshot", address, None))

    async def load_actor(self, address: Address, snapshot: Snapshot) -> None:
        await self.run_on("load_actor", address, wire.saved_actor(snapshot))

    async def load_parts(
        self, address: Address, entries: Sequence[bytes], records: Mapping[str, bytes]
    ) -> None:
        await self.run_on("load_parts", address, list(entries), records)

    async def load_tenant(
        self, tenant: str, counts: Mapping[int, Mapping[str, int]], feed: Sequence[FeedEntry], feed_end: int
    ) -> None:
        references = [
            (entry.position, entry.at_ms, f"{entry.kind}:{entry.name}", entry.seq) for entry in feed
        ]
        actors, days = {actor for _, _, actor, _ in references}, [f"counts:{day}" for day in counts]
        await self.run("load_tenant", tenant, counts, references, feed_end, about=actors, keys=days)

    async def object_folder(self, address: Address) -> str:
        folder: bytes = await self.run_on("object_folder", address, secrets.token_hex(7))
        return folder.decode()

    async def reserve_objects(self, tenant: str, names: Sequence[str]) -> None:
        await self.run("reserve_objects", tenant, list(names))

    async def end_reservations(self, tenant: str, names: Sequence[str]) -> None:
        await self.run("end_reservations", tenant, list(names))

    async def garbage(self, tenant: str, limit: int) -> list[str]:
        return [name.decode() for name in (await self.run("garbage", tenant, limit))[0]]

    async def forget_garbage(self, tenant: str, names: Sequence[str]) -> None:
        await self.run("forget_garbage", tenant, list(names))

    async def run(
        self,
        script: str,
        tenant: str,
        *arguments: object,
        about: Iterable[str] = (),
        keys: Iterable[str] = (),
    ) -> Any:
        call = self._link.scripts.call(script, tenant, *arguments, about=about, keys=keys)
        return await (self.agenda if script in _NEED_A_REMINDER else self._link).run(call)

    async def run_on(
        self, script: str, address: Address, *arguments: object, keys: Iterable[str] = ()
    ) -> Any:
        actor = actor_id(address)
        return await self.run(script, address.tenant, actor, *arguments, about=[actor], keys=keys)

    async def _run_in(self, script: str, tenant: str, name: str, *arguments: object) -> Any:
        return await self.run(script, tenant, name, *arguments, about=[name])

    async def _members(self, tenant: str, name: str) -> list[str]:
        [members] = await self._run_in("members", tenant, name)
        return sorted(member.decode() for member in members)
