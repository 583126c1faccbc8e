"""Direct chats that share one session: that of the *home* chat, which gave the code to its *guests*.

Each chat has a document. The home's is the truth, so one write spends a code and lets its guest in.
A guest's only says where to look.
"""

import hashlib
import re
import secrets
import time
from collections.abc import AsyncIterator, Callable, Collection

import msgspec
from msgspec import Struct, field

from actors.session.core.mail import Destination
from gateway.channels.access import CODE_ALPHABET, Access
from gateway.channels.chat import ChatChannel
from gateway.channels.open_channels import Channels
from persistence.documents import DocumentKey, Documents, all_documents, change_document, read_value

COLLECTION, CODES = "link", "link_code"
CODE_MINUTES = 10
MAX_TRIES = 5
"""Of one chat, within `CODE_MINUTES`."""
MAX_GUESTS = 7
_CODE = re.compile(rf"LINK-[{CODE_ALPHABET}]{{5}}-[{CODE_ALPHABET}]{{5}}", re.IGNORECASE)
_BAD_CODE = "That code is wrong, used or expired. `/link` in the other chat gives a new one."


class LinkRefused(Exception):
    """Says why, in Markdown."""


class Member(Struct, frozen=True):
    chat: Destination
    sender: str
    name: str
    message: str
    """The id of its `/link`."""

    @property
    def session(self) -> str:
        return own_session(self.chat)

    @property
    def person(self) -> str:
        return person_of(self.chat.channel, self.sender)


class Link(Struct, frozen=True):
    home: Member
    guest: Member


class _ChatLinks(Struct, omit_defaults=True):
    member: Member | None = None
    home: Destination | None = None
    guests: list[Member] = field(default_factory=list)
    code_digest: str = ""
    code_expires_at: float = 0
    tries: list[float] = field(default_factory=list)


def own_session(chat: Destination) -> str:
    return f"{chat.channel}:{chat.to}"


def own_chat(session: str) -> Destination:
    return Destination(*session.split(":", 1))


def person_of(channel: str, sender: str) -> str:
    return f"{channel}:{sender}"


def hide_codes(text: str) -> str:
    return _CODE.sub("[a link code]", text)


