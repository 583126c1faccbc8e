"""Folds a session's events into the finished calls that policies are told of."""

from contextlib import aclosing

from actors.call_profile import CallProfile, FinishedCall, ToolStatus
from actors.session.core import events
from actors.session.running_turn import RunningTurn
from actors.tools.analysis.known_tools import script_of

MAX_EARLIER_EVENTS = 1000
_UNKNOWN_FACT = CallProfile("other", "low")


class CallRecord:
    def __init__(self) -> None:
        self._step = 0
        self._open: dict[str, tuple[str, CallProfile, str]] = {}
        self._background: dict[str, tuple[CallProfile, str]] = {}

    def take(self, event: events.Event) -> FinishedCall | None:
        """The end of a background process counts as a call, and so do the tests of `self_correct`."""
        match event:
            case events.ModelResponded():
                self._step = event.step
                self._open |= {call.id: (call.name, _UNKNOWN_FACT, "") for call in event.calls}
            case events.ToolStarted() | events.ApprovalRequested(child=None):
                self._open[event.call] = event.name, event.fact, script_of(event.name, event.arguments)
            case events.ToolFinished() if event.call in self._open:
                return self._finish(event)
            case events.ProcessEnded() if event.process in self._background:
                fact, script = self._background.pop(event.process)
                if fact.kind != "verify":
                    self._forget_tests_outdated_by(fact)
                return self._exited("shell", fact, event, script)
            case events.SelfCorrected() if event.fact.kind == "verify":
                return self._exited("self_correct", event.fact, event, "")
        return None

    def _finish(self, result: events.ToolFinished) -> FinishedCall:
        name, fact, script = self._open.pop(result.call)
        was_watched = result.changed is not None and not (result.process and fact.changes_files)
        if was_watched:
            fact = fact.as_seen(result.changed or ())
        self._forget_tests_outdated_by(fact)
        if result.process and not fact.script_follows:
            self._background[result.process] = fact, script
        status, exit_code = result.status, result.exit_code
        return FinishedCall(name, fact, status, exit_code, result.output, self._step, script, was_watched)

    def _forget_tests_outdated_by(self, fact: CallProfile) -> None:
        if fact.could_affect_tests:
            self._background = {id: run for id, run in self._background.items() if run[0].kind != "verify"}

    def _exited(
        self, name: str, fact: CallProfile, end: events.ProcessEnded | events.SelfCorrected, script: str
    ) -> FinishedCall:
        status: ToolStatus = "ok" if end.exit_code == 0 else "error"
        return FinishedCall(name, fact, status, end.exit_code, end.output, self._step, script)


async def earlier_events(turn: RunningTurn) -> list[events.Event]:
    """The latest that came before the turn, less those that an edit or an undo has hidden."""
    found: list[events.Event] = []
    async with aclosing(turn.log.visible_before(turn.state.first_seq)) as newest_first:
        async for event in newest_first:
            found.append(event)
            if len(found) == MAX_EARLIER_EVENTS:
                break
    return found[::-1]
