"""Turns what people do in a chat into durable mail. The same event again changes nothing more."""

import time
from contextlib import suppress

import structlog
import trio
from msgspec.structs import replace

from actors.models.conversation import Content, Image
from actors.session.mail import Destination, Verdict
from actors.session.onward import Parcel
from actors.session.state import decode_state
from gateway.channels.access import PAIRING_LIFETIME, Access
from gateway.channels.channel import ChannelError
from gateway.channels.chat import APPROVE, ChatChannel
from gateway.channels.deliveries import is_queued, queue
from gateway.channels.platform import Attachment, Pressed, Said
from gateway.command_syntax import parse_command
from gateway.commands import COMMANDS, run_command
from gateway.plain_text import excerpt
from gateway.router import Router, Submission, UnusableAgent
from persistence.store import (
    ActorBusy,
    Address,
    MailboxFull,
    RateLimited,
    Store,
    StoreUnavailable,
    UnknownActor,
)

MAX_IMAGES = 10
DOWNLOADS_TIMEOUT_S = 30
NAME_TIMEOUT_S = 2
LONGEST_UNEXPLAINED_WAIT_S = 4

_REFUSALS: dict[type[Exception], str] = {
    ActorBusy: "the agent is busy. Send it again when it has answered, or /stop it",
    MailboxFull: "too many messages are waiting. Send it again later, or /stop to drop them",
    RateLimited: "too many messages came in the last minute. Send it again shortly",
    UnusableAgent: "this channel's agent is not available. Tell the operator",
}


