"""The specification of a session's state machine.

Each row is: where the session stands, what happens, the events that this writes, and where it stands then.
"""

from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from msgspec.structs import replace

from actors.call_profile import CallProfile
from actors.conversation import AssistantMessage, Reply, ToolCall, Usage
from actors.session.core import events, inputs, mail
from actors.session.core.decide import MAX_REDIRECTS_IN_A_ROW, decide
from actors.session.core.endings import Answer, Error, Failure, Interrupt, Termination
from actors.session.core.inputs import Effect
from actors.session.core.state import SessionState

START = datetime(2030, 1, 1, tzinfo=UTC)
CALL, PROFILE = ToolCall("c", "tool", "{}"), CallProfile("other", "high")
WAIT_S = 60


def message(mode, name="m", **fields):
    return mail.Message(name, (name,), mode, **fields)


def reply(*calls):
    return inputs.Responded(Reply("model", AssistantMessage("" if calls else "Done.", calls), Usage(1, 0, 1)))


class Session:
    """Does for `decide` what an actor does, with no store and no task."""

    def __init__(self, *, parent=None):
        self.state, self.mailbox, self.model_call = SessionState(), {}, None
        self.now, self.parent, self.has_slot = START, parent, True
        self._positions = count(1)

    def take(self, *happenings):
        """Mail and lapses of time pile up, and are read with the next input or at the end."""
        for happening in happenings:
            if isinstance(happening, mail.MailboxItem):
                self.mailbox[next(self._positions)] = happening
            elif isinstance(happening, timedelta):
                self.now += happening
            elif isinstance(happening, str):
                self.model_call = replace(self.model_call, text=happening)
            elif isinstance(happening, inputs.ModelCall):
                self.model_call = happening
            else:
                self._decide(happening)
        if isinstance(happening, mail.MailboxItem | timedelta):
            self._decide(inputs.Nudged())
        return self

    def _decide(self, happening):
        if isinstance(happening, inputs.Activated):
            self.model_call = None
        context = inputs.DecisionContext(
            now=self.now,
            node="node",
            tenant="tenant",
            session="session",
            parent=self.parent,
            fresh_id="1",
            agent="default",
            settings="",
            max_resumes=1,
            has_slot=self.has_slot,
            mail=self.mailbox,
            model_call=self.model_call,
        )
        self.decision = decide(self.state, happening, context)
        self.state = self.decision.state
        self.mailbox = {at: item for at, item in self.mailbox.items() if at not in self.decision.consumed}
        for effect in self.decision.effects:
            if effect is not Effect.ASK_TOOLS_TO_YIELD:
                opens = effect is Effect.OPEN_MODEL_CALL
                self.model_call = inputs.ModelCall("model", "", Usage()) if opens else None

    @property
    def wrote(self):
        return ", ".join(map(describe, self.decision.events))

    @property
    def stands(self):
        turn, wake_s = self.state.turn, self.decision.wake_after_s
        if self.decision.running:
            where = "running"
        elif wake_s is None:
            where = "idle"
        else:
            where = f"suspended for {wake_s:g} s" if wake_s else "due" if turn else "next turn due"
        return where + (f", {len(self.mailbox)} unread" if self.mailbox else "")


def describe(event):
    match event:
        case events.MessageApplied():
            return f"{event.message} as {event.applied_as}"
        case events.MessageDropped():
            return f"{event.message} dropped by {event.reason}"
        case events.ModelResponded():
            return "kept text" if event.finish == "aborted" else "replied" + " for now" * event.interim
        case events.ToolFinished():
            return f"call {event.status}"
        case events.ApprovalResolved():
            return "approved" if event.approved else f"not approved ({event.reason})"
        case events.TurnResumed():
            return f"resumed after {event.source}"
        case events.TurnEnded():
            return f"ended: {event.exit_reason}"
    return event.__struct_config__.tag


IDLE = ()
STARTED = (message("queue", "first"), inputs.Nudged())
CALLING = (*STARTED, inputs.CallingModel())
STREAMING = (*CALLING, "Half an answer")
ASKED = (*CALLING, reply(CALL))
IN_TOOL = (*ASKED, inputs.StartingTool(CALL, PROFILE))
APPROVAL = (*ASKED, inputs.AskingApproval(CALL, PROFILE, WAIT_S))
DELEGATION = inputs.Delegation("child", "default", message("queue", "task"), mail.Settings())
DELEGATING = (*ASKED, inputs.StartingTool(CALL, PROFILE, DELEGATION), inputs.SuspendingCall("c", WAIT_S))
DELEGATED = (*DELEGATING, inputs.SuspendingTurn())
REQUESTED = (*ASKED, inputs.StartingTool(CALL, PROFILE, caller_timeout_s=WAIT_S))
DRIVEN = (message("queue", setup="a client's"), *REQUESTED[1:])
BACKGROUND = (*IN_TOOL, inputs.ToolReturned("c", "yielded_to_background", "", process="p"))

