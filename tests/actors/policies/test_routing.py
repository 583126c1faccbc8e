from itertools import pairwise, product

import pytest

from actors.call_profile import FinishedCall
from actors.policies.routing import HOLD_STEPS, TierRouter
from actors.tools.analysis.profiles import shell_profile

CALLS = {
    "r": (shell_profile("cat a", "/w"), "ok", 0, ""),
    "w": (shell_profile("echo 1 > a", "/w"), "ok", 0, ""),
    "p": (shell_profile("pytest", "/w"), "ok", 0, ""),
    "f": (shell_profile("pytest", "/w"), "error", 1, ""),
    "t": (shell_profile("./run", "/w"), "error", 1, "Traceback (most recent call last):"),
    "m": (shell_profile("./run", "/w"), "error", 137, "out of memory"),
}


def finished(letter, step):
    return FinishedCall("shell", *CALLS[letter], step)


def routes(start, letters, threshold=0.5):
    """The route after each call, with one call a step."""
    router, chosen = TierRouter(start, threshold), []
    for step, letter in enumerate(letters, 1):
        router.witness(finished(letter, step))
        chosen.append(router.choose(step + 1))
    return chosen


@pytest.mark.parametrize(
    ("start", "letters", "tier", "reason"),
    [
        ("efficient", "m", "capable", "override"),
        ("efficient", "mwp", "capable", "override"),
        ("efficient", "mwww", "efficient", "signals"),
        ("capable", "wp", "efficient", "tests_passed"),
        ("capable", "wrrrp", "efficient", "tests_passed"),
        ("capable", "wfp", "efficient", "tests_passed"),
        ("capable", "p", "capable", "default"),
        ("capable", "pw", "capable", "default"),
        ("capable", "wpt", "capable", "default"),
        ("capable", "w", "capable", "default"),
        ("capable", "ww", "efficient", "signals"),
        ("efficient", "t", "efficient", "default"),
        ("efficient", "rrrr", "efficient", "default"),
        ("efficient", "rrf", "capable", "signals"),
        ("efficient", "ttt", "capable", "signals"),
        ("capable", "wwttt", "capable", "signals"),
    ],
)
def test_the_first_rule_that_matches_wins(start, letters, tier, reason):
    route = routes(start, letters)[-1]
    assert (route.tier, route.reason) == (tier, reason)


def test_the_threshold_decides_what_is_enough():
    assert [routes("efficient", "t", limit)[-1].tier for limit in (0.4, 0.5)] == ["capable", "efficient"]


@pytest.mark.parametrize("start", ["capable", "efficient"])
def test_a_score_of_zero_has_no_sign(start):
    route = TierRouter(start, 0).choose(1)
    assert (route.tier, route.reason) == (start, "default")


@pytest.mark.parametrize("start", ["capable", "efficient"])
@pytest.mark.parametrize("cycle", ["wr", "wwrr", "wf", "wt", "wwwf", "trrr", "mrrr", "wprrr"])
def test_a_steady_rhythm_switches_once_at_most(start, cycle):
    tiers = [start, *(route.tier for route in routes(start, cycle * 10))]
    assert sum(before != after for before, after in pairwise(tiers)) <= 1


def test_a_won_tier_is_held_and_then_given_up():
    reasons = [route.reason for route in routes("efficient", "m" + "r" * (HOLD_STEPS + 3))]
    assert reasons == ["override"] * 3 + ["signals"] * HOLD_STEPS + ["default"]


def test_the_reported_score_always_explains_the_route():
    for start, letters in product(["capable", "efficient"], product("rwpft", repeat=4)):
        route = routes(start, letters)[-1]
        if route.reason == "signals":
            assert route.signals.score * (1 if route.tier == "capable" else -1) >= 0.5
        if route.reason == "default":
            assert route.tier == start and abs(route.signals.score) < 0.5


def test_half_a_batch_wins_nothing():
    router = TierRouter("capable", 0.5)
    for letter, step in zip("wwrrr", [1, 1, 1, 1, 2], strict=True):
        router.witness(finished(letter, step))
    assert router.choose(3).reason == "default"


def test_a_compaction_is_fresh_until_the_next_call():
    router = TierRouter("efficient", 0.5)
    router.compacted()
    assert [(route.tier, route.reason) for route in map(router.choose, (1, 1))] == [
        ("capable", "override")
    ] * 2
    router.witness(finished("r", 1))
    assert router.choose(2).tier == "efficient"


def test_a_router_that_was_never_asked_chooses_the_same():
    letters = "wwrrtrrwprr"
    for length, expected in enumerate(routes("capable", letters), 1):
        rebuilt = TierRouter("capable", 0.5)
        for step, letter in enumerate(letters[:length], 1):
            rebuilt.witness(finished(letter, step))
        assert rebuilt.choose(length + 1) == expected
