import pytest

from actors.policies.completion.requirements import READ_AT_EACH_END
from tests.actors.policies.completion.situations import FAIL, PASS, gate_after, ran, read, wrote

TESTS, FILE = "Run the tests.", "Create a.py."


@pytest.mark.parametrize(
    ("message", "deeds", "status"),
    [
        ("Hello.", [], "unverified"),
        ("Hello.", [PASS], "verified"),
        ("Hello.", [FAIL], "failed"),
        ("Hello.", [PASS, wrote("a.py")], "unverified"),
        ("Hello.", [wrote("a.py", "denied")], "unverified"),
        (TESTS, [], "blocked"),
        (TESTS, [FAIL, PASS], "verified"),
        (TESTS, [PASS, FAIL], "failed"),
        (TESTS, [FAIL, ran("pytest || true")], "failed"),
        (TESTS, [ran("pytest | tail")], "blocked"),
        (TESTS, [ran("pytest --collect-only")], "blocked"),
        (TESTS, [ran("echo 3 passed", output="3 passed")], "blocked"),
        (TESTS, [ran("pytest", status="yielded_to_background")], "blocked"),
        (TESTS, [ran("pytest", status="cancelled")], "blocked"),
        (TESTS, [PASS, wrote("a.py")], "blocked"),
        (TESTS, [PASS, ran("echo 1 > a.py; false", 1)], "blocked"),
        (TESTS, [PASS, read("a.py"), wrote("a.py", "error"), wrote("a.py", "denied")], "verified"),
        (TESTS, [ran("echo 1 > a.py && pytest")], "verified"),
        (TESTS, [ran("pytest", status="denied")], "awaiting_user"),
        (TESTS, [ran("pytest", status="denied"), PASS], "verified"),
        (FILE, [wrote("a.py")], "satisfied"),
        (FILE, [wrote("src/a.py")], "satisfied"),
        (FILE, [wrote("data.py")], "blocked"),
        (FILE, [wrote("a.py", "error")], "blocked"),
        (FILE, [PASS], "blocked"),
        (FILE, [wrote("a.py", "denied")], "awaiting_user"),
        (FILE, [wrote("b.py", "denied")], "blocked"),
        (FILE, [wrote("b.py", "denied"), wrote("a.py")], "satisfied"),
        ("Delete the build folder.", [ran("rm -r build", status="denied")], "awaiting_user"),
    ],
)
def test_the_decision_follows_the_evidence(message, deeds, status):
    completion = gate_after(deeds, message).decide("answered")
    assert completion.status == status
    assert completion.can_complete == (status in ("verified", "satisfied", "unverified"))
    assert (completion.notice is None) == completion.can_complete == (not completion.missing)


@pytest.mark.parametrize(("ending", "status"), [("provider_failed", "failed"), ("out_of_steps", "exhausted")])
def test_a_bad_ending_outranks_a_pass(ending, status):
    completion = gate_after([PASS], TESTS).decide(ending)
    assert (completion.status, completion.can_complete) == (status, False)


def test_the_notice_says_all_that_is_missing():
    notice = gate_after([], FILE, TESTS).decide("answered").notice
    assert notice == "The task is incomplete: a.py was not written; the tests were not run."


def test_a_long_message_is_read_at_both_ends_and_its_code_stays_code():
    pasted = "x = 1\n" * READ_AT_EACH_END
    message = f"Create a.py.\n{pasted}```\n{pasted}Create b.py.\n```\nCreate c.py."
    missing = gate_after([], message).decide("answered").missing
    assert missing == ("a.py was not written", "c.py was not written")