OTHER_CALL = ToolCall("d", "tool", "{}")
RUN_ENDS = replace(reply(), steers_follow=True)
ANNOUNCING = (*CALLING, inputs.ModelCall("model", "", Usage(), has_begun_call=True))
ANNOUNCED = (*CALLING, replace(reply(CALL), mid_run=True))
IN_THEIR_TOOL = (*ANNOUNCED, inputs.StartingTool(CALL, PROFILE))
RETURNED = inputs.ToolReturned("c", "ok", "")
ASKING_HERE = inputs.AskingApproval(CALL, PROFILE, WAIT_S, suspends=False)
THEIR_APPROVAL = (*IN_THEIR_TOOL, ASKING_HERE)

STOP, TAKEOVER, LATER = mail.Stop(), inputs.Activated(), timedelta(seconds=WAIT_S)
RESULT = mail.CallResults("t_1", (mail.CallResult("c", "done"),))
CHILD_ENDED = mail.ChildProgress("child", Usage(), ended=True)
CHILD_ASKS = mail.ChildProgress(
    "child",
    Usage(),
    (events.ApprovalRequested("t", "a_child", "x", "tool", {}, "high", PROFILE, START + LATER),),
)
CHILD_APPROVED = mail.ChildProgress(
    "child", Usage(), (events.ApprovalResolved("t", "a_child", "x", True, "answered"),)
)
WATCHDOG = Interrupt("turn_liveness_watchdog")

# fmt: off
MESSAGES = [
    *((IDLE, [message(mode)], "turn.started, m as turn", "running")
      for mode in ("queue", "collect", "steer", "redirect", "interrupt", "rollback", "reject")),
    (IDLE, [message("queue", "a"), message("queue", "b")], "turn.started, a as turn", "running, 1 unread"),
    (IDLE, [message("collect", "a"), message("collect", "b")],
     "turn.started, a as turn, b as turn", "running"),
    (STREAMING, [message("queue")], "", "running, 1 unread"),
    (STREAMING, [message("steer")], "", "running, 1 unread"),
    (STARTED, [message("steer"), inputs.CallingModel()], "m as steer", "running"),
    (STREAMING, [message("steer"), reply()], "replied, ended: answered", "next turn due, 1 unread"),
    (STREAMING, [message("queue", "a"), message("steer", "b"), reply(), TAKEOVER],
     "turn.started, b as turn", "running, 1 unread"),
    (CALLING, [message("redirect")], "m as redirect", "running"),
    (STREAMING, [message("steer", "a"), message("redirect", "b")],
     "kept text, a as steer, b as redirect", "running"),
    (IN_TOOL, [message("redirect")], "", "running, 1 unread"),
    ((*CALLING, *(message("redirect"), inputs.Nudged(), inputs.CallingModel()) * MAX_REDIRECTS_IN_A_ROW),
     [message("redirect")], "", "running, 1 unread"),
    (STREAMING, [message("interrupt")],
     "kept text, ended: interrupted_during_api_call", "next turn due, 1 unread"),
    (IN_TOOL, [message("rollback")],
     "call cancelled, ended: interrupted_by_user, history.rolled_back", "next turn due, 1 unread"),
]

CONTROLS = [
    (IDLE, [STOP], "", "idle"),
    (CALLING, [message("queue"), STOP], "m dropped by user_stop, ended: interrupted_during_api_call", "idle"),
    (CALLING, [STOP, message("queue")], "ended: interrupted_during_api_call", "next turn due, 1 unread"),
    (CALLING, [message("queue"), mail.Stop(keep_pending=True)],
     "ended: interrupted_during_api_call", "next turn due, 1 unread"),
    (CALLING, [mail.Stop(turn="another")], "", "running"),
    (BACKGROUND, [STOP], "process.ended, ended: interrupted_by_user", "idle"),
    (IDLE, [mail.Undo()], "history.undone", "idle"),
    (CALLING, [message("queue"), mail.Undo()], "m dropped by withdrawn", "running"),
    (IN_TOOL, [mail.Clear()], "call cancelled, ended: interrupted_by_user, history.cleared", "idle"),
]

