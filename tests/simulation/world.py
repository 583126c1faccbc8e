"""One session under random mail, faults and crashes.

The state machine, the mailbox, the history, compaction and the store's SQL are the real ones. Only
the tasks are replaced: a seeded generator picks what the model, the tools and the nodes do next.
"""

import json
import random
import sqlite3
from collections import Counter
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from itertools import count
from typing import get_args

import msgspec
from msgspec.structs import replace

from actors.call_profile import CallProfile
from actors.conversation import AssistantMessage, Reply, ToolCall, Usage
from actors.engines.builtin.compaction import Compactor
from actors.models.chat_completions import ChatCompletions
from actors.models.dialect import Dialect
from actors.models.reply import ReplyBuilder
from actors.session.core import decide, inputs
from actors.session.core.endings import Error, Failure, Interrupt
from actors.session.core.events import ProcessEnded, TurnEnded, decode_event
from actors.session.core.inputs import Effect
from actors.session.core.mail import (
    ApprovalAnswer,
    Message,
    Mode,
    Outcome,
    Stop,
    Undo,
    Withdrawal,
    decode_outcome,
)
from actors.session.core.state import decode_state
from actors.session.history import History
from actors.session.log import SessionLog
from actors.session.mailbox import Mailbox
from persistence.actors import Post
from persistence.address import Address
from persistence.errors import LeaseLost, Outdated, Refusal
from persistence.sqlite import leasing, reads, writes
from tests.support.model_server import assert_valid_history

ADDRESS = Address("acme", "s")
SCHEMA = files("persistence.sqlite").joinpath("schema.sql").read_text()
FACT = CallProfile("other", "high")
encode = msgspec.json.encode


class BrokenPromise(Exception):
    pass


def promise(number, kept, what):
    if not kept:
        raise BrokenPromise(f"promise {number}: {what}")


