"""The turn view's folding: by table, and through a `Follower` whose notices are cut and lost by a seed."""

import random

import msgspec
import pytest
from msgspec.structs import replace

from actors.conversation import ToolCall, Usage
from actors.session.core import events
from actors.session.core.events import Delta
from actors.session.follower import Follower, Notice
from actors.session.view.fold import NeverApplied, TurnFold
from actors.session.view.parts import EndingPart, ReasoningChunk, TextChunk
from actors.session.view.reader import TurnView
from persistence.logs import LogPage

ENDED = events.TurnEnded("t", "completed", "answered", "", Usage(), 1)
ENDING = EndingPart(ENDED, Usage(), "stop")
APPLIED = events.MessageApplied("t", "m", "turn", "Hello.", "user")
STARTED = events.ToolStarted("t", "c", "shell", {}, None)
ASKED = events.ApprovalRequested("t", "a", "c", "shell", {}, None, None, None)
FINISHED = events.ToolFinished("t", "c", "ok", "")
UNVERIFIED = events.CompletionDecided("t", 2, "unverified", False, ("a test",))


def delta(text, offset=0, *, step=1, attempt=1, kind="text", turn="t"):
    return Delta(f"{kind}.delta", turn, step, attempt, offset, text)


def responded(text, *, step=1, finish="stop", calls=""):
    return events.ModelResponded(
        "t", step, "model", text, Usage(), finish, tuple(ToolCall(id, "shell", "{}") for id in calls)
    )


def text(change, text, ends_as=None, *, step=1):
    return TextChunk(step, change, text, ends_as)


CASES = {
    "streamed": (
        [delta("It "), delta("is.", 3), responded("It is."), ENDED],
        [text("begins", "It "), text("continues", "is."), text("continues", "", "answer"), ENDING],
    ),
    "an interim answer": (
        [replace(responded("It is."), interim=True)],
        [text("begins", "It is.", "interim")],
    ),
    "a call that never started is left out, though a step came between": (
        [responded("", calls="c"), responded("", step=2, calls="d"), FINISHED],
        [],
    ),
    "read from the log": ([responded("It is.")], [text("begins", "It is.", "answer")]),
    "the last deltas were lost": (
        [delta("It "), responded("It is.")],
        [text("begins", "It "), text("continues", "is.", "answer")],
    ),
    "a retry says the same": (
        [delta("It is"), delta("It ", attempt=2), delta("is so", 3, attempt=2)],
        [text("begins", "It is"), text("continues", " so")],
    ),
    "a retry says something else": (
        [delta("It is"), delta("It ", attempt=2), delta("was", 3, attempt=2)],
        [text("begins", "It is"), text("replaces", "It was")],
    ),
    "a retry says less": (
        [delta("It is so"), responded("It is")],
        [text("begins", "It is so"), text("shortens", "It is", "answer")],
    ),
    "no retry succeeds": (
        [delta("It"), ENDED],
        [text("begins", "It"), text("shortens", "", "aborted"), ENDING],
    ),
    "a redirect": (
        [responded("It", finish="aborted"), replace(APPLIED, message="n"), delta("No", step=2)],
        [text("begins", "It", "aborted"), text("begins", "No", step=2)],
    ),
    "reasoning is a block of its own": (
        [delta("Hm", kind="reasoning"), delta("It"), delta("Ah", attempt=2, kind="reasoning")],
        [ReasoningChunk(1, "begins", "Hm"), text("begins", "It"), ReasoningChunk(1, "replaces", "Ah")],
    ),
    "a remark beside a call": (
        [responded("Wait.", calls="c"), STARTED, FINISHED],
        [text("begins", "Wait.", "remark"), STARTED, FINISHED],
    ),
    "a call runs again": ([responded("", calls="c"), STARTED, STARTED, FINISHED], [STARTED, FINISHED]),
    "a call is denied": ([responded("", calls="c"), ASKED, FINISHED], [ASKED, FINISHED]),
    "a call never starts": ([responded("", calls="c"), FINISHED], []),
    "resumed in the middle of a call": ([FINISHED], [FINISHED]),
    "the gate's notice": (
        [UNVERIFIED, ENDED],
        [
            text("begins", UNVERIFIED.notice, "gate_notice", step=2),
            EndingPart(ENDED, Usage(), "stop", UNVERIFIED),
        ],
    ),
    "cut at the model's limit": (
        [responded("", finish="length"), ENDED],
        [EndingPart(ENDED, Usage(), "length")],
    ),
    "another turn": ([delta("It", turn="u"), replace(ENDED, turn="u"), events.HistoryCleared()], []),
}