ENDINGS = [
    (CALLING, [reply()], "replied, ended: answered", "idle"),
    (CALLING, [Failure("provider_error", Error("no"))], "ended: provider_error", "idle"),
    (CALLING, [WATCHDOG], "ended: interrupted_during_api_call(turn_liveness_watchdog)", "idle"),
    (ASKED, [WATCHDOG], "call cancelled, ended: interrupted_by_system(turn_liveness_watchdog)", "idle"),
    (CALLING, [message("steer"), WATCHDOG],
     "ended: interrupted_during_api_call(turn_liveness_watchdog)", "next turn due, 1 unread"),
    (IN_TOOL, [Termination("forbidden", "hook", "tool_result", 0)],
     "call cancelled, ended: forbidden", "idle"),
    ((message("queue", run=mail.Run("job", "due", None, WAIT_S, 0)), inputs.Nudged()), [LATER],
     "ended: interrupted_by_system(cron_timeout)", "idle"),
]

NODES = [
    (STREAMING, [TAKEOVER], "resumed after turn_lease_lost", "running"),
    (IN_TOOL, [TAKEOVER], "call unknown, resumed after turn_lease_lost", "running"),
    (BACKGROUND, [TAKEOVER], "process.ended, resumed after turn_lease_lost", "running"),
    (CALLING, [TAKEOVER, TAKEOVER], "ended: interrupted_by_system(turn_lease_lost)", "idle"),
    (IN_TOOL, [inputs.Draining()], "call cancelled", "due"),
    (CALLING, [inputs.Draining(), TAKEOVER] * 3, "resumed after gateway_shutdown", "running"),
]

SUSPENDED_CALLS = [
    (ASKED, APPROVAL[-1:], "approval.requested", "suspended for 60 s"),
    (APPROVAL, [TAKEOVER, TAKEOVER], "", "suspended for 60 s"),
    (APPROVAL, [message("redirect")], "", "suspended for 60 s, 1 unread"),
    (APPROVAL, [mail.ApprovalAnswer("a_1", True)], "approved", "running"),
    (APPROVAL, [mail.ApprovalAnswer("a_1", False)], "not approved (answered), call denied", "running"),
    (APPROVAL, [mail.ApprovalAnswer("another", True)], "", "suspended for 60 s"),
    (APPROVAL, [LATER], "not approved (expired), call denied", "running"),
    (APPROVAL, [STOP], "not approved (closed), call cancelled, ended: interrupted_by_user", "idle"),
    (DELEGATING, DELEGATED[-1:], "", "suspended for 60 s"),
    (DELEGATING, [CHILD_ENDED, inputs.Nudged(), inputs.SuspendingTurn()], "", "due"),
    (DELEGATING, [TAKEOVER], "resumed after turn_lease_lost", "running"),
    (DELEGATING, [TAKEOVER, inputs.SuspendingTurn()], "", "due"),
    (DELEGATING, [inputs.Draining(), TAKEOVER, inputs.SuspendingTurn()], "", "due"),
    (DELEGATED, [TAKEOVER, TAKEOVER], "", "suspended for 60 s"),
    (DELEGATED, [CHILD_ENDED], "", "running"),
    (DELEGATED, [replace(CHILD_ENDED, child="another")], "", "suspended for 60 s"),
    (DELEGATED, [LATER], "", "running"),
    (DELEGATED, [CHILD_ASKS], "approval.requested", "suspended for 60 s"),
    (DELEGATED, [CHILD_ASKS, inputs.Nudged(), CHILD_APPROVED], "approved", "suspended for 60 s"),
    (DELEGATED, [message("interrupt")],
     "call cancelled, ended: interrupted_by_user", "next turn due, 1 unread"),
    (ASKED, REQUESTED[-1:], "tool.started, tool.requested", "suspended for 60 s"),
    (REQUESTED, [TAKEOVER, TAKEOVER], "", "suspended for 60 s"),
    (REQUESTED, [message("redirect")], "", "suspended for 60 s, 1 unread"),
    (REQUESTED, [RESULT], "", "running, 1 unread"),
    (REQUESTED, [RESULT, LATER, TAKEOVER], "", "running, 1 unread"),
    (REQUESTED, [RESULT, TAKEOVER, TAKEOVER], "resumed after turn_lease_lost", "running, 1 unread"),
    (REQUESTED, [RESULT, TAKEOVER, inputs.ToolReturned("c", "ok", "done")], "call ok", "running"),
    (REQUESTED, [STOP, RESULT], "call cancelled, ended: interrupted_by_user", "idle"),
    (REQUESTED, [RESULT, STOP], "call cancelled, ended: interrupted_by_user", "idle"),
    (REQUESTED, [LATER], "call unknown", "running"),
    (DRIVEN, [LATER], "call unknown, ended: interrupted_by_system(caller_gone)", "idle"),
]

