"""Splits a growing Markdown text into blocks that are settled, and a tail that may still change."""

from markdown_it import MarkdownIt

_parser = MarkdownIt("commonmark").enable("table").disable("inline")


class MarkdownStream:
    def __init__(self) -> None:
        self.tail = ""
        self._received: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._received)

    def add(self, text: str) -> str:
        """Returns the blocks that this addition has settled: all that another block follows."""
        self._received.append(text)
        self.tail += text
        if "\n" not in text:
            return ""
        # The last line is left out, since half a line can look like another kind of block.
        *lines, last = self.tail.split("\n")
        starts = [token.map[0] for token in _parser.parse("\n".join(lines)) if token.level == 0 and token.map]
        if len(starts) < 2:
            return ""
        self.tail = "\n".join([*lines[starts[-1] :], last])
        return "\n".join(lines[: starts[-1]])
