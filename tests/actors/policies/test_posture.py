import pytest

from actors.policies.posture import Posture, Stance, Triggers, only_announces
from actors.policies.streak import Streak


@pytest.mark.parametrize(
    ("answer", "announces"),
    [
        ("Now I will run the tests:", True),
        ("That failed. Let me check the log.", True),
        ("Okay, I\u2019ll start by reading a.py...", True),
        ("Done. Let me know if you need more.", False),
        ("I will not do that.", False),
        ("I'll delete it if you confirm.", False),
        ("Let me see: the answer is 4.", False),
        ("I will run them. They passed.", False),
        ("", False),
        ("I'll fix the parser.", True),
        ("Next I will untangle it.", True),
        ("Running the tests now:", True),
        ("It is Paris. Let's hope the weather holds!", False),
        ("Got it. I'll use metric units from now on.", False),
        ("I'll check again tomorrow.", False),
        ("Running helps.", False),
    ],
)
def test_what_only_announces(answer, announces):
    assert only_announces(answer) == announces


def test_nothing_gets_weaker():
    assert Stance(160, "high", True).at_least(Stance(80, None, False)) == Stance(160, "high", True)
    assert Stance(30, "low", False).at_least(Stance(80, None, True)) == Stance(80, None, True)


@pytest.mark.parametrize(
    ("own_limit", "is_trigger", "steps", "due"),
    [(80, True, 29, None), (80, True, 30, "max_steps"), (80, False, 30, None), (30, True, 30, None)],
)
def test_the_step_limit_escalates_only_to_more_steps(own_limit, is_trigger, steps, due):
    posture = Posture(
        Stance(own_limit, "high", True), Stance(30, "low", False), Triggers(max_steps=is_trigger)
    )
    posture.stepped(steps)
    assert posture.due == due


def test_timings_do_not_make_a_failure_another():
    streak = Streak().after("shell", "error", 1, "1 failed in 0.31s").after("shell", "denied", None, "")
    assert streak.after("shell", "error", 1, "1 failed in 0.52s").length == 2
    assert streak.after("shell", "error", 1, "2 failed in 0.52s").length == 1