EXTERNAL_AGENTS = [
    (IN_THEIR_TOOL, [replace(reply(OTHER_CALL), mid_run=True), STOP],
     "call cancelled, call cancelled, ended: interrupted_by_user", "idle"),
    (IN_THEIR_TOOL, ["Meanwhile", STOP], "kept text, call cancelled, ended: interrupted_by_user", "idle"),
    (IN_THEIR_TOOL, [WATCHDOG],
     "call cancelled, ended: interrupted_by_system(turn_liveness_watchdog)", "idle"),
    (IN_THEIR_TOOL, [TAKEOVER], "call unknown, resumed after turn_lease_lost", "running"),
    (IN_THEIR_TOOL, [RUN_ENDS], "replied for now", "running"),
    (IN_THEIR_TOOL, [RETURNED, RUN_ENDS], "replied, ended: answered", "idle"),
    (CALLING, [message("steer"), replace(reply(CALL), mid_run=True)], "replied", "running, 1 unread"),
    (STREAMING, [message("steer"), RUN_ENDS], "replied for now, m as steer", "running"),
    (STREAMING, [message("queue"), RUN_ENDS], "replied, ended: answered", "next turn due, 1 unread"),
    (STREAMING, [message("steer"), replace(RUN_ENDS, nudge="Again.")],
     "replied, policy-4 as steer", "running, 1 unread"),
    (ANNOUNCING, [message("redirect")], "", "running, 1 unread"),
    (IN_THEIR_TOOL, [message("redirect")], "", "running, 1 unread"),
    (IN_THEIR_TOOL, [message("redirect"), inputs.Nudged(), RETURNED], "call ok", "running, 1 unread"),
    (IN_THEIR_TOOL, [message("redirect"), inputs.Nudged(), RETURNED, RUN_ENDS],
     "replied for now, m as steer", "running"),
    (IN_THEIR_TOOL, [message("redirect", "a"), inputs.Nudged(), RETURNED, message("redirect", "b")],
     "a as redirect, b as redirect", "running"),
    (STARTED, [message("redirect"), inputs.CallingModel(reads_steers=False)], "", "running, 1 unread"),
    (STARTED, [message("steer"), inputs.CallingModel(notice="Go on.")],
     "policy-3 as steer, m as steer", "running"),
    (IN_THEIR_TOOL, [ASKING_HERE], "approval.requested", "running"),
    (THEIR_APPROVAL, [mail.ApprovalAnswer("a_1", True)], "approved", "running"),
    (THEIR_APPROVAL, [LATER], "not approved (expired), call denied", "running"),
    (THEIR_APPROVAL, [mail.ApprovalAnswer("a_1", False), inputs.Nudged(), RETURNED], "", "running"),
    (THEIR_APPROVAL, [mail.ApprovalAnswer("a_1", False), inputs.Nudged(), IN_THEIR_TOOL[-1]], "", "running"),
    (THEIR_APPROVAL, [mail.ApprovalAnswer("a_1", True), inputs.Nudged(), TAKEOVER],
     "call unknown, resumed after turn_lease_lost", "running"),
    (THEIR_APPROVAL, [STOP], "not approved (closed), call cancelled, ended: interrupted_by_user", "idle"),
    (THEIR_APPROVAL, [TAKEOVER], "resumed after turn_lease_lost", "running"),
    (THEIR_APPROVAL, [TAKEOVER, inputs.SuspendingTurn()], "", "suspended for 60 s"),
    (THEIR_APPROVAL, [inputs.Draining(), TAKEOVER, inputs.SuspendingTurn()], "", "suspended for 60 s"),
]
# fmt: on


@pytest.mark.parametrize(
    ("before", "happenings", "written", "after"),
    [*MESSAGES, *CONTROLS, *ENDINGS, *NODES, *SUSPENDED_CALLS, *EXTERNAL_AGENTS],
)
def test_transition(before, happenings, written, after):
    session = Session().take(*before, *happenings)
    assert (session.wrote, session.stands) == (written, after)


