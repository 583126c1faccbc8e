"""What is known about a tool call before it runs. Approvals and every policy read this one value."""

import re
from collections.abc import Sequence
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

Kind = Literal["read", "write", "edit", "plan", "verify", "other"]
Risk = Literal["low", "medium", "high", "critical"]
ToolStatus = Literal["ok", "error", "denied", "cancelled", "yielded_to_background", "unknown"]
MAX_PATHS = 64
_MAX_NOTE_PATH_CHARACTERS = 512
"""The pattern below can take the square of the length."""
_NOTE_OR_SCRATCH = re.compile(
    r"(?!(.*/)?(tests?|fixtures?|testdata|templates?|prompts?)/)(.*\.(md|rst|adoc|log)|(.*/)?docs?/.*\.txt"
    r"|(.*/)?((readme|license|changelog|notes?|todo|summary|report|patch)(\.txt)?|\.gitignore"
    r"|(repro(duce|duction)?|scratch)([_-][^/]*)?\.\w+))|/?tmp/[^/]+",
    re.IGNORECASE,
)


class CallProfile(Struct, frozen=True, omit_defaults=True):
    kind: Kind
    risk: Risk
    paths: tuple[str, ...] = ()
    """The files that it changes or, if it only reads, those that it reads."""
    read_only: bool = False
    """Known to change nothing, so it may run beside other such calls."""
    changes_files: bool = False
    conclusive: bool = False
    """For a test run: its exit code is the tests' own, and nothing changed a file after them."""
    does_more: bool = False
    """For a test run: other programs or tasks run too, whose effect is unknown."""
    script_follows: bool = False
    """For a test run: a script runs after the tests."""

    @property
    def could_affect_tests(self) -> bool:
        return self.changes_files and could_affect_tests(self.paths)

    @property
    def may_hide_paths(self) -> bool:
        """It names none, or all that it can hold, or some by a pattern or a variable."""
        return len(self.paths) in (0, MAX_PATHS) or any("*" in path or "$" in path for path in self.paths)

    def as_seen(self, changed: tuple[str, ...]) -> "CallProfile":
        """With what a comparison of the workspace found, in place of what the call's text suggested."""
        paths = (*filter(is_outside, self.paths), *changed)[:MAX_PATHS]
        unexplained = [path for path in changed if path not in self.paths]
        return replace(
            self,
            kind="write" if changed and self.kind == "other" else self.kind,
            paths=paths,
            changes_files=bool(paths),
            conclusive=self.conclusive
            and not (self.script_follows and unexplained and could_affect_tests(unexplained)),
        )


class FinishedCall(Struct, frozen=True):
    """A finished call: its profile, and what came of it."""

    name: str
    fact: CallProfile
    status: ToolStatus
    exit_code: int | None
    output: str
    step: int
    """The step of its turn that asked for it, counted from 1."""
    script: str = ""
    """What a shell was given to run. Empty for any other tool."""
    was_watched: bool = False
    """The workspace was compared before and after it, so its profile has all that it changed there."""


def could_affect_tests(changed: Sequence[str]) -> bool:
    """Notes and scratch files cannot. No paths, or the most that a profile holds, stand for unknown ones."""
    return len(changed) in (0, MAX_PATHS) or not all(map(_is_note_or_scratch, changed))


def _is_note_or_scratch(path: str) -> bool:
    return len(path) <= _MAX_NOTE_PATH_CHARACTERS and bool(_NOTE_OR_SCRATCH.fullmatch(path))


def is_outside(path: str) -> bool:
    """For a profile's path, which is relative if it lies in the workspace."""
    return path.startswith(("/", "~"))


def at_least(risk: Risk, level: Risk) -> bool:
    return get_args(Risk).index(risk) >= get_args(Risk).index(level)
