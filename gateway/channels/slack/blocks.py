"""A message as Slack's blocks."""

import html
from collections.abc import Iterator, Sequence

import msgspec

from actors.conversation import Json
from gateway.channels.markup.spans import Span, blocks_of, plain, utf16_length
from gateway.channels.platform import OutboundMessage

MAX_LENGTH = 3000
MAX_SPANS = 200


def fits(spans: Sequence[Span]) -> bool:
    links = "".join(span.link or "" for span in spans)
    return len(spans) <= MAX_SPANS and utf16_length(plain(spans) + links) <= MAX_LENGTH


def render(outbound: OutboundMessage) -> Json:
    """In rich text, text is never read as markup, so nothing in it can mention anyone."""
    blocks: list[Json] = [{"type": "rich_text", "elements": list(_rich_text(outbound.spans))}]
    if outbound.buttons:
        buttons = [
            {
                "type": "button",
                "text": {"type": "plain_text", "text": b.label},
                "action_id": b.label,
                "value": b.value,
            }
            for b in outbound.buttons
        ]
        blocks.append({"type": "actions", "elements": buttons})
    notification = html.escape(plain(outbound.spans)[:500], quote=False).replace("@", "@\N{WORD JOINER}")
    return {"text": notification, "blocks": msgspec.json.encode(blocks).decode()}


def _rich_text(spans: Sequence[Span]) -> Iterator[Json]:
    kinds = {"prose": "rich_text_section", "quote": "rich_text_quote", "code": "rich_text_preformatted"}
    for block, run in blocks_of(spans):
        yield {"type": kinds[block], "elements": list(map(_element, run))}


def _element(span: Span) -> Json:
    styles = {"bold": span.bold, "italic": span.italic, "strike": span.struck, "code": span.code}
    element: Json = {"type": "link", "url": span.link} if span.link else {"type": "text"}
    return element | {"text": span.text} | ({"style": styles} if any(styles.values()) else {})
