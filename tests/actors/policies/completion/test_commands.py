import pytest

from actors.call_profile import CallProfile, FinishedCall
from tests.actors.policies.completion.situations import PASS, ran, shown

INSTALL = ran("pip install requests")


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("I ran `npm run build`.", "cd web && CI=1 npm run --silent build 2>&1 | tail"),
        ("I ran `ruff check .`.", "uv run ruff check src"),
        ("I ran `python3 tools/gen.py`.", "python tools/gen.py --all"),
        ("I ran `git status`.", "git -C app status --short"),
        ("I ran `tsc --noEmit`.", "npm run typecheck"),
        ("I ran mypy.", ".venv/bin/python -m mypy ."),
        ("I committed it.", "git add . && git commit -m x && pytest"),
        ("I committed it.", "bash -c 'git commit -m x'"),
        ("I pushed the branch.", "git push -u origin fix"),
        ("I restarted the service.", "systemctl restart app"),
        ("I ran the migrations.", "alembic upgrade head"),
        ("The build succeeded.", "cargo test"),
        ("Lint: clean", "make lint"),
    ],
)
def test_a_claim_needs_its_own_command(text, command):
    assert (shown(text, [INSTALL, PASS]), shown(text, [ran(command)])) == ("", text)


@pytest.mark.parametrize(
    "finished",
    [
        ran("./release.sh"),
        ran("make release"),
        ran("python tools/ship.py"),
        FinishedCall("ship", CallProfile("other", "high"), "ok", None, "", 1),
        FinishedCall(
            "delegate", CallProfile("write", "medium", ("a.py",)), "ok", None, "", 1, effect_was_seen=True
        ),
    ],
)
def test_what_is_unknown_may_have_done_anything(finished):
    text = "I ran `npm run build`. I committed it. I restarted the service."
    assert shown(text, [finished]) == text


@pytest.mark.parametrize(
    "finished", [ran("git commit -m x", 1), ran("echo git commit"), ran("git add ."), ran("npm run build")]
)
def test_a_commit_must_have_been_made(finished):
    assert shown("I committed it.", [finished]) == ""


def test_a_chain_that_failed_may_have_got_as_far_as_its_last_command():
    text = "I committed it. I ran `git push`. I pushed it."
    assert shown(text, [ran("git commit -m x && git push", 1)]) == "I committed it. I ran `git push`. "


def test_a_vague_change_may_be_to_the_code_that_the_answer_showed():
    claim = "I renamed `tmp` to `buffer`."
    text = f"```\nbuffer = 1\n```\n{claim}"
    assert (shown(claim), shown(text), shown(text, chunk=1)) == ("", text, text)


@pytest.mark.parametrize("command", ["pip install httpx==0.27", "pip install -r requirements.txt", "uv sync"])
def test_a_package_needs_an_install_that_could_have_brought_it(command):
    claim = "I installed `httpx`."
    assert (shown(claim, [INSTALL]), shown(claim, [ran(command)])) == ("", claim)


def test_an_install_alone_explains_no_other_work():
    claim = "I ran the downloader."
    assert (shown(claim, [INSTALL]), shown(claim, [INSTALL, ran("./download")])) == ("", claim)
