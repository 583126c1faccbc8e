"""Edit, regenerate and fork."""

import base64

import pytest

from tests.support.daemon import wait_until

PICTURE = {
    "type": "image_url",
    "image_url": "data:image/png;base64," + base64.b64encode(b"\x89PNG 1").decode(),
}


@pytest.fixture
def session(start, model):
    model.autopilot = lambda call: call.answer(f"answer {len(model.calls)}")
    session = start({"agents.default.tools": ["files"]}).session()
    session.ask("tea", id="m1")
    session.ask("Paris", id="m2")
    return session


def shown(session):
    return [message["content"] for message in session.get("/transcript")["messages"]]


def ids(session):
    return [message["id"] for message in session.get("/transcript")["messages"]]


def sibling(session, name):
    return type(session)(session._http, name)


def test_an_edit_hides_the_message_and_all_after_it(session, model):
    session.ask("When?")
    session.ask("Rome", id="m3", replaces="m2")
    assert model.calls[-1].texts("user") == ["tea", "Rome"]
    assert shown(session) == ["tea", "answer 1", "Rome", "answer 4"] and ids(session)[::2] == ["m1", "m3"]
    session.ask("coffee", replaces="m1")
    assert shown(session) == ["coffee", "answer 5"] and model.calls[-1].texts("user") == ["coffee"]


def test_an_edit_can_be_posted_again_and_undone(session):
    session.ask("Rome", id="m3", replaces="m2")
    session.send("Rome", id="m3", replaces="m2")
    session.request("POST", "/undo").raise_for_status()
    assert shown(session) == ["tea", "answer 1"] and len(session.events("turn.ended")) == 3


def test_what_cannot_be_edited_is_refused_and_changes_nothing(session, model):
    session.request("POST", "/undo").raise_for_status()
    before = session.events()
    for gone in ("m2", "never", ids(session)[1]):
        refusal = session.request("POST", "/messages", text="x", replaces=gone)
        assert refusal.status_code == 404 and gone in refusal.text
    assert session.events() == before

    model.autopilot = None
    session.send("hold")
    model.next()
    assert session.request("POST", "/messages", text="x", replaces="m1", mode="steer").status_code == 409
    assert session.request("POST", "/regenerate").status_code == 409


def test_an_edit_that_waits_for_a_slot_does_not_hide_a_later_interrupt(start, model):
    daemon = start({"server.max_running_turns": 1})
    (session := daemon.session()).send("Paris", id="m1")
    model.next().answer()
    session.ending()
    daemon.session("other").send("Keep the slot.")
    holding = model.next()
    session.send("Rome", "queue", replaces="m1")
    session.send("By train.", "interrupt")
    model.always_answer()
    holding.answer()
    wait_until(lambda: not session.get()["busy"])
    assert shown(session) == ["Rome", "By train.", "ok"]


def test_regenerating_asks_the_same_again(session, model):
    session.ask(
        None, content=[{"type": "text", "text": "See"}, PICTURE], id="m3", sender="ada", metadata={"a": 1}
    )
    for _ in range(2):
        assert session.request("POST", "/regenerate", id="again").status_code == 202
        session.ending(4)
    assert len(model.calls) == 4 and model.calls[3].body["messages"] == model.calls[2].body["messages"]
    assert ids(session)[::2] == ["m1", "m2", "m3"] and shown(session)[-1] == "answer 4"
    assert session.events("message.applied")[-1]["metadata"] == {"a": 1}
    session.ask("Rome", replaces="m3")
    assert shown(session)[-2:] == ["Rome", "answer 5"] and len(shown(session)) == 6


def test_there_is_nothing_to_regenerate_in_an_empty_conversation(session):
    session.request("POST", "/commands", text="/new")
    assert session.request("POST", "/regenerate").status_code == 404


def test_a_fork_has_the_same_conversation_and_goes_its_own_way(start, model, store_url):
    session = start({"store.url": store_url, "agents.default.tools": ["files"]}).session()
    session.request("PUT", instructions="Be brief.", title="Trip")
    session.send(None, content=[{"type": "text", "text": "See"}, PICTURE], id="m1", sender="ada")
    model.next().use("write_file", path="a", content="x")
    model.next().answer("Saved.")
    session.ending()
    model.always_answer()

    made = session.request("POST", "/fork", to="copy")
    assert (
        made.status_code == 201
        and made.json().items() >= {"id": "copy", "title": "Trip", "owner": "ada", "state": "idle"}.items()
    )
    copy = sibling(session, "copy")
    assert copy.get("/transcript") == session.get("/transcript")
    session.ask("And?")
    session.request("DELETE")
    copy.ask("And?")
    assert model.calls[-1].body["messages"] == model.calls[-2].body["messages"]
    copy.ask("Anew", replaces="m1")
    assert shown(copy) == ["Anew", "ok"]


def test_a_fork_ends_before_the_message_that_it_names(session):
    for before, expected in ("m2", ["tea", "answer 1"]), ("m1", []), (ids(session)[1], ["tea"]):
        session.request("POST", "/fork", to=before, before=before).raise_for_status()
        assert shown(sibling(session, before)) == expected
    assert sibling(session, "m2").request("POST", "/commands", text="/last").json()["reply"] == "answer 1"


def test_a_fork_that_is_refused_makes_nothing(session):
    assert session.request("POST", "/fork", to="s").status_code == 409
    assert session.request("POST", "/fork", to="a/b").status_code == 400
    assert session.request("POST", "/fork", to="copy", before="never").status_code == 404
    assert sibling(session, "copy").request("GET").status_code == 404 and len(shown(session)) == 4


def test_a_fork_of_too_much_text_is_refused_with_the_limit(start, model):
    model.autopilot = lambda call: call.answer("Read.")
    daemon = start({"models.main.context_tokens": 10**8})
    for _ in range(3):
        daemon.session("long").ask("a" * 6 * 2**20)
    refusal = daemon.http.post("/v1/sessions/long/fork", json={"to": "copy"})
    assert refusal.status_code == 413 and "16 MiB of text" in refusal.text
    assert daemon.http.get("/v1/sessions/copy").status_code == 404


def test_a_fork_keeps_the_summary_and_the_whole_transcript(session, model):
    session.request("POST", "/commands", text="/compact")
    session.ask("Rome")
    session.request("POST", "/fork", to="copy").raise_for_status()
    copy = sibling(session, "copy")
    assert shown(copy) == shown(session)
    session.ask("And?")
    copy.ask("And?")
    assert "tea" not in model.calls[-1].texts("user")
    assert model.calls[-1].body["messages"] == model.calls[-2].body["messages"]


def test_a_fork_of_a_busy_session_needs_no_slot_and_closes_its_open_call(start, model):
    settings = {"server.max_running_turns": 1, "agents.default.tools": ["shell"]}
    session = start(settings).session()
    session.send("Wait.")
    model.next().use("shell", command="sleep 60")
    session.wait_for("tool.started")
    session.request("POST", "/fork", to="copy").raise_for_status()
    assert "forked before" in shown(sibling(session, "copy"))[-1]
    session.stop()
    session.ending()
