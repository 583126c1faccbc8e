"""The five promises in docs/architecture.md hold for every seed, and breaking any of them is noticed."""

from collections import Counter

import pytest

from actors.session import mailbox
from actors.session.core import open_calls
from actors.session.core.decide import _Transition
from actors.session.core.endings import Interrupt
from actors.session.core.mail import Outcome
from persistence.sqlite.reads import ActorRow
from tests.simulation.world import BrokenPromise, ExternalHolder, Holder, World

SEEDS, STEPS = range(300), 150


def explore(holder=Holder):
    seen = Counter()
    for seed in SEEDS:
        try:
            events = World(seed, holder).run(STEPS)
        except Exception as error:
            error.add_note(f"replay with World({seed}, {holder.__name__}).run({STEPS})")
            raise
        seen.update(
            event.get(key) for event in events for key in ("type", "as", "source", "status", "reason")
        )
    return seen


def test_the_promises_hold():
    seen = explore()
    hard_cases = [
        *("redirect", "steer", "withdrawn", "unknown", "cancelled", "failed", "turn.resumed"),
        *(
            "approval.resolved",
            "denied",
            "process.ended",
            "history.compacted",
            "history.undone",
            "history.rolled_back",
        ),
        *("user_stop", "user_message", "turn_liveness_watchdog", "turn_lease_lost", "gateway_shutdown"),
    ]
    assert [case for case in hard_cases if seen[case] < 10] == []


def test_the_promises_hold_for_an_external_agent():
    seen = explore(ExternalHolder)
    hard_cases = ["redirect", "steer", "unknown", "cancelled", "denied", "turn.resumed", "gateway_shutdown"]
    assert [case for case in hard_cases if seen[case] < 10] == []


real_end_turn = _Transition.end_turn


def forget_unread_steers(self, ending, *evaluation):
    for position, _ in self.waiting(["steer"]):
        self.consume(position, Outcome("applied"))
    real_end_turn(self, ending)


def blame_the_user(self, ending, *evaluation):
    real_end_turn(self, Interrupt("user_stop") if isinstance(ending, Interrupt) else ending)


def end_twice(self, ending, *evaluation):
    real_end_turn(self, ending)
    self.emit(self.events[-1])


@pytest.mark.parametrize(
    ("number", "target", "name", "sabotage"),
    [
        (1, _Transition, "end_turn", forget_unread_steers),
        (1, mailbox, "_would_defy_a_stop", lambda event: False),
        (2, ActorRow, "is_held_by", lambda row, lease: True),
        (3, _Transition, "end_turn", blame_the_user),
        (3, _Transition, "end_turn", end_twice),
        (4, open_calls, "cancel", lambda builder, call, ending: None),
        (5, open_calls, "running_here", lambda builder: []),
    ],
    ids=["lost steer", "overtaken stop", "no fencing", "wrong source", "two endings", "no result", "rerun"],
)
def test_a_broken_promise_is_caught(monkeypatch, number, target, name, sabotage):
    monkeypatch.setattr(target, name, sabotage)
    with pytest.raises(BrokenPromise, match=f"promise {number}"):
        explore()
