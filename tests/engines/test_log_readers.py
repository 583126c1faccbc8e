"""What reads a log copes with an external agent's: calls that overlap steps, and an interim answer."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from rich.console import Console

from gateway.cli.chat_view import ChatView
from tests.support.agents import scripted
from tests.support.daemon import run_command, wait_until
from tests.support.model_server import assert_valid_history
from tests.support.platforms.telegram import Telegram


@pytest.fixture
def daemon(start, model):
    return start(scripted.settings(model))


def test_the_transcript_why_and_replay(daemon, model, tmp_path):
    session = daemon.session()
    session.send("Go.")
    scripted.play_a_steered_turn(model, session)

    transcript = session.request("GET", "/transcript")
    messages = transcript.json()["messages"]
    assert_valid_history(messages)
    assert [message["content"] for message in messages] == [
        *("Go.", "Trying slow.", "slow result", "Trying quick.", "quick result"),
        *("First answer.", "And then?", "Second answer."),
    ]
    paged, page = [], {"next": len(session.events()) + 1}
    while page.get("next"):
        page = session.get(f"/transcript?limit=1&before={page['next']}")
        assert_valid_history(page["messages"])
        paged[:0] = page["messages"]
    assert paged == messages

    story = daemon.command("why", "s").stdout
    assert 'said "First answer.". The turn went on.' in story and story.count("The call succeeded") == 2

    (saved := tmp_path / "saved.json").write_text(transcript.text)
    replayed = run_command(tmp_path, "replay", saved, "--json")
    assert replayed.returncode == 0, replayed.stderr


def test_the_terminals_chat_shows_each_text_once(daemon, model):
    session, written = daemon.session(), []
    view, live = ChatView(Console(), written.append), session.live()
    session.send("Go.")
    scripted.play_a_steered_turn(model, session)
    for event in live.until("turn.ended"):
        view.show(event)
    texts = re.findall(r"Trying \w+|\w+ answer", "".join(written))
    assert texts == ["Trying slow", "Trying quick", "First answer", "Second answer"]


def test_a_whole_completion_has_the_answer_that_a_steer_followed(daemon, model):
    body = {"model": "default", "messages": [{"role": "user", "content": "Go."}]}
    with ThreadPoolExecutor() as threads:
        response = threads.submit(daemon.http.post, "/v1/chat/completions", json=body)
        [listed] = wait_until(lambda: daemon.http.get("/v1/sessions").json()["sessions"])
        scripted.play_a_steered_turn(model, daemon.session(listed["id"]))
    assert response.result().json()["choices"][0]["message"]["content"] == "First answer.\n\nSecond answer."


def test_a_chat_gets_each_remark_and_answer_once(start, model):
    with Telegram() as platform:
        channel = platform.settings | {"allow": [platform.alice.id]}
        start(scripted.settings(model) | {f"channels.chat.{key}": value for key, value in channel.items()})
        wait_until(lambda: platform.connected)
        chat = platform.direct(platform.alice)

        def shown(words=""):
            return [message.text for message in platform.shown(chat) if words in message.text]

        platform.say(chat, platform.alice, "Go.")
        run = scripted.begin_run(model)
        platform.say(chat, platform.alice, "/steer And then?")
        wait_until(lambda: shown("Received."))
        scripted.answer(scripted.overlap_two_calls(run), "First answer.")
        scripted.answer(scripted.begin_run(model), "Second answer.")
        wait_until(lambda: "Second answer." in shown())
        assert shown()[1:] == ["Trying slow.", "Trying quick.", "First answer.", "Second answer."]
    assert platform.violations == []
