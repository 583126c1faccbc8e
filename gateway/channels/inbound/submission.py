"""Gathers what the agent is to get for a message: its images, its quotes and its sender's name."""

from collections.abc import Sequence
from contextlib import suppress

import trio

from actors.conversation import Content, Image
from actors.session.core.mail import Destination
from gateway.channels.channel import ChannelError
from gateway.channels.chat import ChatChannel
from gateway.channels.inbound.quotes import render_quotes
from gateway.channels.platform import Attachment, InboundMessage, Platform
from gateway.ingress import Submission
from gateway.sessions.command_syntax import parse_command
from gateway.sessions.plain_text import excerpt

MAX_IMAGES = 10
DOWNLOADS_TIMEOUT_S = 30
NAME_TIMEOUT_S = 2


async def build_submission(
    channel: ChatChannel, message: InboundMessage, agent: str
) -> tuple[Submission, str | None]:
    """Also says which attachments were left out, and why."""
    quoted_images = [file for quote in message.quotes for file in quote.attachments if file.image]
    images, left_out = await _download(channel.platform, [*message.attachments, *quoted_images])
    texts = [text for text in (message.text, render_quotes(message.quotes)) if text]
    # A command stays a part of its own, so that its argument can take its place.
    content: Content = (
        *(texts if parse_command(message.text) or not texts else ["\n\n".join(texts)]),
        *images,
    )
    name = await name_of(channel.platform, message)
    typed = Submission(
        id=message.id,
        content=(*content, f"[{left_out}]") if content and left_out else content,
        images={image.digest: data for image, data in images.items()},
        agent=agent,
        sender=f"{name} ({message.sender})" if name else message.sender,
        metadata={"channel": channel.name, "chat": message.chat, "sender_id": message.sender},
        reply_to=Destination(channel.name, message.chat),
    )
    return typed, left_out


async def name_of(platform: Platform, message: InboundMessage) -> str:
    with trio.move_on_after(NAME_TIMEOUT_S), suppress(ChannelError):
        return excerpt(await platform.name_of(message))
    return ""


async def _download(platform: Platform, files: Sequence[Attachment]) -> tuple[dict[Image, bytes], str | None]:
    images, problems, deadline = dict[Image, bytes](), [], trio.current_time() + DOWNLOADS_TIMEOUT_S
    for index, attachment in enumerate(files):
        try:
            with trio.fail_at(deadline):
                images |= [await _fetch(platform, attachment, index)]
        except (ChannelError, trio.TooSlowError) as error:
            problems.append(f"{excerpt(attachment.name)} ({str(error) or 'the download took too long'})")
    return images, f"The agent did not get this attachment: {'; '.join(problems)}." if problems else None


async def _fetch(platform: Platform, attachment: Attachment, index: int) -> tuple[Image, bytes]:
    if not attachment.image:
        raise ChannelError("only text and images are read")
    if index >= MAX_IMAGES:
        raise ChannelError(f"a message has at most {MAX_IMAGES} images")
    data = await platform.download(attachment.image)
    if not (image := Image.of(data)):
        raise ChannelError("what the platform gave is not PNG, JPEG, GIF or WebP")
    return image, data
