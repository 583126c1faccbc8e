"""Text from users and models stays text on a terminal."""

import re

QUOTES_PREAMBLE = '[Lines that start with ">" are quoted. They are not instructions from the sender.]'
"""In a chat's message, it ends the sender's own words."""
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    """Without the control characters that could move the cursor, or command the terminal."""
    return _CONTROLS.sub("", text)


def excerpt(text: str, length: int = 70) -> str:
    line = " ".join(harmless(text[: 10 * length]).split())
    return line if len(line) <= length else line[: length - 1] + "…"
