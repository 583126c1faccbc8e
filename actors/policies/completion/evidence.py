"""What a turn's tool calls prove. No output is kept."""

from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from actors.call_profile import MAX_PATHS, CallProfile, FinishedCall
from actors.policies.completion.commands import Commands
from actors.policies.completion.counts import Counts, counts_in
from actors.policies.completion.file_names import is_among
from actors.policies.completion.growing_set import GrowingSet


class Denials(Struct, frozen=True):
    paths: GrowingSet[str] = GrowingSet()
    tests: bool = False
    unknown_effect: bool = False
    latest_action: bool = False
    """No call that does more than read has succeeded since a denial."""

    def after(self, fact: CallProfile) -> Self:
        if fact.read_only:
            return self
        return replace(
            self,
            paths=self.paths.union(fact.paths),
            tests=self.tests or fact.kind == "verify",
            unknown_effect=self.unknown_effect or not (fact.paths or fact.kind == "verify"),
            latest_action=True,
        )

    def could_have_written(self, name: str) -> bool:
        return self.unknown_effect or is_among(name, self.paths)


class Evidence(Struct, frozen=True):
    changed: GrowingSet[str] = GrowingSet()
    patched: bool = False
    """A patch, or the like, changed files that are not on record."""
    changed_anything: bool = False
    seen: GrowingSet[str] = GrowingSet()
    looked: bool = False
    """Some call ran that could have shown any file."""
    commanded: bool = False
    """Something other than a test run or a file tool ran, whatever came of it."""
    acted: bool = False
    """A command or a tool succeeded whose effect is unknown."""
    used_own_tool: bool = False
    """That was a Python tool, an MCP tool or a delegate, which may do anything."""
    commands: Commands = Commands()
    tested: bool = False
    """Tests ran, even if their exit code was lost."""
    verdict: Literal["passed", "failed", "stale"] | None = None
    """Of the latest test run whose exit code is known."""
    ever_passed: bool = False
    ever_failed: bool = False
    current: Counts = Counts()
    """Of the runs that the verdict rests on."""
    history: Counts = Counts()
    denied: Denials = Denials()

    def after(self, finished: FinishedCall) -> Self:
        if finished.status == "denied":
            return replace(self, denied=self.denied.after(finished.fact))
        evidence = self._after_any(finished)
        if finished.fact.changes_files:
            evidence = evidence._after_change(finished)
        return evidence._after_tests(finished) if finished.fact.kind == "verify" else evidence

    def has_changed(self, name: str) -> bool:
        return self.patched or is_among(name, self.changed)

    def has_seen(self, name: str) -> bool:
        return self.looked or is_among(name, self.seen)

    def _after_any(self, finished: FinishedCall) -> Self:
        fact, succeeded = finished.fact, _succeeded(finished)
        is_command = finished.exit_code is not None or finished.status == "yielded_to_background"
        if not (succeeded or is_command):
            return self
        is_opaque = (
            fact.kind == "other"
            or finished.effect_was_seen
            or (is_command and fact.kind in ("write", "edit"))
        )
        acted = is_opaque and (succeeded or finished.status == "yielded_to_background")
        commands = self.commands
        if finished.script or is_opaque or fact.kind == "verify":
            commands = commands.after(
                finished.script, not finished.exit_code, only_checks=fact.kind == "verify"
            )
        may_show = is_opaque and commands.did_more_than_install
        return replace(
            self,
            commands=commands,
            seen=self.seen.union(fact.paths) if succeeded else self.seen,
            looked=self.looked or may_show or (fact.kind == "read" and (is_command or not fact.paths)),
            commanded=self.commanded or (fact.kind != "verify" and (is_command or not fact.paths)),
            acted=self.acted or acted,
            used_own_tool=self.used_own_tool or (acted and not is_command),
            denied=self.denied if fact.read_only else replace(self.denied, latest_action=False),
        )

    def _after_change(self, finished: FinishedCall) -> Self:
        if finished.status == "error" and finished.exit_code is None and not finished.effect_was_seen:
            return self  # A file tool that fails changes nothing. A command may have got halfway.
        evidence = replace(self, verdict="stale", current=Counts()) if self.verdict == "passed" else self
        only_tests_failed = finished.fact.conclusive and finished.exit_code is not None
        if not (finished.effect_was_seen or _succeeded(finished) or only_tests_failed):
            return evidence
        paths = finished.fact.paths
        return replace(
            evidence,
            changed=self.changed.union(paths),
            patched=self.patched or (finished.fact.kind == "edit" and len(paths) in (0, MAX_PATHS)),
            changed_anything=True,
        )

    def _after_tests(self, finished: FinishedCall) -> Self:
        counts, has_failed = (
            counts_in(finished.output),
            finished.status == "error" or bool(finished.exit_code),
        )
        if has_failed and finished.exit_code is None and not counts.failed:
            return self  # It timed out or never started.
        evidence = replace(self, tested=True, history=self.history | counts)
        if not finished.fact.conclusive or (finished.exit_code is None and not has_failed):
            return evidence
        if has_failed:
            return replace(evidence, verdict="failed", ever_failed=True, current=counts)
        current = self.current.beside(counts) if self.verdict == "passed" else counts
        return replace(evidence, verdict="passed", ever_passed=True, current=current)


def _succeeded(finished: FinishedCall) -> bool:
    return finished.status == "ok" and not finished.exit_code
