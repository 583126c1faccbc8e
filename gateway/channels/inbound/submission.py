"""Gathers what the agent is to get for a message: its files, its quotes and its sender's name."""

from collections.abc import AsyncIterable, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial

import trio

from actors.conversation import Attachment
from actors.files.storage import MAX_FILE_BYTES, FileTooLarge
from actors.session.core.mail import Destination
from gateway.channels.channel import ChannelError
from gateway.channels.chat import ChatChannel
from gateway.channels.inbound.quotes import render_quotes
from gateway.channels.links import hide_codes, person_of
from gateway.channels.platform import InboundFile, InboundMessage, Platform
from gateway.files.allowance import TooMuchUnused
from gateway.files.attaching import MAX_FILES, TooManyFiles
from gateway.ingress import Ingress
from gateway.sessions.command_syntax import parse_command
from gateway.sessions.plain_text import excerpt
from gateway.submission import Submission

DOWNLOADS_TIMEOUT_S = 120
NAME_TIMEOUT_S = 2
MAX_NOTICE_CHARACTERS = 2000

Save = Callable[[str, AsyncIterable[bytes], int, str], Awaitable[Attachment]]


async def build_submission(
    ingress: Ingress, channel: ChatChannel, message: InboundMessage, agent: str
) -> tuple[Submission, str | None]:
    """Also says which attachments were left out, and why. Raises `ChannelError` if unsure who reads."""
    is_direct = await channel.platform.is_surely_direct(message)
    name = await name_of(channel.platform, message)
    sender = f"{name} ({message.sender})" if name else message.sender
    quoted = [file for quote in message.quotes for file in quote.attachments if file.source]
    save = partial(ingress.upload, channel.settings.tenant, owner=sender)
    files, left_out = await _store_all(channel.platform, save, [*message.attachments, *quoted])
    own = () if message.is_forwarded else message.attachments
    texts = [hide_codes(text) for text in (message.text, render_quotes(message.quotes)) if text]
    # A command stays a part of its own, so that its argument can take its place.
    content = tuple(texts if parse_command(message.text) or not texts else ["\n\n".join(texts)])
    typed = Submission(
        id=message.id,
        content=(*content, f"[{left_out}]") if (content or files) and left_out else content,
        files=list(files),
        quoted_files=[file for file, attachment in files.items() if attachment not in own],
        agent=agent,
        sender=sender,
        person=person_of(channel.name, message.sender),
        in_group=not is_direct,
        metadata={"channel": channel.name, "chat": message.chat, "sender_id": message.sender},
        reply_to=Destination(channel.name, message.chat),
    )
    return typed, left_out


async def name_of(platform: Platform, message: InboundMessage) -> str:
    with trio.move_on_after(NAME_TIMEOUT_S), suppress(ChannelError):
        return excerpt(await platform.name_of(message))
    return ""


async def _store_all(
    platform: Platform, save: Save, attachments: Sequence[InboundFile]
) -> tuple[dict[str, InboundFile], str | None]:
    files, problems, deadline = dict[str, InboundFile](), [], trio.current_time() + DOWNLOADS_TIMEOUT_S
    for attachment in attachments:
        await trio.lowlevel.checkpoint()
        try:
            if len(files) == MAX_FILES:
                raise TooManyFiles
            with trio.fail_at(deadline):
                files[await _store(platform, save, attachment)] = attachment
        except (ChannelError, FileTooLarge, TooManyFiles, TooMuchUnused, trio.TooSlowError) as error:
            problems.append(f"{excerpt(attachment.name)} ({str(error) or 'the download took too long'})")
    left_out = excerpt("; ".join(problems), MAX_NOTICE_CHARACTERS)
    return files, f"The agent did not get this attachment: {left_out}." if left_out else None


async def _store(platform: Platform, save: Save, attachment: InboundFile) -> str:
    if not attachment.source:
        raise ChannelError("only text and files are passed on")
    if attachment.size > MAX_FILE_BYTES:
        raise FileTooLarge
    async with aclosing(platform.download(attachment)) as pieces:
        file = await save(attachment.name, pieces, attachment.size or MAX_FILE_BYTES, attachment.media_type)
    return file.id
