"""`/link` and `/unlink`, and what each chat is told of them."""

from actors.session.core.mail import Destination
from gateway.channels.channel import ChannelError
from gateway.channels.chat import ChatChannel
from gateway.channels.inbound.submission import name_of
from gateway.channels.links import CODE_MINUTES, LinkRefused, Links, Member
from gateway.channels.outbound.deliveries import mark, queue
from gateway.channels.platform import InboundMessage
from gateway.sessions.outbox_mail import DeliveryRequest
from persistence.actors import Actors


class Linking:
    def __init__(self, store: Actors, links: Links, channel: ChatChannel) -> None:
        self._store = store
        self._links = links
        self._channel = channel

    async def obey(self, message: InboundMessage, command: str, code: str) -> DeliveryRequest:
        """Gives the answer. Other chats are told here, since a command that is answered is not run again."""
        name = await name_of(self._channel.platform, message)
        member = Member(Destination(self._channel.name, message.chat), message.sender, name, message.id)
        try:
            if command == "unlink":
                return await self._unlink(member)
            await self._require_direct(message)
            return await (self._join(member, code) if code else self._offer(member))
        except LinkRefused as refusal:
            return DeliveryRequest(reply=str(refusal))

    async def _require_direct(self, message: InboundMessage) -> None:
        try:
            if await self._channel.platform.is_surely_direct(message):
                return
        except ChannelError:
            raise LinkRefused("The platform did not say whether this chat is direct. Try again.") from None
        await self._links.cancel_codes_in(message.text)
        raise LinkRefused("Only direct chats with the bot can be linked. A code that is shown here is void.")

    async def _offer(self, home: Member) -> DeliveryRequest:
        code = await self._links.offer(home)
        return DeliveryRequest(
            reply=f"Within {CODE_MINUTES} minutes, send this in your other direct chat with the agent:\n\n"
            f"```\n/link {code}\n```\n\n"
            "On Slack, write it after a mention of the bot.\n\n"
            "Give it to nobody else. Whoever sends it can read this conversation and what the agent"
            " remembers of you, and act as you. `/unlink` takes it back."
        )

    async def _join(self, guest: Member, code: str) -> DeliveryRequest:
        home = (await self._links.redeem(code, guest)).home
        notice = f"Linked: {_who(guest)} now shares this conversation. If that is not you, send /unlink."
        await self._tell(home, notice, guest)
        return DeliveryRequest(
            notice=f"Linked: this chat now shares the conversation of {_who(home)}, who can read what you"
            " write from here on. What was said here before is set aside until /unlink."
        )

    async def _unlink(self, member: Member) -> DeliveryRequest:
        had_code = await self._links.cancel_code(member.chat)
        joined = await self._links.joined_by(member.chat)
        links = [joined] if joined else await self._links.hosted_by(member.chat)
        for link in links:
            # First, since a repeat would find no link to tell of.
            await self._tell(link.home if joined else link.guest, f"Unlinked by {_who(member)}.", member)
            await self._links.undo(link)
            # Has the guest's outbox look again, and end any preview.
            await mark(
                self._store, self._channel.settings.tenant, link.guest.chat, f"{link.guest.message} undone"
            )
        if links:
            return DeliveryRequest(notice="Unlinked. This chat has its own conversation to itself again.")
        return DeliveryRequest(notice="The code is void." if had_code else "This chat is not linked.")

    async def _tell(self, member: Member, notice: str, cause: Member) -> None:
        key = f"{cause.session} {cause.message}"
        await queue(
            self._store, self._channel.settings.tenant, member.chat, DeliveryRequest(notice=notice), key
        )


def _who(member: Member) -> str:
    return f"{member.name} ({member.sender}) on {member.chat.channel}".lstrip()
