"""What tool calls prove. No output is kept, and a call costs the same however many came before it."""

import posixpath
from collections.abc import Iterable
from typing import Literal

from actors.call_profile import FinishedCall, is_outside
from actors.effects import reach_of, words_of
from actors.policies.completion.claims import Scope
from actors.policies.completion.wording import FILE_NAME, stem
from actors.tools.analysis import programs
from actors.tools.analysis.output_signs import counts_failures, looks_fine
from actors.tools.analysis.runner_reports import read_report
from actors.tools.analysis.scripts import commands_of, gist_of, is_a_check, only_tidies, shows_latest_tests
from actors.tools.analysis.shell_syntax import Command

SOURCE = (".py", ".js", ".jsx", ".ts", ".tsx", ".go", ".rs", ".java", ".rb", ".c", ".cpp", ".h", ".sh")
_EVERY_SCOPE: set[Scope] = {"all", "group", "some"}


class Files(set[str]):
    """People leave out a file's folder or its extension, or put the workspace's own path before it."""

    def note(self, paths: Iterable[str]) -> None:
        for path in paths:
            parts = path.lower().split("/")[-8:]
            self.update("/".join(parts[start:]) for start in range(len(parts)))
            self.add(posixpath.splitext(parts[-1])[0])

    def has(self, name: str) -> bool:
        name = posixpath.normpath(name.lower())
        return (posixpath.basename(name) if is_outside(name) else name) in self


class Evidence:
    def __init__(self) -> None:
        self.changed = Files()
        self.changed_unnamed = False
        """A patch, or a tool that works elsewhere, changed files that are not on record."""
        self.ran, self.succeeded = set[str](), set[str]()
        """The stems of commands' first words, and of tools' names."""
        self.tools: dict[str, bool] = {}
        """Those that were tried, and whether they ever succeeded."""
        self.ran_program = self.ran_anything = self.ran_unwatched = False
        """More than reads; a script or a delegate; one of those whose changes nobody looked for."""
        self.was_told = self.saw_source = self.ends_in_denial = False
        """A call could have told of others' work, as `git log` does."""
        self.tested = self.is_stale = self.left_unread = False
        self.passes, self._stashed = set[Scope](), set[Scope]()
        """Which tests may be said to pass, since the last change that could matter."""
        self.verdict: Literal["passed", "failed"] | None = None
        """Of the latest test run whose exit code is known."""
        self.figures, self._sum = set[int](), 0

    def has_changed(self, name: str) -> bool:
        return self.changed_unnamed or self.changed.has(name)

    def take(self, call: FinishedCall) -> None:
        fact, succeeded = call.fact, call.status == "ok" and not call.exit_code
        self.tools[call.name] = succeeded or self.tools.get(call.name, False)
        has_run = succeeded or call.exit_code is not None or call.status == "yielded_to_background"
        commands = commands_of(call.script) if call.script and call.status != "denied" else []
        stash = {programs.stash_action(command.words) for command in commands or ()}
        self._stashed = set(self.passes) if stash & {"push", "save"} else self._stashed
        matters = fact.could_affect_tests and not only_tidies(commands or (), self.changed.has)
        # A file tool that fails changes nothing. A script may have got halfway.
        if matters and (succeeded or call.was_watched or commands != []):
            self.is_stale, self.passes, self._sum = True, set(), 0
        if fact.changes_files and (succeeded or call.was_watched or (has_run and len(commands or ()) > 1)):
            self.changed.note(fact.paths)
            self.changed_unnamed |= fact.may_hide_paths
        if has_run and call.script:
            self._take_commands(call, commands or [], succeeded)
        elif succeeded and (call.was_watched or not fact.paths) and fact.kind not in ("plan", "verify"):
            self._take_tool(call)
        if fact.kind == "verify" and (has_run or call.status == "error"):
            self._take_tests(call, succeeded, shows_latest_tests(commands or ()))
        if stash & {"pop", "apply"}:
            self.passes, self._stashed = self.passes | self._stashed, set()
        self.saw_source |= succeeded and any(path.endswith(SOURCE) for path in fact.paths)
        if not fact.read_only and (succeeded or call.status == "denied"):
            self.ends_in_denial = not succeeded

    def _take_commands(self, call: FinishedCall, commands: list[Command], succeeded: bool) -> None:
        self.ran_anything |= not commands  # They were too much to read.
        for command in commands:
            words, name = command.words, programs.program(command.words)
            self.ran |= (gist := set(map(stem, gist_of(words))))
            if not call.exit_code or command is not commands[-1]:
                self.succeeded |= gist
            self.was_told |= name == "git" and programs.only_reads(words)
            self.ran_program |= not (name in programs.INERT or programs.only_reads(words))
            is_own = succeeded and call.fact.kind != "verify" and programs.runs_own_code(words)
            self.ran_anything |= is_own and programs.may_run_any_command(words)
            self.ran_unwatched |= is_own and not call.was_watched
        if checks := [one for one in commands if call.fact.kind != "verify" and is_a_check(one, call.output)]:
            self._take_own_check(call, succeeded if checks[-1].decides_status else looks_fine(call.output))

    def _take_tool(self, call: FinishedCall) -> None:
        """A tool backs only what its name suggests."""
        reach = "looks" if call.fact.read_only else reach_of(call.name)
        self.was_told |= reach != "sends"
        self.ran_program |= reach in ("anything", "files", "own")
        if reach == "tests":
            self._take_own_check(call, True)
        elif reach == "anything":
            self.ran_anything = True
            self.ran_unwatched |= not call.was_watched
        elif reach in ("files", "own"):  # It may work outside the workspace.
            self.succeeded.update(map(stem, words_of(call.name)))
            self.changed_unnamed |= reach == "files" and not call.fact.paths
            self.changed.note(FILE_NAME.findall(call.output[:1000]))

    def _take_own_check(self, call: FinishedCall, succeeded: bool) -> None:
        self.tested, report = True, read_report(call.output)
        self.figures |= report.figures
        is_overruled = self.verdict == "failed" and not self.is_stale and not report.is_clean
        if (passed := succeeded and not counts_failures(call.output)) or report.passed:
            self.passes |= _EVERY_SCOPE if passed and not is_overruled else {"some"}

    def _take_tests(self, call: FinishedCall, succeeded: bool, report_is_trusted: bool) -> None:
        """Only an exit code gives a verdict. Without one, a runner's own report still backs a claim."""
        report = read_report(call.output)
        if call.status == "error" and call.exit_code is None and not report.figures:
            return  # It timed out, or never started.
        self.tested, self._sum = True, self._sum + report.passed  # An answer may add up two suites.
        self.figures.update(report.figures, [self._sum] if report.passed else [])
        if has_verdict := call.fact.conclusive and (call.exit_code is not None or call.status == "error"):
            self.verdict, self.is_stale = "passed" if succeeded else "failed", False
        if succeeded if has_verdict else report_is_trusted and report.is_clean:
            self.passes |= _EVERY_SCOPE
        elif has_verdict or (report_is_trusted and report.figures):
            self.passes = self.passes - {"all"} | ({"some"} if report.passed else set())
