"""The time in the prompt, and the recipe for a personal assistant."""

import re

from gateway.clock.briefing import TimeStamps
from gateway.wiring import load_config
from tests.support.daemon import wait_until
from tests.support.examples import start_example
from tests.support.platforms.telegram import Telegram


def test_a_stamp_follows_summer_time():
    stamp = TimeStamps("Europe/Berlin")
    assert stamp("2030-01-01T23:30:59.000+00:00") == "[Time: Wednesday 2030-01-02T00:30+01:00]"
    assert stamp("2030-07-01T10:00:00.000+00:00") == "[Time: Monday 2030-07-01T12:00+02:00]"


def test_the_agent_with_no_file_has_memory_and_the_clock(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    monkeypatch.setenv("TURNKEEPER_MODEL", "m")
    clock, memory = load_config(None).agents["default"].equipment()
    assert clock.briefer and [tool.schema.name for tool in memory.tools] == ["memory"]


def test_the_time_is_in_no_transcript_and_earlier_prompts_stay_as_they_were(start, model):
    model.always_answer()
    daemon = start({"agents.default.clock": True, "agents.default.timezone": "asia/tokyo"})
    session = daemon.session()

    def ask():
        session.ask("When?")
        return model.calls[-1].body["messages"]

    first = ask()
    assert "Asia/Tokyo" in first[0]["content"] and "+09:00]" in str(first[1])
    assert ask()[:2] == first and "+09:00" not in str([session.get("/transcript"), session.events()])
    assert "Asia/Kolkata" in session.request("PUT", timezone="Kolkata").text
    assert session.request("PUT", timezone="Asia/Kolkata").json()["timezone"] == "Asia/Kolkata"
    moved = ask()
    assert re.findall(r"\+\d\d:\d\d", str(moved)) == ["+05:30"] * 3
    daemon.kill()
    daemon.start()
    assert ask()[: len(moved)] == moved


def test_the_personal_assistant(daemons, model, tmp_path):
    (tmp_path / "skills").mkdir()
    with Telegram() as telegram:
        alice, daemon = telegram.alice, daemons()
        dm, group = telegram.direct(alice), telegram.group()
        daemon.env |= {"TELEGRAM_TOKEN": telegram.settings["token"], "MY_TELEGRAM_ID": str(alice.id)}
        address = f'type = "telegram"\napi_url = "{telegram.settings["api_url"]}"'
        start_example("assistant.md", daemon, model, replacing={'type = "telegram"': address})

        def sees(words):
            wait_until(lambda: any(words in message.text for message in telegram.shown(dm)))

        telegram.say(dm, alice, "/timezone Asia/Tokyo")
        telegram.say(dm, alice, "I am allergic to walnuts. Remind me of the dentist.")
        model.next().use(
            ("memory", {"action": "add", "text": "Allergic to walnuts."}),
            ("schedule", {"prompt": "Dentist.", "at": "2999-01-01T09:00"}),
        )
        call = model.next()
        assert "2999-01-01T09:00:00+09:00" in call.texts("tool")[1]
        call.answer("Done.")
        sees("Done.")
        assert "walnuts" in daemon.http.get(f"/v1/memories?sender=tg:{alice.id}").text

        daemon.http.post("/v1/jobs/morning/runs", json={}).raise_for_status()
        model.next().answer("Rain at noon.")
        session = daemon.session(f"tg:{alice.id}")
        session.wait_for("history.imported")
        telegram.say(dm, alice, "Tell me more.")
        call = model.next()
        assert "Rain at noon." in call.texts("assistant")
        assert "walnuts" in call.texts("system")[0]
        telegram.say(group, alice, "Dinner?", mention=True)
        assert b"walnuts" not in model.next().raw