def now(coroutine):
    """The result of a coroutine that never waits."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("it waited")


class ThreadlessStore:
    def __init__(self, db):
        self.db = db

    def publish(self, address, notice):
        pass

    def __getattr__(self, name):
        operation = writes.commit if name == "commit" else getattr(reads, name.removeprefix("read_"))

        async def call(*arguments):
            return operation(self.db, *arguments)

        return call


class Holder:
    """What an actor and its turn's task do, one step at a time."""

    def __init__(self, world, claim):
        self.world, self.claim = world, claim
        self.state = decode_state(claim.state)
        self.mailbox = Mailbox(world.store, claim)
        self.history = world.cached_history or History(world.log)
        world.cached_history = None
        self.call = None
        self.running_tools = set()
        self.released = False

    def decide(self, input):
        world = self.world
        context = inputs.DecisionContext(
            now=world.clock,
            settings="",
            node="n",
            session="s",
            tenant="acme",
            parent=None,
            fresh_id=f"t{next(world.ids)}",
            agent="default",
            max_resumes=2,
            has_slot=self.claim.has_slot,
            mail=self.mailbox.items,
            model_call=self.call,
        )
        decision = decide.decide(self.state, input, context)
        try:
            now(self.mailbox.commit(self.state, decision))
        except Outdated:
            return False
        promise(2, self is world.holder, "a node wrote without the lease")
        world.check_commit(input, decision)
        self.state, self.released = decision.state, decision.releases
        self.history.extend(decision.events)
        for effect in decision.effects:
            if effect in (Effect.HALT, Effect.CLOSE_MODEL_CALL):
                self.call, self.running_tools = None, set()
            elif effect is Effect.OPEN_MODEL_CALL:
                self.call = inputs.ModelCall("m", world.random.choice(["", " ", "Half "]), Usage(5, 0, 1))
        return True

    def read_mail(self):
        now(self.mailbox.refresh())
        return self.decide(inputs.Nudged())

    def work(self, calm):
        """The next thing that the turn's task would report."""
        if self.state.processes and (calm or self.world.random.random() < 0.1):
            self.decide(ProcessEnded(self.state.processes[0].id, "exited", ""))
            return
        if not self.state.turn or self.state.turn.paused_by:
            return
        now(self.history.catch_up(lambda: self.state))
        if self.state.turn.calls:
            self._work_on_tools()
        elif not self.call or (not calm and self.world.random.random() < 0.15):
            if self.decide(inputs.CallingModel()) and self.call:
                self._check_request()
        else:
            self._finish_model_call(calm)

    def _work_on_tools(self):
        open_call = self.world.random.choice(self.state.turn.calls)
        [call] = [call for call in self.history.last_calls() if call.id == open_call.id]
        if call.id in self.running_tools:
            process = self.world.random.choice([None, None, f"p{next(self.world.ids)}"])
            self.decide(inputs.ToolReturned(call.id, "ok", "output", process=process))
        elif not (self.running_tools or open_call.approved) and self.world.random.random() < 0.2:
            self.decide(inputs.AskingApproval(call, FACT, 60))
        elif self.decide(inputs.StartingTool(call, FACT)):
            self.running_tools.add(call.id)
            self.world.side_effects[call.arguments] += 1
            promise(5, self.world.side_effects[call.arguments] == 1, "a tool ran twice")

    def _finish_model_call(self, calm):
        choose = self.world.random.choice
        prompt = now(self.history.prompt("", [], None, "key"))
        if compaction := Compactor(self.history, self.state.turn.id).plan(prompt, choose([40, 10**6, 10**6])):
            self.decide(compaction.result(Reply("m", AssistantMessage("summary"), Usage())))
            return
        calls = tuple(
            ToolCall(
                choose(["", "same", "a:b", f"c{next(self.world.ids)}"]),
                "t",
                f'{{"n": {next(self.world.ids)}}}',
            )
            for _ in range(0 if calm else choose([0, 0, 1, 3]))
        )
        reply = Reply("m", AssistantMessage(choose(["", "An answer."]), calls), Usage(5, 0, 5))
        self.decide(inputs.Responded(self.history.with_unique_call_ids(reply)))

    def _check_request(self):
        reloaded = History(self.world.log)
        now(reloaded.catch_up(lambda: self.state))
        promise(4, reloaded.items == self.history.items, "the cached history differs from the stored one")
        prompt = now(self.history.prompt("", [], None, "key"))
        request = json.loads(encode(ChatCompletions("m", Dialect(), prompt, ReplyBuilder(None)).request({})))
        try:
            assert_valid_history(request["messages"])
        except AssertionError as fault:
            promise(4, False, fault)


class ExternalHolder(Holder):
    """Its agent runs calls without waiting for us, says more meanwhile, and asks about calls it has begun."""

    def work(self, calm):
        turn, chance = self.state.turn, self.world.random
        if not turn or turn.paused_by:
            return
        now(self.history.catch_up(lambda: self.state))
        if not self.call:
            self._begin_run(turn)
        elif not calm and chance.random() < 0.3:
            self._announce_call()
        elif free := [call for call in turn.calls if not call.approval]:
            self._advance(chance.choice(free))
        elif not turn.calls:
            self.decide(inputs.Responded(self._reply(), steers_follow=True))

    def _begin_run(self, turn):
        if turn.awaits_approval:
            self.decide(inputs.SuspendingTurn())
        elif turn.calls:
            self.decide(inputs.ToolReturned(turn.calls[0].id, "unknown", "The agent was restarted."))
        elif (
            self.decide(inputs.CallingModel(notice=self.world.random.choice([None, "Go on."]))) and self.call
        ):
            self._check_request()

    def _announce_call(self):
        if self.call.has_begun_call:
            call = ToolCall(self.world.random.choice(["", "same"]), "t", "{}")
            self.decide(inputs.Responded(self._reply(call), mid_run=True))
        else:
            self.call = replace(self.call, has_begun_call=True)

    def _advance(self, open_call):
        call = ToolCall(open_call.id, "t", "{}")
        if not open_call.approved and self.world.random.random() < 0.3:
            self.decide(inputs.AskingApproval(call, FACT, 60, suspends=False))
        elif open_call.started:
            self.decide(inputs.ToolReturned(call.id, "ok", "output"))
        else:
            self.decide(inputs.StartingTool(call, FACT))

    def _reply(self, *calls):
        said = AssistantMessage(self.world.random.choice(["", "An answer."]), calls)
        return self.history.with_unique_call_ids(Reply("m", said, Usage(5, 0, 5)))


