"""Tells a chat command from a message."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ChatCommand:
    summary: str
    run: Callable[[Any], Awaitable[str]]
    """Takes a `commands.CommandRequest`, and gives the reply in Markdown."""


LEAF_COMMANDS: dict[str, ChatCommand] = {}
"""Filled by `wiring.py`, since adapters and the terminal must know their names too."""
NAMES = frozenset("stop steer queue approve deny undo new compact status why last usage help start".split())

# A path such as /etc/hosts is no command.
_COMMAND = re.compile(r"/([A-Za-z]{1,32})(?:\s+(.*))?", re.DOTALL)


def parse_command(text: str) -> tuple[str, str] | None:
    """Its name and its argument. An unknown name by itself is taken for a mistyped command.

    With more words, as in "/tmp is full", it is a message.
    """
    if not (match := _COMMAND.fullmatch(text.strip())):
        return None
    name, argument = match[1].lower(), match[2] or ""
    return (name, argument) if name in NAMES or name in LEAF_COMMANDS or not argument else None