class Links:
    def __init__(self, store: Documents, channels: Channels, tenant: str) -> None:
        self._store = store
        self._channels = channels
        self._tenant = tenant

    async def joined_by(self, guest: Destination) -> Link | None:
        home = (await self._read(guest)).home
        return (
            next((link for link in await self.hosted_by(home) if link.guest.chat == guest), None)
            if home
            else None
        )

    async def hosted_by(self, home: Destination) -> list[Link]:
        stored = await self._read(home)
        return [Link(stored.member, guest) for guest in stored.guests] if stored.member else []

    async def in_force(self, guest: Destination) -> Link | None:
        link = await self.joined_by(guest)
        return link if link and not await self.objection_to(link) else None

    async def objection_to(self, link: Link) -> str | None:
        """Asked at each use, since the operator can change any of this."""
        agents = set()
        for member in (link.home, link.guest):
            if not isinstance(channel := self._channels.find(self._tenant, member.chat.channel), ChatChannel):
                return "the other chat's channel is gone"
            if not (
                channel.settings.allows(member.sender)
                or member.sender in (await Access(self._store, self._tenant, channel.name).read()).senders
            ):
                return "the other chat may no longer talk to the agent"
            agents.add(channel.settings.agent)
        return "the two chats' channels have different agents" if len(agents) > 1 else None

    async def offer(self, home: Member) -> str:
        """Gives a code, which takes the place of the chat's last."""
        if await self.joined_by(home.chat):
            raise LinkRefused("This chat has joined another. Ask for a code there, or `/unlink` first.")
        halves = ("".join(secrets.choice(CODE_ALPHABET) for _ in range(5)) for _ in range(2))
        digest = _digest(code := "-".join(("LINK", *halves)))

        def note(stored: _ChatLinks) -> None:
            if len(stored.guests) >= MAX_GUESTS:
                raise LinkRefused(f"At most {MAX_GUESTS + 1} chats can be linked.")
            stored.member, stored.home = home, None
            stored.code_digest, stored.code_expires_at = digest, time.time() + CODE_MINUTES * 60

        await self.cancel_code(home.chat)
        await self._change(home.chat, note)
        await self._store.write_document(self._code_key(digest), msgspec.json.encode(home.chat))
        return code

    async def redeem(self, code: str, guest: Member) -> Link:
        if link := await self.joined_by(guest.chat):
            if link.guest.message == guest.message:  # It came again before its answer was stored.
                return link
            raise LinkRefused("This chat is linked already. `/unlink` first.")
        await self._change(guest.chat, _count_try)
        if not (home := await self._giver_of(code)):
            raise LinkRefused(_BAD_CODE)
        if home.chat == guest.chat:
            raise LinkRefused("This code is for another chat. Send it there.")
        if objection := await self.objection_to(link := Link(home, guest)):
            raise LinkRefused(f"Nothing was linked: {objection}.")

        def point_home(stored: _ChatLinks) -> None:
            if stored.guests:
                raise LinkRefused(
                    "Other chats have joined this one. Ask for a code here, or `/unlink` first."
                )
            stored.home = home.chat

        def admit(stored: _ChatLinks) -> None:
            if stored.code_digest != _digest(code):
                raise LinkRefused(_BAD_CODE)
            stored.code_digest, stored.guests = "", [*stored.guests, guest]

        await self.cancel_code(guest.chat)  # A guest has no guests.
        await self._change(guest.chat, point_home)
        await self._change(home.chat, admit)
        await self._store.delete_document(self._code_key(_digest(code)))
        return link

    async def undo(self, link: Link) -> None:
        def dismiss(stored: _ChatLinks) -> None:
            stored.guests = [guest for guest in stored.guests if guest != link.guest]

        await self._change(link.home.chat, dismiss)

    async def all_members(self) -> AsyncIterator[list[Member]]:
        """For each chat that has ever given a code: its own, and then its guests."""
        async for document in all_documents(self._store, self._tenant, COLLECTION):
            if (stored := _decode(document.value)).member:
                yield [stored.member, *stored.guests]

    async def erase(self, chats: Collection[Destination]) -> None:
        """With their codes, and the pointers that former guests have to them."""
        async for document in all_documents(self._store, self._tenant, COLLECTION):
            if (chat := own_chat(document.key.name)) in chats:
                await self.cancel_code(chat)
                await self._store.delete_document(document.key)
            elif _decode(document.value).home in chats:
                await self._change(chat, lambda stored: setattr(stored, "home", None))

    async def cancel_codes_in(self, text: str) -> None:
        for code in _CODE.findall(text)[:MAX_TRIES]:
            if home := await self._giver_of(code):
                await self.cancel_code(home.chat)

    async def _giver_of(self, code: str) -> Member | None:
        if not (chat := await read_value(self._store, self._code_key(digest := _digest(code)))):
            return None
        stored = await self._read(msgspec.json.decode(chat, type=Destination))
        return (
            stored.member if stored.code_digest == digest and time.time() < stored.code_expires_at else None
        )

    async def cancel_code(self, chat: Destination) -> bool:
        """Whether it had one."""
        if digest := (await self._read(chat)).code_digest:
            await self._store.delete_document(self._code_key(digest))
            await self._change(chat, lambda stored: setattr(stored, "code_digest", ""))
        return bool(digest)

    async def _read(self, chat: Destination) -> _ChatLinks:
        return _decode(await read_value(self._store, self._key(chat)))

    async def _change(self, chat: Destination, edit: Callable[[_ChatLinks], None]) -> None:
        def encode(value: bytes | None) -> bytes:
            edit(stored := _decode(value))
            return msgspec.json.encode(stored)

        await change_document(self._store, self._key(chat), encode)

    def _key(self, chat: Destination) -> DocumentKey:
        return DocumentKey(self._tenant, COLLECTION, own_session(chat))

    def _code_key(self, digest: str) -> DocumentKey:
        return DocumentKey(self._tenant, CODES, digest)


def _count_try(stored: _ChatLinks) -> None:
    recent = [at for at in stored.tries if at > time.time() - CODE_MINUTES * 60]
    if len(recent) >= MAX_TRIES:
        raise LinkRefused(f"This chat has tried {MAX_TRIES} codes. Try again in {CODE_MINUTES} minutes.")
    stored.tries = [*recent, time.time()]


def _digest(typed: str) -> str:
    code = match[0].upper() if (match := _CODE.search(typed)) else ""
    return hashlib.sha256(code.encode()).hexdigest()


def _decode(value: bytes | None) -> _ChatLinks:
    return msgspec.json.decode(value or b"{}", type=_ChatLinks)
