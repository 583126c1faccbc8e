"""Reads one of Slack's messages, as an event or a thread's history gives it."""

import html
import re
from collections.abc import Iterator

from actors.conversation import Json
from gateway.channels.markup.spans import utf16_length
from gateway.channels.platform import InboundFile, InboundMessage, Quote


def read_message(channel: str, message: Json, mention: str) -> InboundMessage:
    typed = message.get("text", "")
    direct = message.get("channel_type") == "im" or channel.startswith("D")
    return InboundMessage(
        id=message["ts"],
        chat=chat_of(channel, message),
        sender=message.get("user") or message.get("bot_id", ""),
        name=message.get("username") or message.get("bot_profile", {}).get("name", ""),
        text=_text_of_blocks(message) or unescaped(typed.replace(mention, "", 1)),
        addressed=direct or mention in typed,
        direct=direct,
        attachments=_files(message),
        quotes=list(_shared(message)),
        sent_at=float(message["ts"]),
        length=utf16_length(html.unescape(typed)),
    )


def chat_of(channel: str, message: Json) -> str:
    """A message that has replies names itself as their thread, although it is not in it."""
    thread = message.get("thread_ts")
    return f"{channel}:{thread}" if thread not in (None, message.get("ts")) else channel


def unescaped(text: str) -> str:
    def link(match: re.Match[str]) -> str:
        target, label = match.groups()
        return label if label and target.endswith(label) else f"{label} ({target})" if label else target

    return html.unescape(re.sub(r"<([^<>|]*)(?:\|([^<>]*))?>", link, text)).strip()


def _text_of_blocks(message: Json) -> str:
    """A bot's `text` is only what a notification shows."""
    return "\n".join(map(_text_in, message.get("blocks", ()))).strip() if message.get("bot_id") else ""


def _text_in(element: Json) -> str:
    match element:
        case {"type": "actions"}:
            return ""
        case {"type": "mrkdwn", "text": str(text)}:
            return unescaped(text)
        case {"type": "link", "url": url}:
            return f"{element['text']} ({url})" if element.get("text", url) != url else str(url)
        case {"text": str(text)}:
            return text
        case {"elements": children}:
            is_line = element["type"] in ("rich_text_section", "rich_text_quote", "rich_text_preformatted")
            return ("" if is_line else "\n").join(map(_text_in, children))
    return "\n".join(map(_text_in, filter(None, (element.get("text"), *element.get("fields", ())))))


def _shared(message: Json) -> Iterator[Quote]:
    """Shared messages come as attachments, as do the previews of links and what older apps post."""
    for shared in message.get("attachments", ()):
        fields = [f"{field.get('title', '')}: {field.get('value', '')}" for field in shared.get("fields", ())]
        text = "\n".join(
            filter(None, (shared.get("pretext"), shared.get("title"), shared.get("text"), *fields))
        )
        if (text := text or shared.get("fallback", "")) or shared.get("files"):
            author = shared.get("author_name") or shared.get("service_name", "")
            yield Quote("forward", author, unescaped(text), _files(shared))


def _files(message: Json) -> tuple[InboundFile, ...]:
    return tuple(map(_attachment, message.get("files", ())))


def _attachment(file: Json) -> InboundFile:
    name = file.get("name") or "file"
    media_type = file.get("mimetype", "")
    if file.get("subtype") == "slack_audio":  # A voice clip can be labelled as a video.
        media_type = media_type.replace("video/", "audio/")
    return InboundFile(name, file.get("url_private"), media_type, file.get("size", 0))
