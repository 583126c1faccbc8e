"""Reads Markdown into spans. The parser is slow to load, so import this late."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.tree import SyntaxTreeNode
from msgspec.structs import replace

from gateway.channels.markup.spans import Span, plain
from gateway.sessions.markdown_literals import keep_literals

_MAX_COLUMN_WIDTH = 40
_STYLES = {"strong": "bold", "em": "italic", "s": "struck"}
_SPARE_TOKENS = 1000


class _TooIntricate(Exception):
    pass


def _count_tokens(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A table's short rows are filled up, so a few lines could make millions of cells."""
    if len(state.tokens) > len(state.src) + _SPARE_TOKENS:
        raise _TooIntricate
    return False


_parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 40}).enable(["table", "strikethrough"])
# A line such as "[ERROR]: timeout" would vanish as a link's definition.
_parser.disable("reference").use(keep_literals)
# Before each row, a table asks the rules that can end a quotation.
_parser.block.ruler.before("table", "count_tokens", _count_tokens, {"alt": ["blockquote"]})


def read_markdown(text: str) -> list[Span]:
    """Some markup takes a second for a page, so what a model wrote is read on a thread."""
    try:
        spans = list(_blocks(_parse(text).children, Span(""), "\n\n", ""))
    except (RecursionError, _TooIntricate):
        return [Span(text)]
    return [
        replace(style, text=joined)
        for style, alike in groupby(
            (span for span in spans if span.text), lambda span: replace(span, text="")
        )
        if (joined := "".join(span.text for span in alike))
    ]


def _parse(text: str) -> SyntaxTreeNode:
    tokens, lines = _parser.parse(text), re.split(r"\r\n?|\n", text)
    for token in tokens:
        if token.type == "table_open" and token.map:
            token.meta["lines"] = lines[slice(*token.map)]
    return SyntaxTreeNode(tokens)


def _blocks(nodes: Sequence[SyntaxTreeNode], style: Span, gap: str, indent: str) -> Iterator[Span]:
    for index, node in enumerate(nodes):
        if index:
            yield replace(style, text=gap)
        match node.type:
            case "fence" | "code_block":
                language = "".join(node.info.split()[:1])[:20]
                language = language if language.isascii() and language.isalnum() else ""
                yield Span(node.content.removesuffix("\n"), block="code", language=language)
            case "table":
                yield Span(_table(node), block="code")
            case "blockquote":
                yield from _blocks(node.children, replace(style, block="quote"), "\n\n", indent)
            case "bullet_list" | "ordered_list":
                for number, item in enumerate(node.children, first := int(node.attrs.get("start", 1))):
                    marker = f"{number}." if node.type == "ordered_list" else "•"
                    yield replace(style, text="\n" * (number > first) + f"{indent}{marker} ")
                    yield from _blocks(item.children, style, "\n", indent + "   ")
            case "hr":
                yield replace(style, text="———")
            case _:
                yield from _inline(node, replace(style, bold=node.type == "heading"))


def _inline(parent: SyntaxTreeNode, style: Span) -> Iterator[Span]:
    for node in parent.children:
        match node.type:
            case "text" | "code_inline":
                yield replace(style, text=node.content, code=node.type == "code_inline")
            case "softbreak" | "hardbreak":
                yield Span("\n", block=style.block)
            case "link" | "image":
                yield from _link(node, style)
            case _:
                yield from _inline(
                    node, replace(style, **{_STYLES[node.type]: True}) if node.type in _STYLES else style
                )


def _link(node: SyntaxTreeNode, style: Span) -> Iterator[Span]:
    """Any other scheme stays text, since one such as tg:// can mention a person."""
    target, label = str(node.attrs.get("href") or node.attrs.get("src") or ""), list(_inline(node, style))
    if target.startswith(("https://", "http://")) and len(target) <= 1000:
        yield from (replace(span, link=target) for span in label or [replace(style, text=target)])
        return
    yield from label
    if target.removeprefix("mailto:") not in ("", plain(label)):
        yield replace(style, text=f" ({target})")


def _table(table: SyntaxTreeNode) -> str:
    """No platform has tables, so it is lined up as code."""
    rows = [[_cell(cell) for cell in row.children] for section in table.children for row in section.children]
    # Cells beyond the header's are dropped by the parser, as after a bar inside code.
    if any(len(re.split(r"(?<!\\)\|", line.strip(" >|"))) > len(rows[0]) for line in table.meta["lines"]):
        return "\n".join(table.meta["lines"])
    widths = [min(max(map(len, column)), _MAX_COLUMN_WIDTH) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _cell(cell: SyntaxTreeNode) -> str:
    spans = _inline(cell, Span(""))
    return "".join(f"{s.text} ({s.link})" if s.link not in (None, s.text) else s.text for s in spans)