@pytest.mark.parametrize(("items", "parts"), CASES.values(), ids=CASES)
def test_folding(items, parts):
    assert TurnFold(turn="t").take(items) == parts
    fold = TurnFold(turn="t")
    assert [part for item in items for part in fold.take([item])] == parts


def test_a_steers_answer_begins_where_it_is_applied():
    items = [replace(APPLIED, message="first"), responded("Before."), APPLIED, responded("After.", step=2)]
    assert TurnFold(message="m").take(items) == [text("begins", "After.", "answer", step=2)]


def test_only_its_own_message_being_dropped_ends_a_view():
    fold = TurnFold(message="m")
    assert fold.take([events.MessageDropped("other", "withdrawn")]) == []
    with pytest.raises(NeverApplied, match="withdrawn"):
        fold.take([events.MessageDropped("m", "withdrawn")])


class LossySession:
    """Plays a random turn, and stands in for both the store and the subscription of its follower."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.log, self.stored = [], {}
        self.asked_to_catch_up = False
        self.loss = self.random.choice([0, 0.2, 0.7])
        self.notices = self.play()

    def play(self):
        yield self.commit(APPLIED)
        for step in range(1, self.random.randint(2, 5)):
            for attempt in range(1, self.random.randint(2, 5)):
                # Few letters, so that retries often agree for a while.
                said = "".join(self.random.choices("aaaé🎉", k=self.random.randrange(12)))
                yield from self.stream(step, attempt, said)
            if self.random.random() < 0.2:
                break  # Every attempt has failed.
            self.stored[step] = said
            yield self.commit(responded(said, step=step, finish=self.random.choice(["stop", "aborted"])))
        self.stored[9] = UNVERIFIED.notice
        yield self.commit(replace(UNVERIFIED, step=9), ENDED)

    def stream(self, step, attempt, said):
        end = 0
        while end < len(said):
            start, self.asked_to_catch_up = 0 if self.asked_to_catch_up else end, False
            end = self.random.randint(end + 1, len(said))
            yield Notice(1, len(self.log), deltas=[delta(said[start:end], start, step=step, attempt=attempt)])

    def commit(self, *new):
        after = len(self.log)
        self.log += [replace(event, seq=seq) for seq, event in enumerate(new, after + 1)]
        return Notice(1, after, self.log[after:])

    async def receive(self):
        for notice in self.notices:
            if self.random.random() >= self.loss:
                return [msgspec.json.encode(notice)]
        return [b""]  # As when all is quiet, and the follower polls.

    async def read_log(self, address, after, *limits):
        page = self.log[after : after + self.random.randint(1, 3)]
        return LogPage(1, len(self.log), [msgspec.json.encode(event) for event in page])

    def ask_to_catch_up(self, address):
        self.asked_to_catch_up = True


async def read_blocks(session):
    """As a page would show them. It checks that each begins once, and is closed once."""
    follower = Follower(session, None, session, 0, must_exist=True, gate_notice_as_delta=False)
    view = TurnView(follower, TurnFold(message="m"))
    blocks, open_step = {}, None
    while not view.ending:
        for part in await view.receive():
            if not isinstance(part, TextChunk):
                continue
            if part.change == "begins":
                assert open_step is None and part.step not in blocks
            else:
                assert open_step == part.step
            blocks[part.step] = (blocks[part.step] if part.change == "continues" else "") + part.text
            open_step = None if part.ends_as else part.step
    assert open_step is None
    return {step: block for step, block in blocks.items() if block}


async def test_any_cut_loss_and_retry_leaves_the_stored_text_for_early_and_late_readers():
    for seed in range(1000):
        session = LossySession(seed)
        early, late = await read_blocks(session), await read_blocks(session)
        assert early == late == {step: said for step, said in session.stored.items() if said}, f"seed {seed}"
