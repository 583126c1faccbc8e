"""Styled text in Discord's dialect of Markdown."""

import re
from collections.abc import Sequence

from gateway.channels.markup.spans import Span, blocks_of, plain, utf16_length

MAX_LENGTH = 2000
_BREAK = "\N{ZERO WIDTH SPACE}"


def fits(spans: Sequence[Span]) -> bool:
    return utf16_length(render(spans)) <= MAX_LENGTH


def render(spans: Sequence[Span]) -> str:
    pieces = []
    for block, run in blocks_of(spans):
        if block == "code":
            # No fence is longer than three, so the code must not hold three in a row.
            code = re.sub("(?<=``)(?=`)", _BREAK, plain(run))
            pieces.append(f"```{run[0].language}\n{code}\n```")
        else:
            prose = _prose(run)
            pieces.append("> " + prose.replace("\n", "\n> ") if block == "quote" else prose)
    return "".join(pieces)


def _prose(spans: Sequence[Span]) -> str:
    text = ""
    for styled in map(_styled, spans):
        # The marks of two neighbours would be read as one.
        touching = styled[0] in "*~`" and text.endswith(styled[0])
        text += _BREAK + styled if touching else styled
    return text


def _styled(span: Span) -> str:
    """A mark must touch its text, so the space around that stays outside."""
    if not (core := span.text.strip()):
        return span.text
    before, _, after = span.text.partition(core)
    if span.code:
        core = f"`` {core.replace('``', f'`{_BREAK}`{_BREAK}')} ``" if "`" in core else f"`{core}`"
    else:
        core = re.sub(r"(?m)(https?://[^\s<]+)|[\\*_~|`\[\]<]|^[>#-]", _escaped, core)
    for mark, wanted in (("*", span.italic), ("**", span.bold), ("~~", span.struck)):
        core = f"{mark}{core}{mark}" if wanted else core
    if span.link and span.link != span.text:
        core = f"[{core}]({span.link.replace(')', '%29')})"
    return before + core + after


def _escaped(match: re.Match[str]) -> str:
    """An address is taken as it stands, backslashes included."""
    return match[1] or "\\" + match[0]