@pytest.mark.parametrize(
    ("before", "happening", "effects"),
    [
        (IDLE, message("queue"), [Effect.RUN]),
        (STREAMING, message("steer"), []),
        (STREAMING, message("redirect"), [Effect.HALT, Effect.RUN]),
        (IN_TOOL, message("redirect"), [Effect.ASK_TOOLS_TO_YIELD]),
        (IN_TOOL, STOP, [Effect.HALT]),
        (DELEGATING, inputs.SuspendingTurn(), [Effect.HALT]),
    ],
)
def test_what_becomes_of_the_turns_task(before, happening, effects):
    assert Session().take(*before, happening).decision.effects == effects


@pytest.mark.parametrize(
    ("before", "happening", "written", "after"),
    [
        (IDLE, message("queue"), "", "next turn due, 1 unread"),
        (APPROVAL, mail.ApprovalAnswer("a_1", True), "approved", "due"),
        (DELEGATED, STOP, "call cancelled, ended: interrupted_by_user", "idle"),
    ],
)
def test_without_a_slot_mail_is_obeyed_and_nothing_starts(before, happening, written, after):
    session = Session().take(inputs.Nudged(), *before)
    session.has_slot = False
    session.take(happening)
    assert (session.wrote, session.stands) == (written, after)


def test_a_run_counts_once_against_the_step_limit_however_many_calls_it_makes():
    session = Session().take(*IN_THEIR_TOOL, RETURNED, message("steer"), RUN_ENDS)
    assert (session.state.turn.step, session.state.turn.replies) == (3, 1)


def test_a_delegate_tells_its_parent_what_it_spends_and_that_it_has_ended():
    child = Session(parent="parent").take(*ASKED)
    assert child.decision.sends == [inputs.Send("parent", mail.ChildProgress("session", Usage(1, 0, 1)))]
    child.take(STOP)
    assert child.decision.sends == [
        inputs.Send("parent", mail.ChildProgress("session", Usage(1, 0, 1), ended=True))
    ]


def test_a_stop_reaches_a_delegate_and_its_spending_counts():
    session = Session().take(*DELEGATED, mail.ChildProgress("child", Usage(10, 0, 0)), STOP)
    assert session.decision.sends == [inputs.Send("child", mail.Stop(all_processes=True))]
    assert session.decision.events[-1].usage == Usage(11, 0, 1)


def test_an_ending_carries_what_the_engine_noted_and_counted():
    noted = inputs.Noted(events.HistoryOmitted("t_1", (), True), notice="Left out.")
    session = Session().take(*CALLING, noted, inputs.Counted({"tier_switches": 2}), reply())
    ended = session.decision.events[-1]
    assert (ended.notice, ended.tier_switches) == ("Left out.", 2)


def test_a_held_answer_waits_out_a_redirect_and_a_takeover():
    session = Session().take(message("queue"), inputs.Nudged(), inputs.CallingModel())
    session.take(
        replace(reply(), held=True), inputs.CallingModel(reads_steers=False), message("redirect", "r")
    )
    assert (session.decision.events, session.decision.effects) == ([], [])
    assert session.take(inputs.Activated()).state.turn.holds_answer
    session.take(inputs.Settled(Answer("Done.", "stop")))
    assert (session.decision.events[-1].text, session.stands) == ("Done.", "next turn due, 1 unread")


@pytest.mark.parametrize(
    ("mode", "before", "after"),
    [
        ("collect", (), inputs.Nudged()),
        ("steer", (message("queue"), inputs.Nudged()), inputs.CallingModel()),
        ("redirect", CALLING, inputs.Nudged()),
    ],
)
@pytest.mark.parametrize(("megabytes", "left"), [((1, 3, 1, 0), "cd"), ((9, 1), "b"), ((2, 2), "")])
def test_messages_go_together_only_as_far_as_they_fit(mode, before, after, megabytes, left):
    large = [message(mode, "abcd"[index], body_bytes=size * 2**20) for index, size in enumerate(megabytes)]
    session = Session().take(*before, *large, after)
    assert "".join(waiting.id for waiting in session.mailbox.values()) == left


@pytest.mark.parametrize("mode", ["interrupt", "rollback"])
def test_an_interrupt_that_does_not_fit_spares_the_turn_that_opens_without_it(mode):
    steer, interrupt = message("steer", "a", body_bytes=3 * 2**20), message(mode, "b", body_bytes=3 * 2**20)
    session = Session().take(*CALLING, steer, interrupt, inputs.Nudged(), inputs.Activated())
    opened = session.state.turn.id
    assert session.take(inputs.Nudged()).state.turn.id == opened
    assert [waiting.id for waiting in session.mailbox.values()] == ["b"]
    assert session.take(message(mode, "c"), inputs.Nudged()).state.turn is None
