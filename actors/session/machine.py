"""Every transition of a session. There is no I/O here: time and ids arrive in the `Situation`.

    idle --message--> calling the model <--> running tools
      ^                     |      \\             /
      +------ _end_turn <---+       left by its node --> resumed by the next

`decide` takes one input, then obeys the mailbox, then starts whatever can start. The actor commits
the decision before it performs the effects, so nothing happens that the log does not know of.

Mail stays in the mailbox until the decision that applies or drops it. There is no second buffer, so
aborting a call or ending a turn cannot lose a steer: it is simply still there.
"""

from collections.abc import Collection
from typing import Any, assert_never

from msgspec.structs import replace

from actors.models.conversation import AssistantMessage, Reply, text_of
from actors.session import events
from actors.session.endings import Answer, Ending, Failure, Interrupt
from actors.session.inputs import (
    Activated,
    CallingModel,
    Decision,
    Draining,
    Effect,
    Input,
    Nudged,
    Responded,
    Situation,
    Stalling,
    StartingTool,
    Summarised,
    ToolReturned,
)
from actors.session.mail import AppliedAs, Message, Mode, Outcome, Stop, Undo, Withdrawal
from actors.session.state import OpenCall, SessionState, Turn

MAX_REDIRECTS_IN_A_ROW = 8
"""After this many, a call may finish, and further redirects wait as steers."""

_STEERS: tuple[Mode, ...] = ("steer", "redirect")
_INTERRUPTS: tuple[Mode, ...] = ("interrupt", "rollback")
_OUTCOME_UNKNOWN = (
    "The outcome is unknown: the node that ran this call died or lost its lease (turn_lease_lost)."
    " It was not run again. Check what it did before you repeat it."
)


def decide(state: SessionState, happening: Input, situation: Situation) -> Decision:
    transition = _Transition(state, situation)
    transition.take(happening)
    transition.obey_controls()
    transition.obey_messages()
    transition.start_work()
    return transition.decision()


