"""How the policies' time grows with their input."""

import gc
import time
from collections.abc import Callable

from actors.call_profile import CallProfile, FinishedCall
from actors.policies.completion.claim_filter import ClaimFilter
from actors.policies.completion.gate import Gate
from actors.policies.routing import TierRouter
from actors.session.draft import SLICE
from actors.tools.analysis.profiles import shell_profile

DECISIONS = 1000
SIZE = 1_000_000
DELTA = 16
SHAPES: dict[str, Callable[[int], str]] = {
    "prose": lambda n: (
        f"The parser reads line {n}. It was written with care.\n```\nx = {n}\n```\nIf it fails, retry. "
    ),
    "short lines": lambda n: "a\n",
    "numbered lines": lambda n: f"{n}\n",
    "no punctuation": lambda n: f"passed {n} and ",
    "one claim": lambda n: "I ran the tests. ",
    "distinct claims": lambda n: f"Fixed {n}.py\n",
    "a false report": lambda n: f"- the {n}\n" if n else "I fixed the bug.\n",
    "clauses": lambda n: f"ok {n}, ",
    "short sentences": lambda n: f"a{n}. ",
    "headings": lambda n: f"# {n}:\n",
    "backticks": lambda n: f"`ed{n}` ``",
    "quotes": lambda n: f"\"“'{n} fixed. ",
    "long tokens": lambda n: f"fixed/{n}.a",
}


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
    """For each shape of text, as an answer that streams and as a request."""
    gc.freeze()  # As the daemon does, or a collection would walk every imported module.
    figures = []
    for name, unit in SHAPES.items():
        text = "".join(map(unit, range(SIZE // len(unit(0)))))[:SIZE]
        watching = Gate()
        watching.offer(["shell", "send_email"])
        hearing_s = _cpu_s(watching.hear, text)
        claims = watching.filter()
        slices = [text[start : start + SLICE] for start in range(0, len(text), SLICE)]
        holds = [_cpu_s(_stream, claims, part) for part in slices]
        figures.append(
            f"{name}: {sum(holds):.2f} s for 1 MB, {max(holds) * 1000:.0f} ms at once,"
            f" {hearing_s * 1000:.0f} ms as a request"
        )
    return "\n  ".join(["", *figures, f"a long record: {_longest_witness_s() * 1000:.1f} ms for one call"])


def _stream(claims: ClaimFilter, text: str) -> None:
    for start in range(0, len(text), DELTA):
        claims.feed(text[start : start + DELTA])


def _longest_witness_s() -> float:
    watching, holds = Gate(), []
    for n in range(2000):
        script = (
            f"python check_{n}.py && " * 30 + f"echo {n} > {n}.py && pytest"
            if n % 100 == 0
            else f"pytest t{n}"
        )
        call = FinishedCall("shell", shell_profile(script, "/w"), "ok", 0, f"{n} passed\n" * 5000, n, script)
        holds.append(_cpu_s(watching.witness, call))
    return max(holds)


def _cpu_s(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started
