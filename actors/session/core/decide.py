"""A session's transitions. There is no I/O here: time and ids arrive in the `DecisionContext`.

    idle --message--> calling the model <--> running tools (open_calls.py)
      ^                     |      \\             /
      +------ end_turn <----+       paused: its calls wait (suspended_calls.py), or its node has gone

`decide` takes one input, then obeys the mailbox, then starts whatever can start. The actor commits
the decision before it performs the effects, so nothing happens that the log does not know of.
`messages.py` says how a message enters the log, and `model_calls.py` how a call to the model ends.

Mail stays in the mailbox until the decision that applies or drops it. There is no second buffer, so
aborting a call or ending a turn cannot lose a steer: it is simply still there.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import assert_never

from msgspec.structs import replace

from actors.conversation import ToolCall
from actors.session.core import events, inputs, messages, model_calls, open_calls, suspended_calls
from actors.session.core.decision_builder import DecisionBuilder, Notifier
from actors.session.core.ending_record import describe_ending
from actors.session.core.endings import Answer, Ending, Failure, Interrupt, Termination, TurnEvaluation
from actors.session.core.inputs import Decision, DecisionContext, Effect, Input
from actors.session.core.mail import (
    ApprovalAnswer,
    CallResults,
    ChildProgress,
    Clear,
    Compact,
    Control,
    Message,
    Outcome,
    Stop,
    Undo,
    Wake,
    Withdrawal,
)
from actors.session.core.state import OpenCall, SessionState, Turn

MAX_REDIRECTS_IN_A_ROW = 8
"""After this many, a call may finish, and further redirects wait as steers."""


def decide(
    state: SessionState, input: Input, context: DecisionContext, notifiers: Sequence[Notifier] = ()
) -> Decision:
    transition = _Transition(state, context)
    transition.take(input)
    if transition.mail:
        transition.obey_controls()
        transition.obey_messages()
    transition.obey_clock()
    transition.start_work()
    for notify in (suspended_calls.tell_parent, *notifiers):
        notify(transition)
    return transition.decision()


class _Transition(DecisionBuilder):
    def __init__(self, state: SessionState, context: DecisionContext) -> None:
        super().__init__(state, context)
        self._has_slot = context.has_slot
        if self.model_call and self.model_call.attempt > self.turn.attempt:
            self.change_turn(attempt=self.model_call.attempt)

    def decision(self) -> Decision:
        expiry = self.state.turn.next_expiry if self.state.turn else None
        deadline_after_s = (expiry - self.context.now).total_seconds() if expiry else None
        wake_after_s: float | None = 0 if self.state.turn or self.mail else None
        if suspended_calls.waits_until(self.state.turn):
            wake_after_s = deadline_after_s
        return Decision(
            self.state,
            self.events,
            self.consumed,
            self.sends,
            self.records,
            self.spent,
            self.effects,
            self.running,
            wake_after_s,
            deadline_after_s,
            self.ended[0] if self.ended else None,
        )

    def take(self, input: Input) -> None:  # noqa: C901
        match input:
            case inputs.Nudged():
                pass
            case inputs.Activated():
                self._recover()
            case inputs.Draining():
                self._hand_back()
            case inputs.CallingModel():
                self._open_model_call(input)
            case inputs.Responded():
                self._take_reply(input)
            case inputs.Consulted(event):
                self.emit(event)
                model_calls.write_off(self)
                self.change_turn(attempt=1)
            case inputs.Settled(nudge=str(nudge)):
                self.change_turn(holds_answer=False)
                messages.tell_the_model(self, nudge)
            case inputs.Settled(answer, evaluation):
                self.end_turn(answer, evaluation)
            case inputs.Noted():
                self._note(input)
            case inputs.Counted(counters):
                self.change_turn(counters=counters)
            case inputs.ListingActions(effects):
                self.change_turn(effects=effects)
            case inputs.Remembering(name, value):
                self.records[name] = value
            case inputs.Concluded(failure, evaluation):
                self.end_turn(failure, evaluation)
            case inputs.Summarised(summary, keep_from, pinned, usage):
                self.emit(events.HistoryCompacted(self.turn.id, summary, keep_from, pinned, usage))
                self.spend(self.model_call.model if self.model_call else "", usage)
                model_calls.close(self)
            case inputs.AskingApproval():
                suspended_calls.ask(self, input)
                if input.suspends:
                    self._suspend()
            case inputs.StartingTool(ToolCall(call)) | inputs.ToolReturned(call) if not self.is_open(call):
                pass  # It was denied while the report was on its way.
            case inputs.StartingTool():
                self._start_tool(input)
            case inputs.SuspendingCall():
                suspended_calls.suspend(self, input)
            case inputs.SuspendingTurn():
                self._suspend()
            case inputs.ToolReturned():
                open_calls.close(self, input)
            case events.ProcessEnded():
                open_calls.end_process(self, input)
            case inputs.Stalling(source):
                self.emit(events.WatchdogWarned(self.turn.id, source))
            case Failure() | Interrupt() | Termination():
                self.end_turn(input)
            case _:
                assert_never(input)

    def obey_controls(self) -> None:
        for position, item in list(self.mail.items()):
            if (
                position in self.mail
                and not isinstance(item, Message)
                and (outcome := self._obey(position, item))
            ):
                self.consume(position, outcome)

    def _obey(self, position: int, control: Control) -> Outcome | None:
        """None leaves it in the mailbox."""
        match control:
            case Stop():
                self._stop(position, control)
            case ApprovalAnswer():
                return Outcome("applied" if suspended_calls.answer(self, control) else "dropped")
            case CallResults():
                return suspended_calls.hear_caller(self, control)
            case ChildProgress():
                suspended_calls.hear_child(self, control)
            case Undo():
                self._undo(position)
            case Clear():
                self._stop(position, Stop(all_processes=True))
                self.emit(events.HistoryCleared())
            case Compact():
                self.emit(events.CompactionRequested())
            case Withdrawal(message):
                self.emit(events.MessageDropped(message, "withdrawn"))
            case Wake():
                pass
            case _:
                assert_never(control)
        return Outcome("applied")

    def obey_messages(self) -> None:
        for position, message in self.waiting():
            if message.body == "lost":
                messages.drop(self, position, message, "object_lost")
        if not (turn := self.state.turn):
            return
        if interrupts := [one for one in self.waiting(messages.INTERRUPTS) if one[0] > turn.left_over]:
            self.end_turn(Interrupt("user_message"))
            if any(message.mode == "rollback" for _, message in interrupts):
                self.emit(events.TurnRolledBack(turn.id))
        elif self.running and (redirects := self.waiting(["redirect"])):
            latest, _ = redirects[-1]
            if not self.model_call:
                self.effects.append(Effect.ASK_TOOLS_TO_YIELD)
            elif turn.calls or turn.holds_answer or self.model_call.has_begun_call:
                self.change_turn(passed_over=latest)
            elif latest > turn.passed_over and turn.redirects < MAX_REDIRECTS_IN_A_ROW:
                self._redirect()

    def obey_clock(self) -> None:
        if (turn := self.state.turn) and turn.deadline and turn.deadline <= self.context.now:
            self.end_turn(Interrupt("cron_timeout"))
        if suspended_calls.expire(self) and self.turn.setup:
            self.end_turn(Interrupt("caller_gone"))  # Nobody is left to read what the model would say.

    def start_work(self) -> None:
        for position, message in self.waiting() if not self.state.turn else ():
            if message.already_said:
                messages.import_said(self, position, message)
        if not self._has_slot or self.running or suspended_calls.waits_until(self.state.turn):
            return
        if self.state.turn:
            self._resume()
        elif opening := messages.opening(self):
            self._start_turn(opening)

    def end_turn(self, ending: Ending, evaluation: TurnEvaluation | None = None) -> None:
        """The only way in which a turn ends."""
        model_call, attempts = None if self.turn.calls else self.model_call, self.turn.attempt
        shown = model_calls.abort(self)
        open_calls.stop_children(self, ending)
        for call in self.turn.calls:
            open_calls.cancel(self, call, ending)
        turn = self.turn
        if isinstance(ending, Termination) or (isinstance(ending, Interrupt) and ending.by_user):
            open_calls.kill_processes(self, ending, turn.id)
        if evaluation and (found := evaluation.completion):
            # A step of its own, so that its notice replaces nothing in a stream.
            self.emit(
                events.CompletionDecided(
                    turn.id,
                    turn.step + 1,
                    found.status,
                    found.can_complete,
                    found.missing,
                    found.by,
                    found.removed,
                )
            )
        ended = describe_ending(
            turn, ending, evaluation or TurnEvaluation(), shown, during_model_call=bool(model_call)
        )
        if model_call and model_call.model and not shown and not isinstance(ending, Termination):
            ended = replace(ended, unanswered=events.Unanswered(model_call.model, attempts))
        self.emit(ended)
        self.ended = turn, ended
        for position, item in list(self.mail.items()):
            if isinstance(item, CallResults):
                self.consume(position, Outcome("dropped"))
        handed_over = max((position for position, _ in self.waiting(messages.STEERS)), default=0)
        self.change(turn=None, handed_over=handed_over, usage=self.state.usage + turn.usage)
        self._give_up_slot()

    def _start_turn(self, opening: list[tuple[int, Message]]) -> None:
        for _, message in opening:
            if message.replaces_turn:
                self.emit(events.TurnRolledBack(message.replaces_turn))
            if message.replaces_from:
                self.emit(events.HistoryRewound(message.replaces_from))
            for item in message.prelude:
                self.emit(events.HistoryImported(item))
        turn = Turn(f"t_{self.context.fresh_id}", self.context.agent, first_seq=self.state.seq + 1)
        turn = replace(turn, deadline=opening[0][1].deadline)
        if run := opening[0][1].run:
            deadline = self.context.now + timedelta(seconds=run.timeout_s) if run.timeout_s else None
            turn = replace(turn, run=run, deadline=deadline)
        unprompted = all(message.origin == "process" for _, message in opening)
        self.change(
            turn=turn,
            settings=self.context.settings,
            unprompted=self.state.unprompted + 1 if unprompted else 0,
        )
        self.emit(events.TurnStarted(turn.id, self.context.node, turn.agent))
        for position, message in opening:
            messages.apply(self, position, message, "turn")
        if left := self.waiting(messages.INTERRUPTS):
            self.change_turn(left_over=left[-1][0])
        self.effects.append(Effect.RUN)

    # Leaving a node, and arriving at another

    def _recover(self) -> None:
        open_calls.recover(self)
        if self.running:
            # What the last holder's model call cost is not known.
            usage = replace(self.turn.usage, estimated=True)
            self.change_turn(paused_by="turn_lease_lost", resumes=self.turn.resumes + 1, usage=usage)

    def _hand_back(self) -> None:
        shutdown = Interrupt("gateway_shutdown")
        open_calls.kill_processes(self, shutdown)
        if self.running:
            for call in open_calls.running_here(self):
                open_calls.cancel(self, call, shutdown)
            model_calls.write_off(self)
            self.change_turn(paused_by=shutdown.source)
        self._give_up_slot()

    def _resume(self) -> None:
        turn = self.turn
        if turn.paused_by == "turn_lease_lost" and turn.resumes > self.context.max_resumes:
            self.end_turn(Interrupt(turn.paused_by))
            return
        if turn.paused_by not in (None, "approval", "result"):
            self.emit(events.TurnResumed(turn.id, self.context.node, turn.paused_by))
            self.change_turn(attempt=turn.attempt + 1)
            suspended_calls.look_again(self)
        self.change_turn(paused_by=None)
        self.effects.append(Effect.RUN)

    def _start_tool(self, starting: inputs.StartingTool) -> None:
        open_calls.start(self, starting)
        if starting.caller_timeout_s:
            suspended_calls.request(self, starting.call, starting.caller_timeout_s)
            # In the same commit, so that a quick caller finds the session free to be claimed.
            if starting.suspends and all(call.suspended_until for call in self.turn.calls):
                self._suspend()

    def _suspend(self) -> None:
        self.change_turn(paused_by="approval" if self.turn.awaits_approval else "result")
        self._give_up_slot()

    def _give_up_slot(self) -> None:
        # The next turn queues for a slot like any other, so a long mailbox cannot keep one.
        self._has_slot = False
        self.effects = [Effect.HALT]

    # The model

    def _open_model_call(self, calling: inputs.CallingModel) -> None:
        if self.model_call:
            model_calls.write_off(self)
            self.change_turn(attempt=self.turn.attempt + 1)
        if calling.notice:
            messages.tell_the_model(self, calling.notice)
        if calling.reads_steers:
            messages.apply_steers(self)
        else:
            self.change_turn(passed_over=max(self.mail, default=0))
        self.effects.append(Effect.OPEN_MODEL_CALL)

    def _take_reply(self, responded: inputs.Responded) -> None:
        reply = responded.reply
        calls = (*self.turn.calls, *(OpenCall(call.id, call.name[:64]) for call in reply.message.calls))
        goes_on = bool(
            calls or responded.mid_run or (responded.steers_follow and self.waiting(messages.STEERS))
        )
        model_calls.record(
            self,
            reply,
            interim=goes_on and not (reply.message.calls or responded.nudge),
            removed=responded.removed,
        )
        self.change_turn(calls=calls, replies=self.turn.replies + (not responded.mid_run), redirects=0)
        if responded.nudge:
            messages.tell_the_model(self, responded.nudge)
        elif responded.mid_run:
            self.effects.append(Effect.OPEN_MODEL_CALL)
        elif goes_on and not calls:
            messages.apply_steers(self)
        elif responded.held:
            self.change_turn(holds_answer=True)
        elif not calls:
            answer = Answer(reply.message.text, reply.finish, responded.removed)
            self.end_turn(responded.failure or answer, responded.evaluation)

    def _redirect(self) -> None:
        model_calls.abort(self)
        self.change_turn(redirects=self.turn.redirects + 1)
        for position, message in messages.batch_of(self.waiting(messages.STEERS)):
            messages.apply(self, position, message, "redirect" if message.mode == "redirect" else "steer")
        self.effects = [Effect.HALT, Effect.RUN]

    def _note(self, noted: inputs.Noted) -> None:
        self.emit(noted.event)
        if noted.notice:
            self.change_turn(notices=(*self.turn.notices, noted.notice))
        if noted.message:
            messages.tell_the_model(self, noted.message)

    # The mailbox

    def _stop(self, stop_position: int, stop: Stop) -> None:
        turn = self.state.turn
        if stop.turn is not None and not (turn and turn.id == stop.turn):
            return
        for position, message in self.waiting():
            if position < stop_position and not stop.keep_pending:
                messages.drop(self, position, message, stop.source)
        if stop.all_processes:
            open_calls.kill_processes(self, Interrupt(stop.source))
        if turn:
            self.end_turn(Interrupt(stop.source))

    def _undo(self, undo_position: int) -> None:
        for position, message in reversed(self.waiting()):
            if position < undo_position and message.origin == "user":
                return messages.drop(self, position, message, "withdrawn")
        if self.state.turn:
            self.end_turn(Interrupt("user_stop"))
        return self.emit(events.HistoryUndone())
