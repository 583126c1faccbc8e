import pytest

from gateway.cli.markdown_stream import MarkdownStream

TEXT = "# Title\n\nSome words.\n\n```py\na = 1\n\nb = 2\n```\n\n1. one\n\n2. two\n\nThe end.\n"


@pytest.mark.parametrize("size", [1, 3, 7])
def test_a_block_settles_whole_and_nothing_is_lost(size):
    stream = MarkdownStream()
    blocks = [
        block for start in range(0, len(TEXT), size) if (block := stream.add(TEXT[start : start + size]))
    ]
    assert [block.strip() for block in blocks] == [
        "# Title",
        "Some words.",
        "```py\na = 1\n\nb = 2\n```",
        "1. one\n\n2. two",
    ]
    assert stream.tail == "The end.\n"
