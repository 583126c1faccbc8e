"""Decides whether a turn did what was asked of it."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec.structs import replace

from actors.call_profile import FinishedCall
from actors.policies.completion.claim_filter import ClaimFilter
from actors.policies.completion.evidence import Evidence
from actors.policies.completion.requirements import Requirements
from actors.session.core.policy_records import Completion, Status

Ending = Literal["answered", "provider_failed", "out_of_steps"]


class Gate:
    """Watches one turn."""

    def __init__(self, verifiers: Sequence[str] = ()) -> None:
        self._required = Requirements(verifiers)
        self._evidence = Evidence()

    def hear(self, text: str) -> None:
        """Takes a user's or a job's message. A later one may cancel what an earlier one asked."""
        self._required.hear(text)

    def see(self, files: Iterable[str]) -> None:
        """Takes the names of attached files, which the model has read without a call."""
        self._evidence = replace(self._evidence, seen=self._evidence.seen.union(files))

    def witness(self, finished: FinishedCall) -> None:
        self._evidence = self._evidence.after(finished)

    def filter(self) -> ClaimFilter:
        """For one model call. It judges by the evidence as it is now."""
        return ClaimFilter(self._evidence, bool(self._required.files or self._required.tests))

    def decide(self, ending: Ending) -> Completion:
        evidence = self._evidence
        unwritten = [path for path in self._required.files if not evidence.has_changed(path)]
        missing = (*(f"{path} was not written" for path in unwritten), *self._fault_of_tests())
        if ending == "provider_failed":
            return Completion("failed", False, ("the model's provider failed", *missing))
        if ending == "out_of_steps":
            status: Status = "failed" if evidence.verdict == "failed" else "exhausted"
            return Completion(status, False, ("the step limit was reached", *missing))
        if evidence.verdict == "failed":
            return Completion("failed", False, missing)
        if self._needs_a_denied_call(unwritten):
            return Completion("awaiting_user", False, ("a call that it needs was not approved", *missing))
        if missing:
            return Completion("blocked", False, missing)
        if evidence.verdict == "passed":
            return Completion("verified", True, ())
        return Completion("satisfied" if self._required.files else "unverified", True, ())

    def _fault_of_tests(self) -> tuple[str, ...]:
        verdict = self._evidence.verdict
        if verdict == "failed":
            return ("the latest test run failed",)
        if verdict == "passed" or not self._required.tests:
            return ()
        if verdict == "stale":
            return ("the tests were not run after the last change",)
        return ("no test run gave a usable exit code" if self._evidence.tested else "the tests were not run",)

    def _needs_a_denied_call(self, unwritten: list[str]) -> bool:
        required, denied = self._required, self._evidence.denied
        if required.tests and denied.tests and self._evidence.verdict != "passed":
            return True
        if required.files or required.tests:
            return any(map(denied.could_have_written, unwritten))
        return required.some_action and denied.latest_action