class World:
    def __init__(self, seed, holder_type=Holder):
        self.holder_type = holder_type
        self.random, self.ids = random.Random(seed), count()
        self.db = sqlite3.connect(":memory:")
        self.db.executescript(SCHEMA)
        self.store = ThreadlessStore(self.db)
        self.log = SessionLog(self.store, ADDRESS)
        self.holder = self.cached_history = None
        self.clock = datetime(2030, 1, 1, tzinfo=UTC)
        self.deposed = []
        self.accepted = {}
        self.must_drop = set()
        self.side_effects = Counter()

    def run(self, steps):
        actions = {
            self.post: 8,
            self.repost: 1,
            self.stop: 1,
            self.withdraw: 1,
            self.undo: 1,
            self.answer: 4,
            self.claim: 8,
            self.read_mail: 5,
            self.work: 24,
            self.fail: 1,
            self.lose_lease: 2,
            self.wake_deposed: 1,
        }
        for action in self.random.choices(list(actions), list(actions.values()), k=steps):
            action()
        self.settle()
        events = self.check_log()
        self.db.close()
        return events

    # Clients

    def post(self):
        message = Message(f"m{next(self.ids)}", ("some words",), self.random.choice(get_args(Mode)))
        post = Post(encode(message), message.id, "default", only_if_idle=message.mode == "reject", limit=6)
        if self._try(writes.post, post):
            self.accepted[message.id] = post

    def repost(self):
        if self.accepted:
            writes.post(self.db, ADDRESS, self.random.choice(list(self.accepted.values())))

    def stop(self):
        stop = Stop(self.random.random() < 0.3, self.random.choice([None, None, None, "an earlier turn"]))
        if self._try(writes.post, Post(encode(stop), control=True)) and stop == Stop():
            self.must_drop |= {
                message for message in self.accepted if self.receipt(message).state == "pending"
            }

    def withdraw(self):
        for message in list(self.accepted)[-1:]:
            outcome, notice = encode(Outcome("dropped", reason="withdrawn")), encode(Withdrawal(message))
            if writes.withdraw(self.db, ADDRESS, message, outcome, notice):
                self.must_drop.add(message)

    def undo(self):
        self._try(writes.post, Post(encode(Undo()), control=True, only_if_idle=True))

    def answer(self):
        turn = self.holder and self.holder.state.turn
        for call in (call for call in (turn.calls if turn else ()) if call.approval):
            self._try(
                writes.post,
                Post(encode(ApprovalAnswer(call.approval.id, self.random.random() < 0.7)), control=True),
            )

    def receipt(self, message):
        return decode_outcome(reads.receipt(self.db, ADDRESS, message))

    def _try(self, write, *arguments):
        try:
            write(self.db, ADDRESS, *arguments)
        except Refusal:
            return False
        return True

    # Nodes

    @property
    def active(self):
        return self.holder if self.holder and not self.holder.released else None

    def claim(self, room=None):
        claims = leasing.claim(self.db, self.random.choice([0, 1, 1, 1]) if room is None else room, 3600, {})
        for claim in claims:
            promise(2, not self.active, "two nodes hold the session")
            if self.holder and self.random.random() < 0.7:
                self.cached_history = self.holder.history
            self.holder = self.holder_type(self, claim)
            if room is None and self.random.random() < 0.2:
                self.random.choice([self.post, self.stop, self.withdraw])()
            while not self.holder.decide(inputs.Activated()):
                now(self.holder.mailbox.refresh())
        return bool(claims)

    def read_mail(self):
        if self.active:
            self.active.read_mail()

    def work(self):
        if self.active:
            self.active.work(calm=False)

    def fail(self):
        faults = [
            Failure("provider_error", Error("no")),
            Interrupt("turn_liveness_watchdog"),
            Interrupt("gateway_inactivity_watchdog"),
            inputs.Stalling("gateway_inactivity_watchdog"),
            inputs.Draining(),
        ]
        if self.active:
            turn = self.active.state.turn
            self.active.decide(
                self.random.choice(faults) if turn and not turn.paused_by else inputs.Draining()
            )

    def lose_lease(self):
        if self.active:
            self.db.execute("UPDATE schedule SET due_ms = 0")
            self.deposed.append(self.holder)
            self.holder = None

    def wake_deposed(self):
        if self.deposed:
            try:
                self.deposed.pop().decide(inputs.Draining())
            except LeaseLost:
                return

    def settle(self):
        for _ in range(500):
            self.clock += timedelta(minutes=2)
            if not self.active:
                self.db.execute("UPDATE schedule SET due_ms = 0")
            if not self.active and not self.claim(room=1):
                return
            self.read_mail()
            if self.active:
                self.active.work(calm=True)
        promise(3, False, "the session never comes to rest")

    # Checks

    def check_commit(self, input, decision):
        """An ending must name the cause that was really there."""
        items = self.holder.mailbox.items.values()
        causes = {
            "user_stop": any(outcome == Outcome("applied") for outcome in decision.consumed.values()),
            "user_message": any(getattr(item, "mode", "") in ("interrupt", "rollback") for item in items),
            "turn_lease_lost": isinstance(input, inputs.Activated),
        }
        if any(getattr(event, "applied_as", None) == "redirect" for event in decision.events):
            is_in_call = decision.state.turn.calls or (self.holder.call and self.holder.call.has_begun_call)
            promise(5, not is_in_call, "a redirect cut a call")
        for ended in (event for event in decision.events if isinstance(event, TurnEnded)):
            if isinstance(input, Interrupt):
                named = ended.source == input.source and f"({input.source})" in ended.exit_reason
                promise(3, named, f"{input.source} was booked as {ended.exit_reason}")
            elif ended.source:
                promise(3, causes.get(ended.source), f"{ended.source} was blamed without cause")

    def check_log(self):
        events = [
            msgspec.to_builtins(decode_event(entry)) for (entry,) in self.db.execute("SELECT entry FROM log")
        ]
        promise(2, [event["seq"] for event in events] == list(range(1, len(events) + 1)), "seq has gaps")
        open_turn = None
        for event in events:
            if event["type"] == "turn.started":
                promise(3, open_turn is None, "a turn began before the last had ended")
                open_turn = event["turn"]
            promise(3, event.get("turn", open_turn) == open_turn, "an event came outside of its turn")
            if event["type"] == "turn.ended":
                open_turn = None
        promise(3, open_turn is None, "a turn never ended")
        asked = Counter((event["turn"], call["id"]) for event in events for call in event.get("calls", ()))
        results = Counter(
            (event["turn"], event["call"]) for event in events if event["type"] == "tool.finished"
        )
        promise(4, asked == results, "a call has not exactly one result")
        for message in self.accepted:
            fates = [event for event in events if event.get("message") == message]
            promise(1, len(fates) == 1, f"{message} has {len(fates)} fates")
            receipt = self.receipt(message)
            matches = (fates[0]["type"], fates[0].get("turn")) == (f"message.{receipt.state}", receipt.turn)
            promise(1, matches, f"the receipt of {message} is wrong")
            as_asked = (receipt.state == "dropped") == (message in self.must_drop)
            promise(1, as_asked, f"{message} was {receipt.state} against the user's wish")
        return events
