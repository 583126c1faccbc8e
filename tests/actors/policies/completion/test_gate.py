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
        (TESTS, [ran("cd app && ./tests/runtests.py forms")], "verified"),
        (TESTS, [ran("python manage.py test"), ran("rm test_mine.py")], "verified"),
        (TESTS, [ran("python bin/test core", 1)], "failed"),
        (TESTS, [ran("/usr/bin/test -f a.py"), ran("python manage.py migrate")], "blocked"),
        (TESTS, [ran("pytest --collect-only")], "blocked"),
        (TESTS, [ran("echo 3 passed", output="3 passed")], "blocked"),
        (TESTS, [ran("pytest", status="yielded_to_background")], "blocked"),
        (TESTS, [ran("pytest", status="cancelled")], "blocked"),
        (TESTS, [PASS, wrote("a.py")], "blocked"),
        (TESTS, [PASS, ran("echo 1 > a.py; false", 1)], "blocked"),
        (TESTS, [PASS, read("a.py"), wrote("a.py", "error"), wrote("a.py", "denied")], "verified"),
        (TESTS, [ran("echo 1 > a.py && pytest")], "verified"),
        (TESTS, [PASS, wrote("docs/NOTES.md"), ran("rm reproduce_bug.py")], "verified"),
        (TESTS, [ran("pytest && echo ok > NOTES.md")], "verified"),
        (TESTS, [PASS, wrote("tests/fixtures/page.md")], "blocked"),
        (TESTS, [PASS, wrote("requirements.txt")], "blocked"),
        (TESTS, [PASS, ran("git stash")], "blocked"),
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


def test_the_notice_does_not_call_a_later_piped_pass_a_failure():
    missing = gate_after([FAIL, ran("pytest | tail", 0, "12 passed")]).decide("answered").missing
    assert missing == ("the latest test run with a usable exit code failed",)


def test_a_long_message_is_read_at_both_ends_and_its_code_stays_code():
    pasted = "x = 1\n" * READ_AT_EACH_END
    message = f"Create a.py.\n{pasted}```\n{pasted}Create b.py.\n```\nCreate c.py."
    missing = gate_after([], message).decide("answered").missing
    assert missing == ("a.py was not written", "c.py was not written")


@pytest.mark.parametrize(
    ("messages", "required"),
    [
        (["Could you fix the typo in README.md, then run `pytest -q`?"], "README.md tests"),
        (["Read a.py and create b.py based on c.py."], "b.py"),
        (["Update `a.py` and `b.py` to take a timeout."], "a.py b.py"),
        (["Create a.py that prints an error if the input is empty."], "a.py"),
        (["There is a bug in a.py. Fix it."], "a.py"),
        (["In setup.cfg, change the version."], "setup.cfg"),
        (["In app.yml, change the image to version 16."], "app.yml"),
        (["pls add flask to needs.txt"], "needs.txt"),
        (["Ann told me to clear it and update tox.ini. Should I?"], ""),
        (["Create a.py and b.py.", "Drop b.py."], "a.py"),
        (["There are warnings in app.log. Fix it."], ""),
        (["Copy a.py to b.py."], "b.py"),
        (["a.py needs to be updated."], "a.py"),
        (["Todo:\n- add a retry to a.go\n- make sure the tests pass"], "a.go tests"),
        (["Explain how to create a.py and run the tests."], ""),
        (["If the port is wrong, create b.py."], ""),
        (["Create b.py, if needed."], ""),
        (['The README says "run the tests".'], ""),
        (["Here is an example:\n- create a.py\n- run the tests"], ""),
        (["I updated a.py and ran the tests."], ""),
        (["Write a summary of report.md."], ""),
        (["Create a.py and run the tests.", "Skip the tests."], "a.py"),
        (["Run the tests.", "Don't modify the tests."], "tests"),
        (["Create a.py and b.py.", "Actually, don't create a.py."], "b.py"),
        (["Create a.py.", "Create b.py instead."], "b.py"),
        (["Create a.py and run the tests.", "Never mind."], ""),
    ],
)
def test_only_an_order_requires_something(messages, required):
    missing = gate_after([], *messages).decide("answered").missing
    assert [text.removeprefix("the ").split()[0] for text in missing] == required.split()


def test_an_earlier_turn_meets_no_requirement():
    assert gate_after([], FILE, TESTS, earlier=[wrote("a.py"), PASS]).decide("answered").status == "blocked"