class Reception:
    def __init__(self, store: Store, router: Router, channel: ChatChannel) -> None:
        self._store = store
        self._router = router
        self._channel = channel
        self._tenant = channel.settings.tenant
        self._access = Access(store, self._tenant, channel.name)

    async def receive(self, event: Said | Pressed) -> str | None:
        """Gives what to show to the sender alone, if anything."""
        if isinstance(event, Pressed):
            return await self._take_press(event)
        command = parse_command(event.text)
        if not (event.addressed or (command and command[0] in COMMANDS)):
            return None
        if await self._is_allowed(event.sender):
            await self._take_message(event)
        elif event.addressed:
            await self._offer_pairing(event)
        return None

    async def follow_up(self, said: Said) -> None:
        """A session tells its chat of a wait itself, unless no node has room to take it up."""
        await trio.sleep(LONGEST_UNEXPLAINED_WAIT_S)
        with suppress(UnknownActor, StoreUnavailable):
            receipt = await self._router.receipt(session := self._session(said), said.id)
            if receipt and receipt.state == "pending":
                state = decode_state((await self._store.head(session)).state)
                if not state.turn or (state.turn.paused_by and not state.approvals):
                    notice = "Received. It waits until the agent has room for another turn."
                    await self._tell(said, Parcel(notice=notice), f"{said.id} waits")

    async def apologise(self, event: Said | Pressed) -> None:
        notice = "The gateway failed on your last message, which may not have reached the agent."
        await self._tell(event, Parcel(notice=notice), event.id)

    async def _is_allowed(self, sender: str) -> bool:
        return self._channel.settings.allows(sender) or sender in (await self._access.read()).senders

    async def _take_press(self, pressed: Pressed) -> str | None:
        if not await self._is_allowed(pressed.sender):
            return "You are not allowed to answer this."
        choice, _, approval = pressed.value.partition(":")
        verdict = Verdict(approval, approved=choice == APPROVE)
        with suppress(UnknownActor):
            if await self._router.answer(self._session(pressed), verdict, pressed.id):
                return None
        return "This was already decided, has expired, or its turn has ended."

    async def _take_message(self, said: Said) -> None:
        session, chat = self._session(said), Destination(self._channel.name, said.chat)
        if not (parts := await self._new_parts(said, chat)):
            return
        said = replace(
            said,
            text="\n".join(part.text for part in parts if part.text),
            attachments=[attachment for part in parts for attachment in part.attachments],
        )
        typed, left_out = await self._submission(said, chat)
        reply, notice, quoted = None, left_out, None
        try:
            with suppress(UnknownActor):
                head = await self._store.head(session)
                quoted = head.name
                if head.agent != typed.agent:
                    await self._router.configure(session, typed.agent, {})
            if parse_command(said.text):
                reply = (await run_command(self._store, self._router, session, said.text, typed)).reply
            elif typed.content:
                await self._router.post(session, typed)
            elif not left_out:
                reply = "Write your message after the mention, or /help."
        except (ActorBusy, MailboxFull, RateLimited, UnusableAgent) as refusal:
            notice = f"Your message was not accepted: {_REFUSALS[type(refusal)]}."
        if reply or notice:
            await self._tell(said, Parcel(quoted, reply=reply, notice=notice), said.id)

    async def _new_parts(self, said: Said, chat: Destination) -> list[Said]:
        """Parts are stored under the id of the last, so that one stands for all before it."""
        new: list[Said] = []
        for part in (said, *reversed(said.earlier_parts)):
            # One that was refused must not be taken when it comes again, since its sender has been told.
            if await is_queued(self._store, self._tenant, chat, part.id):
                break
            # The store would know a repeat too, but only after its images were fetched again.
            with suppress(UnknownActor):
                if part.attachments and await self._router.receipt(self._session(said), part.id):
                    break
            new.insert(0, part)
        return new

    async def _submission(self, said: Said, chat: Destination) -> tuple[Submission, str | None]:
        """Also says which attachments were left out, and why."""
        images, problems, deadline = dict[Image, bytes](), [], trio.current_time() + DOWNLOADS_TIMEOUT_S
        for index, attachment in enumerate(said.attachments):
            try:
                with trio.fail_at(deadline):
                    images |= [await self._fetch(attachment, index)]
            except (ChannelError, trio.TooSlowError) as error:
                problems.append(f"{excerpt(attachment.name)} ({str(error) or 'the download took too long'})")
        left_out = f"The agent did not get this attachment: {'; '.join(problems)}." if problems else None
        content: Content = (said.text, *images) if said.text else (*images,)
        name, agent = await self._name_of(said), self._channel.settings.agent
        typed = Submission(
            id=said.id,
            content=(*content, f"[{left_out}]") if content and left_out else content,
            images={image.digest: data for image, data in images.items()},
            agent=self._router.default_agent(self._tenant) if agent == "default" else agent,
            sender=f"{name} ({said.sender})" if name else said.sender,
            metadata={"channel": self._channel.name, "chat": said.chat, "sender_id": said.sender},
            reply_to=chat,
        )
        return typed, left_out

    async def _fetch(self, attachment: Attachment, index: int) -> tuple[Image, bytes]:
        if not attachment.image:
            raise ChannelError("only text and images are read")
        if index >= MAX_IMAGES:
            raise ChannelError(f"a message has at most {MAX_IMAGES} images")
        data = await self._channel.platform.download(attachment.image)
        if not (image := Image.of(data)):
            raise ChannelError("what the platform gave is not PNG, JPEG, GIF or WebP")
        return image, data

    async def _name_of(self, said: Said) -> str:
        with trio.move_on_after(NAME_TIMEOUT_S), suppress(ChannelError):
            return excerpt(await self._channel.platform.name_of(said))
        return ""

    async def _offer_pairing(self, said: Said) -> None:
        pairing = await self._access.offer_pairing(said.sender, await self._name_of(said), said.chat)
        if not pairing:
            structlog.get_logger().warning("pairing.refused", sender=said.sender, cause="too many codes wait")
            return
        reply = (
            "You may not talk to this agent yet, so your message was not passed on."
            f" Your id is `{said.sender}`. Within {PAIRING_LIFETIME.seconds // 60} minutes,"
            f" its operator can let you in with:\n\n```\nturnkeeper channels approve {pairing.code}\n```"
        )
        # Once a minute at most, so that a stranger cannot make the bot flood a chat.
        await self._tell(said, Parcel(reply=reply), f"{pairing.code}-{time.time() // 60:.0f}")

    def _session(self, event: Said | Pressed) -> Address:
        return Address(self._tenant, self._channel.session_of(event.chat))

    async def _tell(self, event: Said | Pressed, parcel: Parcel, key: str) -> None:
        await queue(self._store, self._tenant, Destination(self._channel.name, event.chat), parcel, key)
