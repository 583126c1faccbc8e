"""Other people's words, as the model gets them. Every line is marked, so none can end the quotation."""

from collections.abc import Sequence

import msgspec

from gateway.channels.platform import Quote
from gateway.sessions.plain_text import QUOTES_PREAMBLE, excerpt

MAX_QUOTE_CHARACTERS = 8_000
MAX_CHARACTERS_IN_ALL = 32_000
MAX_QUOTES = 50

_HEADINGS = {
    "reply": "In reply to this message",
    "forward": "Forwarded message",
    "thread": "Earlier post in this thread",
}


def render_quotes(quotes: Sequence[Quote]) -> str:
    """If there is too much, the first stays, since it opens a thread, and then the latest."""
    if not quotes:
        return ""
    first, latest = _render(quotes[0]), list[str]()
    room = MAX_CHARACTERS_IN_ALL - len(first)
    for text in map(_render, reversed(quotes[1:][1 - MAX_QUOTES :])):
        if (room := room - len(text)) < 0:
            break
        latest.insert(0, text)
    left_out = len(quotes) - 1 - len(latest)
    gap = [f"[{left_out} more are left out here.]"] if left_out else []
    return "\n".join([QUOTES_PREAMBLE, first, *gap, *latest])


def _render(quote: Quote) -> str:
    author = msgspec.json.encode(excerpt(quote.author)).decode() if quote.author else "someone"
    heading = f"[{_HEADINGS[quote.kind]}, by {'you' if quote.by_bot else author}]"
    words = "\n".join(filter(None, (quote.text, *(f"(attached: {file.name})" for file in quote.attachments))))
    if not words:
        return f"{heading}\n[The platform did not show its content to the bot.]"
    marked = "\n".join(f"> {line}" for line in words[: 2 * MAX_QUOTE_CHARACTERS].splitlines())
    cut = "\n[The rest is left out.]" if len(marked) > MAX_QUOTE_CHARACTERS else ""
    return f"{heading}\n{marked[:MAX_QUOTE_CHARACTERS]}{cut}"
