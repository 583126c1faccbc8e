"""Decides whether a turn did what was asked of it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from actors.call_profile import CallProfile, FinishedCall
from actors.effects import effect_of
from actors.policies.completion.claim_filter import ClaimFilter
from actors.policies.completion.evidence import Evidence, Files
from actors.policies.completion.requirements import Requirements
from actors.policies.completion.rules import Rules
from actors.policies.completion.wording import CHANGES, stems
from actors.session.core.policy_records import Completion, Status
from actors.tools.analysis.known_tools import only_plans, works_on_files

Ending = Literal["answered", "provider_failed", "out_of_steps"]
_ACTIONS = CHANGES | stems("run execute install commit push deploy send build restart")


class Gate:
    """Watches a session, and decides on its latest turn."""

    def __init__(self, verifiers: Sequence[str] = (), effects: Mapping[str, str] | None = None) -> None:
        self._verifiers, self._declared = verifiers, effects or {}
        self._rules = Rules(Requirements(verifiers))
        self._offered, self._denied = set[str](), list[CallProfile]()
        self.offer(self._declared)

    def begin_turn(self) -> None:
        self._rules.required, self._rules.turn, self._denied = Requirements(self._verifiers), Evidence(), []

    def offer(self, tool_names: Iterable[str]) -> None:
        for tool in set(tool_names) - self._offered:
            self._offered.add(tool)
            if works_on_files(tool) and tool not in self._declared:
                self._rules.has_workspace = True
            elif not only_plans(tool) and (effect := effect_of(tool, self._declared)):
                self._rules.declare(tool, effect)

    def hear(self, request: str) -> None:
        self._rules.required.hear(request)

    def witness(self, call: FinishedCall) -> None:
        self.offer([call.name])
        self._rules.turn.take(call)
        self._rules.session.take(call)
        if call.status == "denied" and not call.fact.read_only:
            self._denied.append(call.fact)

    def filter(self) -> ClaimFilter:
        return ClaimFilter(self._rules)

    def decide(self, ending: Ending) -> Completion:
        record, required = self._rules.turn, self._rules.required
        unwritten = [path for path in required.files.values() if not record.has_changed(path)]
        missing = (*(f"{path} was not written" for path in unwritten), *self._fault_of_tests())
        if ending == "provider_failed":
            return Completion("failed", False, ("the model's provider failed", *missing))
        if ending == "out_of_steps":
            status: Status = "failed" if record.verdict == "failed" else "exhausted"
            return Completion(status, False, ("the step limit was reached", *missing))
        if record.verdict == "failed":
            return Completion("failed", False, missing)
        if any(self._is_needed(fact, unwritten) for fact in self._denied):
            return Completion("awaiting_user", False, ("a call that it needs was not approved", *missing))
        if missing:
            return Completion("blocked", False, missing)
        is_verified = record.verdict == "passed" and not record.is_stale
        status = "verified" if is_verified else "satisfied" if required.files else "unverified"
        return Completion("unverified" if record.left_unread else status, True, ())

    def _fault_of_tests(self) -> tuple[str, ...]:
        record = self._rules.turn
        if record.verdict == "failed":
            return (f"the latest test run {'with a usable exit code ' * ('all' in record.passes)}failed",)
        if not self._rules.required.tests or (record.verdict and not record.is_stale):
            return ()
        if record.verdict:
            return ("the tests were not run after the last change",)
        return ("no test run gave a usable exit code" if record.tested else "the tests were not run",)

    def _is_needed(self, denied: CallProfile, unwritten: list[str]) -> bool:
        required = self._rules.required
        if not (required.files or required.tests):
            is_ordered = not required.verbs.isdisjoint(_ACTIONS | self._rules.effects.keys())
            return is_ordered and self._rules.turn.ends_in_denial
        if denied.kind == "verify":
            return bool(self._fault_of_tests())
        (paths := Files()).note(denied.paths)
        return any(not paths or paths.has(path) for path in unwritten)
