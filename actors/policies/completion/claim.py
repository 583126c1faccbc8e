"""The kinds of claim, and the evidence that each needs."""

from typing import Literal

from msgspec import Struct

from actors.policies.completion.commands import Work
from actors.policies.completion.evidence import Evidence
from actors.policies.completion.growing_set import GrowingSet

_MANIFESTS = (
    "requirements.txt",
    "pyproject.toml",
    "package.json",
    "Cargo.toml",
    "go.mod",
    "Gemfile",
    "Dockerfile",
)


class Changed(Struct, frozen=True):
    files: tuple[str, ...] = ()

    def is_backed_by(self, evidence: Evidence) -> bool:
        if self.files:
            return all(map(evidence.has_changed, self.files))
        return evidence.changed_anything or evidence.used_own_tool


class Reworked(Struct, frozen=True):
    """A change that names no file, and that a command could have made too."""

    words: str
    is_software: bool

    def is_backed_by(self, evidence: Evidence) -> bool:
        return evidence.changed_anything or (evidence.acted and evidence.commands.may_explain(self.words))


class Read(Struct, frozen=True):
    files: tuple[str, ...]

    def is_backed_by(self, evidence: Evidence) -> bool:
        return all(map(evidence.has_seen, self.files))


class Described(Struct, frozen=True):
    """What a file holds now is known from having changed it, or from having read another's change."""

    files: tuple[str, ...]

    def is_backed_by(self, evidence: Evidence) -> bool:
        return all(evidence.has_changed(name) or evidence.has_seen(name) for name in self.files)


class Ran(Struct, frozen=True):
    command: str

    def is_backed_by(self, evidence: Evidence) -> bool:
        return evidence.commands.include(self.command)


class Performed(Struct, frozen=True):
    """Work that takes a well-known kind of command."""

    work: Work
    succeeded: bool = True

    def is_backed_by(self, evidence: Evidence) -> bool:
        return self.work in (evidence.commands.done if self.succeeded else evidence.commands.tried)


class Installed(Struct, frozen=True):
    packages: tuple[str, ...]

    def is_backed_by(self, evidence: Evidence) -> bool:
        is_declared = any(map(evidence.has_changed, _MANIFESTS))
        return is_declared or all(map(evidence.commands.may_have_installed, self.packages))


class Did(Struct, frozen=True):
    """An action that leaves no mark in a call's fact, so that any call of the right sort must do."""

    what: Literal["commanded", "ran", "tried_out", "achieved", "something"]
    words: str = ""

    def is_backed_by(self, evidence: Evidence) -> bool:
        explains = evidence.commands.may_explain(self.words)
        match self.what:
            case "commanded":
                return evidence.commanded and explains
            case "ran":
                return (evidence.commanded and explains) or evidence.tested
            case "tried_out":
                return (evidence.commanded and explains) or (evidence.tested and evidence.verdict != "stale")
            case "achieved":
                return evidence.acted and explains
            case "something":
                return (
                    evidence.looked
                    or evidence.commanded
                    or evidence.tested
                    or bool(evidence.seen)
                    or evidence.changed_anything
                )


class Tested(Struct, frozen=True):
    outcome: Literal[
        "ran", "ran_last", "all_passed", "once_passed", "some_passed", "at_least_passed", "failed", "failing"
    ]
    count: int | None = None
    total: int | None = None

    def is_backed_by(self, evidence: Evidence) -> bool:
        history = evidence.history
        if not _allows(history.total, self.total):
            return False
        match self.outcome:
            case "ran":
                return evidence.tested
            case "ran_last":
                return evidence.tested and evidence.verdict != "stale"
            case "all_passed":
                return evidence.verdict == "passed" and _allows(evidence.current.passed, self.count)
            case "once_passed":
                return evidence.ever_passed and _allows(history.passed, self.count)
            case "some_passed":
                is_current = evidence.verdict in ("passed", "failed")
                return is_current and _allows(evidence.current.passed, self.count)
            case "at_least_passed":
                return evidence.verdict == "passed" and evidence.current.most_passed >= (self.count or 0)
            case "failed":
                was_lost = evidence.tested and evidence.verdict is None
                failed = evidence.ever_failed or bool(history.failed) or was_lost
                return failed and _allows(history.failed, self.count)
            case "failing":
                # With no run of its own, an answer is discussing a failure that the user reported.
                return not evidence.tested or _allows(history.failed, self.count)


WorkClaim = Changed | Reworked | Read | Described | Ran | Performed | Installed | Did | Tested


def _allows(figures: GrowingSet[int], claimed: int | None) -> bool:
    return claimed is None or claimed in figures
