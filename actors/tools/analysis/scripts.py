"""The programs that a shell script runs, for a reader who must not spend long on it."""

import posixpath
import re
from dataclasses import replace
from functools import lru_cache

from actors.tools.analysis import programs
from actors.tools.analysis.shell_syntax import Command, parse_script

MAX_SCRIPT_CHARACTERS = 8192
MAX_COMMANDS = 64


@lru_cache(1)
def commands_of(script: str) -> list[Command] | None:
    """Without their wrappers, and with what `sh -c` is given. None if it is too long, or not understood."""
    if len(script) > MAX_SCRIPT_CHARACTERS or not (outer := parse_script(script)).understood:
        return None
    commands: list[Command] = []
    for command in outer.commands[: MAX_COMMANDS + 1]:
        nested = programs.nested_script(programs.unwrap(command.words), command.stdin)
        commands += [
            replace(
                inner,
                words=list(programs.unwrap(inner.words)),
                decides_status=inner.decides_status and command.decides_status,
            )
            for inner in ([command] if nested is None else parse_script(nested).commands)[: MAX_COMMANDS + 1]
            if inner.words
        ]
    return commands if len(commands) <= MAX_COMMANDS else None


def gist_of(words: programs.Words, operands: int = 2) -> list[str]:
    """The words that a command is known by: "git" and "push", or "python", "deploy" and "py"."""
    given = (
        [] if programs.program(words) in programs.INERT else programs.without_values(words, "-C", "-c", "-m")
    )
    names = " ".join(map(posixpath.basename, [*words[:1], *given[:operands]]))
    return re.findall("[a-z]+", names[:200].lower())
