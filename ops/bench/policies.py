"""How the policies' time grows with their input."""

import time

from actors.call_profile import CallProfile, FinishedCall
from actors.policies.completion.gate import Gate
from actors.policies.routing import TierRouter

DECISIONS = 1000
PARAGRAPH = "The parser reads lines. I ran the tests and they passed.\n```\nx = 1\n```\nIf it fails, retry. "


def routing() -> str:
    output = "a line of output\n" * 200 + "Traceback (most recent call last):\n"
    router, step, figures = TierRouter("efficient", 0.5), 0, []
    for history in (10, 10_000):
        while step < history:
            router.witness(
                FinishedCall("shell", CallProfile("other", "high"), "error", 1, output, step := step + 1)
            )
        started = time.process_time()
        for _ in range(DECISIONS):
            router.choose(step + 1)
        figures.append(f"{(time.process_time() - started) * 1000 / DECISIONS:.3f} ms after {history} calls")
    return "a decision takes " + ", and ".join(figures)


def gate() -> str:
    figures = []
    for size in (10_000, 100_000, 1_000_000):
        answer, claims = (PARAGRAPH * (size // len(PARAGRAPH) + 1))[:size], Gate().filter()
        started = time.process_time()
        shown = (
            "".join(claims.feed(answer[start : start + 20]) for start in range(0, size, 20)) + claims.finish()
        )
        figures.append(f"{(time.process_time() - started) * 1000:.0f} ms for {size // 1000} KB")
        assert "tests and they passed" not in shown and "The parser reads" in shown
    return ", ".join(figures)