class _Transition:
    def __init__(self, state: SessionState, situation: Situation) -> None:
        self._situation = situation
        self._seq = state.seq
        self._turn = state.turn
        self._handed_over = state.handed_over
        self._mail = dict(situation.mail)
        self._model_call = situation.model_call
        self._has_slot = situation.has_slot
        self._events: list[events.Event] = []
        self._consumed: dict[int, Outcome] = {}
        self._effects: list[Effect] = []

    def decision(self) -> Decision:
        state = SessionState(self._seq, self._turn, self._handed_over)
        has_work = self._turn is not None or bool(self._mail)
        wake_after_s = 0 if has_work else None
        return Decision(state, self._events, self._consumed, self._effects, self._running, wake_after_s)

    def take(self, happening: Input) -> None:
        match happening:
            case Nudged():
                pass
            case Activated():
                self._recover()
            case Draining():
                self._hand_back()
            case CallingModel():
                self._open_model_call()
            case Responded(reply):
                self._take_reply(reply)
            case Summarised(summary, keep_from, pinned, usage):
                self._emit(events.HistoryCompacted(self._open.id, summary, keep_from, pinned, usage))
                self._update(usage=self._open.usage + usage)
                self._close_model_call()
            case StartingTool(call):
                self._emit(events.ToolStarted(self._open.id, call.id, call.name, call.legal_arguments()))
                self._update_call(call.id, started=True)
            case ToolReturned():
                self._close_call(happening)
            case Stalling(source):
                self._emit(events.WatchdogWarned(self._open.id, source))
            case Failure() | Interrupt():
                self._end_turn(happening)
            case _:
                assert_never(happening)

    def obey_controls(self) -> None:
        for position, letter in list(self._mail.items()):
            match letter:
                case Message():
                    continue
                case Stop():
                    self._stop(position, letter)
                case Undo():
                    self._emit(events.HistoryUndone())
                case Withdrawal(message):
                    self._emit(events.MessageDropped(message, "withdrawn"))
                case _:
                    assert_never(letter)
            self._consume(position, Outcome("applied"))

    def obey_messages(self) -> None:
        if not (turn := self._turn):
            return
        if interrupts := self._waiting(_INTERRUPTS):
            position, message = interrupts[0]
            self._end_turn(Interrupt("user_message"))
            self._handed_over = position
            if message.mode == "rollback":
                self._emit(events.TurnRolledBack(turn.id))
        elif self._running and self._waiting(["redirect"]):
            if turn.calls:
                self._effects.append(Effect.ASK_TOOLS_TO_YIELD)
            elif self._model_call and turn.redirects < MAX_REDIRECTS_IN_A_ROW:
                self._redirect()

    def start_work(self) -> None:
        if not self._has_slot or self._running:
            return
        if self._turn:
            self._resume()
        elif opening := self._opening_messages():
            self._turn = Turn(self._situation.fresh_id, self._situation.agent)
            for _, message in opening:
                for item in message.prelude:
                    self._emit(events.HistoryImported(item))
            self._emit(events.TurnStarted(self._turn.id, self._situation.node, self._turn.agent))
            for position, message in opening:
                self._apply(position, message, "turn")
            self._effects.append(Effect.RUN)
            # Later messages meet this turn just as if they had been read a moment after it began.
            self.obey_messages()

    def _end_turn(self, ending: Ending) -> None:
        """The only way in which a turn ends."""
        during_model_call = self._model_call is not None
        shown = self._abort_model_call()
        for call in self._open.calls:
            self._cancel_call(call, ending)
        turn = self._open
        ended = events.TurnEnded(turn.id, "completed", "answered", shown, turn.usage, notice=ending.notice)
        match ending:
            case Answer(text):
                ended = replace(ended, text=text)
            case Failure(reason, error):
                ended = replace(ended, status="failed", exit_reason=reason, error=error)
            case Interrupt(source):
                exit_reason = ending.exit_reason(during_model_call=during_model_call)
                ended = replace(ended, status="interrupted", exit_reason=exit_reason, source=source)
        self._emit(ended)
        self._turn = None
        self._handed_over = max((position for position, _ in self._waiting(_STEERS)), default=0)
        self._give_up_slot()

    # Leaving a node, and arriving at another

    def _recover(self) -> None:
        if not self._running:
            return
        for call in self._open.calls:
            if call.started:
                self._close_call(ToolReturned(call.id, "unknown", _OUTCOME_UNKNOWN))
        self._update(left_by="turn_lease_lost", resumes=self._open.resumes + 1)

    def _hand_back(self) -> None:
        if self._running:
            for call in self._open.calls:
                if call.started:
                    self._cancel_call(call, Interrupt("gateway_shutdown"))
            self._write_off_model_call()
            self._update(left_by="gateway_shutdown")
        self._give_up_slot()

    def _resume(self) -> None:
        turn = self._open
        assert turn.left_by
        if turn.left_by == "turn_lease_lost" and turn.resumes > self._situation.max_resumes:
            self._end_turn(Interrupt(turn.left_by))
            return
        self._emit(events.TurnResumed(turn.id, self._situation.node, turn.left_by))
        self._update(left_by=None, attempt=turn.attempt + 1)
        self._effects.append(Effect.RUN)

    def _give_up_slot(self) -> None:
        # The next turn queues for a slot like any other, so a long mailbox cannot keep one.
        self._has_slot = False
        self._effects = [Effect.HALT]

    # The model

    def _open_model_call(self) -> None:
        if self._model_call:
            self._write_off_model_call()
            self._update(attempt=self._open.attempt + 1)
        for position, message in self._waiting(_STEERS):
            self._apply(position, message, "steer")
        self._effects.append(Effect.OPEN_MODEL_CALL)

    def _take_reply(self, reply: Reply) -> None:
        self._record(reply)
        calls = tuple(OpenCall(call.id) for call in reply.message.calls)
        self._update(calls=calls, replies=self._open.replies + 1, redirects=0)
        if not calls:
            self._end_turn(Answer(reply.message.text, reply.finish))

    def _redirect(self) -> None:
        self._abort_model_call()
        self._update(redirects=self._open.redirects + 1)
        for position, message in self._waiting(_STEERS):
            self._apply(position, message, "redirect" if message.mode == "redirect" else "steer")
        self._effects = [Effect.HALT, Effect.RUN]

    def _abort_model_call(self) -> str:
        """Keeps the text that was shown, and returns it."""
        if not (call := self._model_call):
            return ""
        if call.text:
            self._record(Reply(call.model, AssistantMessage(call.text), call.usage, "aborted"))
        else:
            self._write_off_model_call()
            self._update(attempt=self._open.attempt + 1)
        return call.text

    def _record(self, reply: Reply) -> None:
        turn, said = self._open, reply.message
        self._emit(
            events.ModelResponded(
                turn.id, turn.step, reply.model, said.text, reply.usage, reply.finish, said.calls, said.replay
            )
        )
        self._update(step=turn.step + 1, attempt=1, usage=turn.usage + reply.usage)
        self._close_model_call()

    def _write_off_model_call(self) -> None:
        if self._model_call:
            self._update(usage=self._open.usage + self._model_call.usage)
            self._close_model_call()

    def _close_model_call(self) -> None:
        self._model_call = None
        self._effects.append(Effect.CLOSE_MODEL_CALL)

    # Tools

    def _cancel_call(self, call: OpenCall, ending: Ending) -> None:
        progress = "It may have run in part." if call.started else "It did not run."
        self._close_call(ToolReturned(call.id, "cancelled", f"Cancelled. {ending.notice} {progress}"))

    def _close_call(self, result: ToolReturned) -> None:
        turn = self._open
        self._emit(events.ToolFinished(turn.id, result.call, result.status, result.output, result.exit_code))
        self._update(calls=tuple(call for call in turn.calls if call.id != result.call))

    def _update_call(self, call_id: str, **changes: Any) -> None:
        calls = (replace(call, **changes) if call.id == call_id else call for call in self._open.calls)
        self._update(calls=tuple(calls))

    # The mailbox

    def _stop(self, stop_position: int, stop: Stop) -> None:
        if stop.turn is not None and not (self._turn and self._turn.id == stop.turn):
            return
        if not stop.keep_pending:
            for position, message in self._waiting():
                if position < stop_position:
                    self._emit(events.MessageDropped(message.id, "user_stop"))
                    self._consume(position, Outcome("dropped", reason="user_stop"))
        if self._turn:
            self._end_turn(Interrupt("user_stop"))

    def _opening_messages(self) -> list[tuple[int, Message]]:
        waiting = self._waiting()
        if handed_over := [
            (position, message)
            for position, message in waiting
            if (message.mode in _STEERS and position < self._handed_over) or position == self._handed_over
        ]:
            return handed_over
        return self._waiting(["collect"]) if waiting and waiting[0][1].mode == "collect" else waiting[:1]

    def _apply(self, position: int, message: Message, applied_as: AppliedAs) -> None:
        turn, text = self._open.id, text_of(message.content)
        content = () if message.content == (text,) else message.content
        self._emit(
            events.MessageApplied(
                turn, message.id, applied_as, text, message.origin, message.sender, message.metadata, content
            )
        )
        self._consume(position, Outcome("applied", turn, applied_as))

    def _waiting(self, modes: Collection[Mode] | None = None) -> list[tuple[int, Message]]:
        return [
            (position, letter)
            for position, letter in self._mail.items()
            if isinstance(letter, Message) and (modes is None or letter.mode in modes)
        ]

    def _consume(self, position: int, outcome: Outcome) -> None:
        del self._mail[position]
        self._consumed[position] = outcome

    # Bookkeeping

    @property
    def _running(self) -> bool:
        return self._turn is not None and self._turn.left_by is None

    @property
    def _open(self) -> Turn:
        assert self._turn, "only an open turn reports"
        return self._turn

    def _update(self, **changes: Any) -> None:
        self._turn = replace(self._open, **changes)

    def _emit(self, event: events.Event) -> None:
        self._seq += 1
        self._events.append(replace(event, seq=self._seq, at=self._situation.now))
