"""Works out the profile of a call to a file tool or a shell.

Risk decides when a person is asked. It is read from the call's text, so it is no security boundary:
a script can do what its name does not show. The sandbox is the boundary.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from actors.call_profile import MAX_PATHS, CallProfile, Kind, Risk, could_affect_tests, is_outside
from actors.tools.analysis import programs
from actors.tools.analysis.shell_syntax import Command, parse_script

_MAX_NESTING = 4
_MAX_PATH_CHARACTERS = 4096
_DEVICES = re.compile(r"/dev/(null|zero|u?random|tty|std(in|out|err)|fd/\d+)")
_SCRIPTED_WRITE = re.compile(
    r"write_text\(|write_bytes\(|writelines\(|(?<!stdout)(?<!stderr)\.write\(|writeFile"
)
_SCRIPTED_PATH = re.compile(r"""(?:Path|open|writeFile(?:Sync)?)\(\s*['"]([^'"\n]{1,300})['"]""")


def file_profile(kind: Kind, paths: Sequence[str], workspace: str) -> CallProfile:
    located = tuple(_locate(path, ".", workspace) for path in paths[:MAX_PATHS])
    reads = kind == "read"
    risk: Risk = "critical" if any(map(_leaves_workspace, located)) else "low" if reads else "medium"
    return CallProfile(kind, risk, located, read_only=reads, changes_files=not reads)


def shell_profile(script: str, workspace: str, verifiers: Sequence[str] = ()) -> CallProfile:
    """`verifiers` are commands that count as test runs, besides the well-known ones."""
    listed = [
        programs.unwrap(c.words) for verifier in verifiers for c in parse_script(verifier).commands[-1:]
    ]
    reading = _Reading(workspace, [words for words in listed if words], _MAX_NESTING * len(script))
    for command in reading.flatten(script, _MAX_NESTING):
        reading.take(command)
    return reading.profile()


class _Reading:
    def __init__(self, workspace: str, verifiers: Sequence[programs.Words], max_characters: int) -> None:
        self._workspace = workspace
        self._verifiers = verifiers
        self._spare_characters = max_characters
        """Of scripts to parse. In `eval $(eval $(...))` each is found again at every level."""
        self._folder = "."
        self._kinds: set[Kind] = set()
        self._read: list[str] = []
        self._changed: list[str] = []
        self._piped_text = ""
        self._does_more = self._script_follows = False
        self._critical = self._conclusive = self._downloading = self._may_have_exited = False

    def profile(self) -> CallProfile:
        kind: Kind = next(
            (k for k in ("verify", "write", "edit", "other", "read") if k in self._kinds), "other"
        )
        changes = not self._kinds.isdisjoint(("write", "edit"))
        paths = tuple(dict.fromkeys(self._read if kind == "read" else self._changed))[:MAX_PATHS]
        read_only = self._kinds <= {"read"} and not self._critical
        risk: Risk = "critical" if self._critical else "high"
        profile = CallProfile(kind, risk, paths, read_only, changes, self._conclusive)
        if kind != "verify":
            return profile
        return structs.replace(profile, does_more=self._does_more, script_follows=self._script_follows)

    def flatten(self, script: str, nesting: int) -> Iterator[Command]:
        self._spare_characters -= len(script)
        if not nesting or self._spare_characters < 0:
            self._critical = True
            return
        commands, understood = parse_script(script)
        self._critical |= not understood
        for command in commands:
            command.words = list(programs.unwrap(command.words))
            if (source := programs.nested_script(command.words, command.stdin)) is not None:
                for inner in self.flatten(source, nesting - 1):
                    yield replace(inner, decides_status=inner.decides_status and command.decides_status)
                yield replace(command, words=[])
            else:
                yield command
            if nested := programs.nested_command(command.words):
                yield Command(list(programs.unwrap(nested)), False, False, None)

    def take(self, command: Command) -> None:
        words, name = command.words, programs.program(command.words)
        upstream = self._piped_text[-65536:] if command.piped_into else ""
        self._piped_text = "\n".join((upstream, command.stdin, " ".join(words)))
        self._judge_risk(command)
        if programs.is_test_run(words, self._verifiers) and not programs.runs_no_test(words):
            self._kinds.add("verify")
            self._conclusive = command.decides_status and not (
                self._may_have_exited or programs.ignores_failures(words)
            )
            self._does_more |= len(programs.tasks_of(words)) > 1
            self._script_follows = False
            return  # Its redirect only saves its report.
        if (files := programs.edited_files(words)) is not None:
            self._change("edit", files or programs.patched_files(self._piped_text))
        elif (files := programs.written_files(words)) is not None:
            self._change("write", files)
        elif programs.is_interpreter(name) and _SCRIPTED_WRITE.search(self._piped_text):
            self._change("write", _SCRIPTED_PATH.findall(self._piped_text))
        elif programs.only_reads(words):
            self._kinds.add("read")
            self._read += map(self._locate, programs.path_arguments(words))
        elif words and name not in programs.INERT:
            self._kinds.add("other")
            self._does_more = True
            self._script_follows |= programs.is_interpreter(name) or "/" in words[0]
        if targets := [target for target in command.writes if not _DEVICES.fullmatch(target)]:
            self._change("write", targets)
        if programs.is_interpreter(name) or programs.edited_files(words) is not None:
            self._piped_text = ""  # It was used up, and a long pipeline must not search it again and again.
        self._may_have_exited |= name == "exit" and words[1:] in ([], ["0"])
        if name == "cd":
            self._folder = self._locate(next(iter(programs.operands(words)), "."))

    def _judge_risk(self, command: Command) -> None:
        words, name = command.words, programs.program(command.words)
        self._downloading = name in programs.DOWNLOADERS or (self._downloading and command.piped_into)
        host = programs.program(command.inside.words) if command.inside else ""
        runs_a_download = self._downloading and (
            programs.runs_its_input(words) or programs.is_interpreter(host) or host in ("source", ".")
        )
        touched = map(self._locate, [*programs.path_arguments(words), *command.reads, *command.writes])
        name_is_computed = bool(words) and bool(re.search(r"\$\(|`", words[0]) or re.search(r"[$*?{]", name))
        self._critical |= (
            runs_a_download
            or name_is_computed
            or programs.is_destructive(words)
            or any(map(_leaves_workspace, touched))
        )

    def _change(self, kind: Kind, files: Sequence[str]) -> None:
        self._kinds.add(kind)
        self._changed += (located := [self._locate(file) for file in files])
        self._critical |= any(map(_leaves_workspace, located))
        self._conclusive &= not could_affect_tests(located)

    def _locate(self, path: str) -> str:
        return _locate(path, self._folder, self._workspace)


def _locate(path: str, folder: str, workspace: str) -> str:
    """Relative to the workspace if it lies in there."""
    if re.match(r"~|\$\{?HOME\b", path):
        return "~" + re.sub(r"^(~|\$\{?HOME\}?)", "", path[:_MAX_PATH_CHARACTERS])
    whole = posixpath.normpath(posixpath.join(workspace, folder, path))
    if f"{whole}/".startswith(root := workspace.rstrip("/") + "/"):
        whole = whole[len(root) :].lstrip("/") or "."
    return whole[:_MAX_PATH_CHARACTERS]


def _leaves_workspace(located: str) -> bool:
    return is_outside(located) and not _DEVICES.fullmatch(located)
