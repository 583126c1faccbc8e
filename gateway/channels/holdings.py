"""Pairings, links and deliveries in an export, and in a person's erasure. No code is exported."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from secrets import token_hex

import msgspec
import trio

from actors.session.core.mail import Destination
from gateway.channels import access, reply_address
from gateway.channels.access import Access
from gateway.channels.chat import ChatChannel
from gateway.channels.links import Links, Member, person_of
from gateway.channels.open_channels import Channels
from gateway.channels.outbound.deliveries import RING_SIZE, Delivery, Forget, decode_outbox, read_delivery
from gateway.channels.outbound.routes import view_of
from gateway.sessions.holdings import ExportLine, Person
from gateway.sessions.outbox_mail import OUTBOX, outbox_address, outbox_name
from gateway.tenants.problems import erase_reporter
from persistence.actors import Post
from persistence.address import Address
from persistence.documents import DocumentKey, all_documents
from persistence.errors import UnknownActor
from persistence.store import Store
from persistence.walk import all_heads

FORGET_WAIT_S = 30
"""For an outbox to read its mail. One that is held up for longer does so after the erasure has finished."""
_ACCOUNT = re.compile(r"([\w.-]+):(\w+)", re.ASCII)


class ChannelHoldings:
    def __init__(self, store: Store, channels: Channels) -> None:
        self._store = store
        self._channels = channels

    async def trace_person(self, person: Person) -> None:
        """Linked chats are one person. A guest that has been unlinked may have written in any home."""
        known = 0
        while known < len(person.ids) and _accounts(person):
            known = len(person.ids)
            async for members in self._links(person.tenant).all_members():
                person.possible_sessions.add(members[0].session)
                if any(member.person in person.ids for member in members):
                    person.ids.update(member.person for member in members)
                    person.direct_chats.update(member.chat for member in members)
        # Where a direct chat has its user's id, this finds one that never came to have a session.
        person.direct_chats.update(Destination(*account) for account in _accounts(person))

    async def export_tenant(self, tenant: str) -> AsyncIterator[ExportLine]:
        async for document in all_documents(self._store, tenant, access.COLLECTION):
            for entry in await self._pairings(tenant, document.key.name):
                yield entry
        async for members in self._links(tenant).all_members():
            for guest in members[1:]:
                yield _link_entry(members[0], guest)
        async for head in all_heads(self._store, tenant, OUTBOX):
            async for delivery in self._deliveries(Address(tenant, head.name, OUTBOX)):
                yield ExportLine("delivery", view_of(head.name, delivery))

    async def export_person(self, person: Person) -> AsyncIterator[ExportLine]:
        for channel, user in _accounts(person):
            for entry in await self._pairings(person.tenant, channel, user):
                yield entry
        for chat in sorted(person.direct_chats, key=outbox_name):
            for link in await self._links(person.tenant).hosted_by(chat):
                yield _link_entry(link.home, link.guest)
            async for delivery in self._deliveries(outbox := outbox_address(person.tenant, chat)):
                yield ExportLine("delivery", view_of(outbox.name, delivery))
        async for outbox in self._shared_outboxes(person):
            async for delivery in self._deliveries(outbox):
                if delivery.request.session in person.private_sessions:
                    yield ExportLine("delivery", view_of(outbox.name, delivery))

    async def erase_person(self, person: Person) -> None:
        store, tenant = self._store, person.tenant
        for channel, user in _accounts(person):
            await Access(store, tenant, channel).erase(user)
        if person.direct_chats:
            await self._links(tenant).erase(person.direct_chats)
        for chat in person.direct_chats:
            await store.delete_document(DocumentKey(tenant, reply_address.COLLECTION, outbox_name(chat)))
            with suppress(UnknownActor):
                await erase_reporter(store, outbox_address(tenant, chat))
        async for outbox in self._shared_outboxes(person):
            numbers = [
                one.number async for one in self._deliveries(outbox) if one.request.session in person.sessions
            ]
            if numbers:
                await self._forget(outbox, numbers)

    async def _forget(self, outbox: Address, numbers: list[int]) -> None:
        with trio.move_on_after(FORGET_WAIT_S), suppress(UnknownActor):
            await self._store.post(outbox, Post(msgspec.json.encode(Forget(numbers)), key := token_hex(8)))
            while not await self._store.read_receipt(outbox, key):  # noqa: ASYNC110 - any node may read it
                await trio.sleep(0.05)

    async def _pairings(self, tenant: str, channel: str, only: str | None = None) -> list[ExportLine]:
        guests = await Access(self._store, tenant, channel).read()
        people = [
            *((user, name, True) for user, name in guests.senders.items()),
            *((one.sender, one.name, False) for one in guests.pairings),
        ]
        return [
            ExportLine("pairing", {"sender": person_of(channel, user), "name": name, "approved": approved})
            for user, name, approved in people
            if only in (None, user)
        ]

    async def _shared_outboxes(self, person: Person) -> AsyncIterator[Address]:
        """Those of webhooks, and of the person's groups."""
        if not person.sessions:
            return
        groups = set(map(outbox_name, person.group_chats - person.direct_chats))
        async for head in all_heads(self._store, person.tenant, OUTBOX):
            channel = self._channels.find(person.tenant, head.name.partition("/")[0])
            if head.name in groups or head.name.endswith("/") or not isinstance(channel, ChatChannel | None):
                yield Address(person.tenant, head.name, OUTBOX)

    async def _deliveries(self, outbox: Address) -> AsyncIterator[Delivery]:
        with suppress(UnknownActor):
            queued = decode_outbox((await self._store.head(outbox)).state).queued
            for number in range(max(0, queued - RING_SIZE) + 1, queued + 1):
                if delivery := await read_delivery(self._store, outbox, number):
                    yield delivery

    def _links(self, tenant: str) -> Links:
        return Links(self._store, self._channels, tenant)


def _accounts(person: Person) -> list[tuple[str, str]]:
    """Those of their ids that can be a chat's, as its channel and the platform's id."""
    return [(found[1], found[2]) for id in sorted(person.ids) if (found := _ACCOUNT.fullmatch(id))]


def _link_entry(home: Member, guest: Member) -> ExportLine:
    def described(member: Member) -> dict[str, str]:
        return {"sender": member.person, "name": member.name, "session": member.session}

    return ExportLine("link", {"home": described(home), "guest": described(guest)})
