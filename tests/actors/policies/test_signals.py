import pytest

from actors.call_profile import FinishedCall
from actors.policies.signals import Reading, read_call, summarize
from actors.session.core.policy_records import Signals
from actors.tools.analysis.profiles import shell_profile

READ, WRITE = Reading(0, None, wrote=False, read=True), Reading(0, None, wrote=True, read=False)
OTHER = Reading(0, None, wrote=False, read=False)


def read(command, output="", exit_code=0, status=None):
    status = status or ("ok" if exit_code == 0 else "error")
    return read_call(FinishedCall("shell", shell_profile(command, "/w"), status, exit_code, output, 1))


@pytest.mark.parametrize(
    ("output", "exit_code", "severity"),
    [
        ("RuntimeError: CUDA out of memory.", 1, 1.0),
        ("Traceback (most recent call last):\nConnectionRefusedError: [Errno 111]", 1, 1.0),
        ("write: No space left on device", 1, 1.0),
        ("Traceback (most recent call last):\nKeyError: 1", 1, 0.7),
        ("sh: 1: foo: not found\r\nmake: *** Error 127", 2, 0.7),
        ("cat: a: No such file or directory", 1, 0.7),
        ("TypeError: x\n    at main (/app/a.js:3:9)", 1, 0.7),
        ("[The command timed out after 5 s, and was killed.]", None, 0.7),
        ("", 124, 0.7),
        ("", 127, 0.7),
        ("", 1, 0.3),
        ("plugins: timeout-2.4\nFAILED test_out_of_memory, test_zoom_killer", 1, 0.3),
        ("`old` occurs 2 times", None, 0.3),
        ("out of memory\nTraceback (most recent call last):", 0, 0),
        ("x\n" * 100_000 + "out of memory", 1, 1.0),
    ],
    ids=lambda value: str(value)[:30],
)
def test_severity(output, exit_code, severity):
    assert read("./run", output, exit_code).severity == severity


@pytest.mark.parametrize("status", ["ok", "yielded_to_background", "denied", "cancelled", "unknown"])
def test_only_a_failure_has_a_severity(status):
    assert read("./run", "timed out: out of memory", None, status).severity == 0


def test_a_wait_brings_the_failure_of_its_process():
    assert read("./run", "", 2, "ok").severity == 0.3


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "passed"),
    [
        ("pytest", "", 0, True),
        ("pytest", "error: expected by this test\n3 passed, 1 xfailed", 0, True),
        ("pytest", "3 passed", 1, False),
        ("make test", "2 failed, 3 passed", 0, False),
        ("cargo test | tail", "test error::tests::a ... ok\ntest result: ok. 1 passed; 0 failed", 0, True),
        ("cargo test | tail", "1 passed; 0 failed\nerror: could not compile", 0, False),
        ("pytest | tail", "10 failed, 3 passed in 1s", 0, False),
        ("pytest | tail", "\x1b[31m1 failed\x1b[0m, 3 passed in 1s", 0, False),
        ("go test ./... || true", "ok  a 0.1s\n--- FAIL: TestB", 0, False),
        ("pytest --collect-only", "3 tests collected", 0, None),
        ("echo 3 passed", "3 passed", 0, None),
    ],
)
def test_tests_passed(command, output, exit_code, passed):
    assert read(command, output, exit_code).tests_passed is passed


def test_tests_that_still_run_have_no_verdict():
    assert read("pytest", "3 passed", None, "yielded_to_background").tests_passed is None


def test_only_a_write_that_worked_is_production():
    assert [read("echo 1 > a", "", code).wrote for code in (0, 1)] == [True, False]


@pytest.mark.parametrize(
    ("recent", "step", "signals"),
    [
        ([], 1, Signals()),
        ([READ, READ], 3, Signals()),
        ([OTHER, READ, OTHER], 4, Signals(exploring=True)),
        ([OTHER] * 3, 4, Signals(spinning=True)),
        ([WRITE, READ, OTHER], 9, Signals(production=1 / 3)),
        ([read("pytest"), read("pytest", "", 1)], 3, Signals(severity=0.3)),
        ([read("pytest", "", 1), read("pytest")], 3, Signals(severity=0.3, tests_passed=True)),
    ],
)
def test_a_window(recent, step, signals):
    assert summarize(recent, step) == signals
