import random

import pytest

from gateway.channels.markup.reading import read_markdown
from gateway.channels.markup.spans import Span, plain, utf16_length
from gateway.channels.markup.splitting import split

PIECES = [
    "word",
    " ",
    " ",
    "\n",
    "\n\n",
    "**bold** ",
    "`co de`",
    "🇩🇪",
    "👩🏽‍🚀",
    "é",
    "\n```\n  a\n\n b\n```\n",
    "\n- x",
    "\n> q",
]


def within(limit):
    return lambda spans: utf16_length(plain(spans)) <= limit


def items(spans):
    return [(c, span.bold, span.code, span.block) for span in spans for c in span.text if not c.isspace()]


@pytest.mark.parametrize("seed", range(30))
def test_every_character_keeps_its_place_and_its_style(seed):
    draw = random.Random(seed)
    spans, fits = read_markdown("".join(draw.choices(PIECES, k=300))), within(draw.randrange(10, 200))
    parts = list(split(spans, fits))
    assert all(map(fits, parts))
    assert [item for part in parts for item in items(part)] == items(spans)
    for emoji in ("🇩🇪", "👩🏽‍🚀", "é"):
        assert sum(plain(part).count(emoji) for part in parts) == plain(spans).count(emoji)


def test_a_paragraph_break_is_preferred_to_a_later_line_break():
    parts = split([Span("one two three\n\nfour\nfive six")], within(22))
    assert list(map(plain, parts)) == ["one two three", "four\nfive six"]


def test_lists_and_tables_become_text_that_any_platform_can_show():
    text = "3. a\n   - b\n4. c\n\n| x | long |\n|---|---|\n| [1](https://a.example) | 2 |"
    table = "x                      long\n---------------------  ----\n1 (https://a.example)  2"
    assert plain(read_markdown(text)) == f"3. a\n   • b\n4. c\n\n{table}"


@pytest.mark.parametrize(
    "text",
    [
        "Log:\n\n[ERROR]: timeout",
        "| op | meaning |\n|---|---|\n| `ls | wc` | count files |",
        r"Edit __init__.py in C:\Users\me\.ssh",
        "*" * 1500 + "a" + "*" * 1500,
    ],
    ids=range(4),
)
def test_what_only_looks_like_markdown_keeps_every_character(text):
    assert plain(read_markdown(text)) == text


def test_a_table_of_far_more_cells_than_characters_stays_as_it_was_written():
    text = "|a" * 100 + "|\n" + "|-" * 100 + "|\n" + "b\n" * 100
    assert read_markdown(text) == [Span(text)]
