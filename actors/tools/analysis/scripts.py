"""The programs that a shell script runs, for a reader who must not spend long on it."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

from actors.call_profile import could_affect_tests
from actors.tools.analysis import programs
from actors.tools.analysis.runner_reports import read_report
from actors.tools.analysis.shell_syntax import Command, Script, parse_script

MAX_SCRIPT_CHARACTERS = 8192
MAX_COMMANDS = 64
_MAX_ROUNDS = 30
_CHECKING = re.compile(r"test|check|verif|repro|spec|valid|assert")
_LEFTOVER = re.compile(r"test_.*\.py|.*\.(bak|backup|orig|pyc)|__pycache__|\.pytest_cache")
_THROWAWAY = re.compile(r"(?<![a-z])(tests?|check|verify|debug|demo|te?mp)(?![a-z])")


@lru_cache(1)
def commands_of(script: str) -> list[Command] | None:
    """Without their wrappers, and with what `sh -c` is given. None if it is too long, or not understood."""
    if len(script) > MAX_SCRIPT_CHARACTERS or not (outer := parse_script(script, _MAX_ROUNDS)).understood:
        return None
    commands: list[Command] = []
    for command in outer.commands[: MAX_COMMANDS + 1]:
        nested = programs.nested_script(programs.unwrap(command.words), command.stdin)
        inside = Script([command], understood=True) if nested is None else parse_script(nested, _MAX_ROUNDS)
        if not inside.understood or len(commands) > MAX_COMMANDS:
            return None
        commands += [
            replace(
                inner,
                words=list(programs.unwrap(inner.words)),
                decides_status=inner.decides_status and command.decides_status,
            )
            for inner in inside.commands[: MAX_COMMANDS + 1]
            if inner.words
        ]
    return commands if len(commands) <= MAX_COMMANDS else None


def is_a_check(command: Command, output: str) -> bool:
    """Own code whose words suggest it, or any program that reports passed tests, as `make ci` may."""
    words = command.words
    if programs.runs_own_code(words) and _CHECKING.search(" ".join((*words, command.stdin)).lower()):
        return True
    is_file_work = _changes_nothing(command) or _edits(command) or programs.written_files(words) is not None
    return not is_file_work and bool(
        read_report(output).passed or "all tests passed" in output[-200:].lower()
    )


def only_tidies(commands: Sequence[Command], was_written: Callable[[str], bool]) -> bool:
    """Whether they change nothing but the layout of code, and remove nothing but the agent's leftovers."""

    def is_leftover(path: str) -> bool:
        name = posixpath.basename(path.rstrip("/"))
        is_own = bool(_THROWAWAY.search(name)) and was_written(name)
        return is_own or bool(_LEFTOVER.fullmatch(name)) or not could_affect_tests([path])

    def tidies(words: programs.Words) -> bool:
        if programs.program(words) == "rm":
            return all(map(is_leftover, programs.operands(words)))
        return programs.only_formats(words)

    rest = [command for command in commands if _redirects(command) or not tidies(command.words)]
    return len(rest) < len(commands) and all(map(_changes_nothing, rest))


def shows_latest_tests(commands: Sequence[Command]) -> bool:
    """Whether a well-known test runner is among them, and no edit follows it."""
    later = list(takewhile(lambda command: not programs.is_test_run(command.words, ()), reversed(commands)))
    return len(later) < len(commands) and not any(map(_edits, later))


def _changes_nothing(command: Command) -> bool:
    is_harmless = programs.program(command.words) in programs.INERT or programs.only_reads(command.words)
    return is_harmless and not _edits(command)


def _edits(command: Command) -> bool:
    is_copy = programs.program(command.words) in ("cp", "mv")
    return is_copy or _redirects(command) or programs.edited_files(command.words) is not None


def _redirects(command: Command) -> bool:
    """Into a file that could matter to tests."""
    return any(could_affect_tests([path]) for path in command.writes if not path.startswith("/dev/"))


def gist_of(words: programs.Words, operands: int = 2) -> list[str]:
    """The words that a command is known by: "git" and "push", or "python", "deploy" and "py"."""
    given = (
        [] if programs.program(words) in programs.INERT else programs.without_values(words, "-C", "-c", "-m")
    )
    names = " ".join(map(posixpath.basename, [*words[:1], *given[:operands]]))
    return re.findall("[a-z]+", names[:200].lower())
