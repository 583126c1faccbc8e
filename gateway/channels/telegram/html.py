"""Styled text as the HTML that Telegram reads."""

import html
import re
from collections.abc import Sequence

from gateway.channels.markup.spans import Span, blocks_of, plain, utf16_length

MAX_LENGTH = 4096
MAX_ENTITIES = 100


def fits(spans: Sequence[Span]) -> bool:
    shown = "".join(map(_disarmed, spans))
    return utf16_length(shown) <= MAX_LENGTH and render(spans).count("</") <= MAX_ENTITIES


def render(spans: Sequence[Span]) -> str:
    pieces = []
    for block, run in blocks_of(spans):
        if block == "code":
            code = html.escape(plain(run), quote=False)
            language = run[0].language
            pieces.append(
                f'<pre><code class="language-{language}">{code}</code></pre>'
                if language
                else f"<pre>{code}</pre>"
            )
        else:
            prose = "".join(map(_styled, run))
            pieces.append(f"<blockquote>{prose}</blockquote>" if block == "quote" else prose)
    return "".join(pieces)


def _styled(span: Span) -> str:
    text = html.escape(_disarmed(span), quote=False)
    if span.code and not span.link:
        return f"<code>{text}</code>"
    for tag, wanted in (("b", span.bold), ("i", span.italic), ("s", span.struck)):
        text = f"<{tag}>{text}</{tag}>" if wanted else text
    return f'<a href="{html.escape(span.link)}">{text}</a>' if span.link else text


def _disarmed(span: Span) -> str:
    """Outside of code, Telegram turns any @name into a mention. An invisible joiner prevents it."""
    if span.block == "code" or (span.code and not span.link):
        return span.text
    # An address, of a page or a mailbox, is no mention and must stay usable.
    return re.sub(
        r"(\bhttps?://(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?/[\w/@.-]*)|(?<![A-Za-z0-9])@", _disarm, span.text
    )


def _disarm(match: re.Match[str]) -> str:
    return match[1] or "@\N{WORD JOINER}"
