"""What a page shows, with the real client of each protocol."""

import base64
import json
import signal

from tests.e2e.test_tokens import token
from tests.support.daemon import wait_until
from tests.support.pages import HttpAgent, UseChat

ASKING = {"agents.default.tools": ["files"], "agents.default.approval": "always"}
REFUSING = """
from gateway.plugins import Terminate, on_request

@on_request
def refuse(request):
    return Terminate("not_allowed")
"""


def think(call, text):
    return call.frames({"choices": [{"delta": {"reasoning_content": text}}]})


def reloaded(open_page, daemon, page):
    page.leave()
    return open_page(daemon, messages=page.transcript()).resume()


def test_send_edit_and_regenerate(open_page, daemon, model):
    model.autopilot = lambda call: call.answer(f"Answer {len(model.calls)}")
    page = open_page(daemon, token(daemon, "ada"))
    page.send("Tea").settled()
    page.send("Paris").settled()
    assert page.edit("Paris", "Rome").settled() == ["Tea", "Answer 1", "Rome", "Answer 3"]
    assert "Paris" not in str(model.calls[-1].body)
    for number in (4, 5):
        assert page.regenerate("Rome").settled() == ["Tea", "Answer 1", "Rome", f"Answer {number}"]
    page.assert_agrees_with_transcript()

    daemon.session().request("POST", "/fork", to="copy").raise_for_status()
    copy = open_page(daemon, session="copy")
    copy = open_page(daemon, session="copy", messages=copy.transcript())
    assert copy.texts == page.texts
    assert copy.edit("Rome", "Oslo").settled() == ["Tea", "Answer 1", "Oslo", "Answer 6"]
    copy.assert_agrees_with_transcript()

    stale = open_page(daemon, messages=page.messages)
    assert page.regenerate("Tea").settled() == ["Tea", "Answer 7"]
    page.assert_agrees_with_transcript()
    [refusal] = stale.edit("Rome", "Bern").errors()
    assert "the conversation has no message" in refusal and len(model.calls) == 7


def test_a_reload_in_mid_answer_shows_nothing_twice(open_page, start, model):
    daemon = start({"agents.default.tools": ["files"]})
    page = open_page(daemon).send("Count")
    model.next().say("Writing.").use("write_file", path="a", content="x")
    call = think(model.next(), "Hm.").say("One, ")
    page.wait_for("One, ")
    fresh = reloaded(open_page, daemon, page)
    page.resume()
    call.say("two")
    for one in (page, fresh):
        one.wait_for("One, two")
    call.answer(".")
    for one in (page, fresh):
        assert (one.settled(), one.reasoning) == (["Count", "Writing.", "One, two."], ["Hm."])
        one.assert_agrees_with_transcript()
    assert page.resume().settled() == fresh.texts and len(model.calls) == 2


def test_a_retry_takes_its_text_back(open_page, daemon, model):
    page = open_page(daemon).send("Go")
    first = think(model.next(), "Left.").say("A wrong start")
    page.wait_for("A wrong start")
    first.hang_up()
    second = think(model.next(), "Right.").say("Better")
    page.wait_for("Better")
    assert (page.texts, page.reasoning) == (["Go", "Better"], ["Right."])
    second.hang_up()
    model.next().answer("Bet")
    assert page.settled() == ["Go", "Bet"]
    page.assert_agrees_with_transcript()


def test_an_answer_that_is_sent_back_stays_before_the_next(open_page, start, model):
    page = open_page(start({"agents.default.completion_checker": "main"})).send("Pay")
    for reply in ("I paid.", '{"unsupported": ["I paid."]}', "I cannot.", '{"unsupported": []}'):
        model.next().answer(reply)
    assert page.settled() == ["Pay", "I paid.", "I cannot."]
    page.assert_agrees_with_transcript()


def test_redirects_from_the_page_and_from_elsewhere(open_page, daemon, model):
    page = open_page(daemon).send("Go north")
    model.next().say("North")
    page.wait_for("North")
    page.send("No, south")
    model.next().say("South")
    page.wait_for("South")
    daemon.session().send("West")
    failing = model.next().say("Never stored")
    page.wait_for("Never stored")
    failing.hang_up()
    model.next()
    daemon.session().send("East")
    model.next().answer("East it is.")
    assert page.settled() == ["Go north", "North", "No, south", "South", "West", "East", "East it is."]
    page.assert_agrees_with_transcript()
    assert len(daemon.session().events("turn.started")) == 1


def test_a_queued_message_outlives_a_reload(open_page, start, model):
    daemon = start({"agents.default.busy": "queue"})
    page = open_page(daemon).send("First")
    first = model.next().say("One")
    page.wait_for("One")
    page.send("Second")
    wait_until(lambda: daemon.session().get()["pending"])
    fresh = open_page(daemon, messages=page.transcript()).resume()
    assert "Second" in str(page.transcript())
    if fresh.format == "ai-sdk":  # An AG-UI run is about its last message, and catches up when that begins.
        fresh.wait_for("One")
    first.answer(".")
    second = model.next().say("Two")
    fresh.wait_for("Two")
    second.answer(".")
    assert page.settled() == fresh.settled() == ["First", "One.", "Second", "Two."]


def test_a_takeover_between_two_nodes(open_page, start, model, redis):
    holder = start({"store.url": redis.url}, "a")
    holder.session().send("Go")
    model.next().say("What the first node said")
    other = start({"store.url": redis.url}, "b")
    page = reloaded(open_page, other, open_page(other))
    page.wait_for("What the first node said")
    holder.kill()
    model.next().answer("What the second says.")
    assert page.settled() == ["Go", "What the second says."]
    page.assert_agrees_with_transcript()


def test_a_stream_that_is_ended_can_be_resumed(open_page, start, model):
    daemon = start({"server.drain": 0.01})
    page = open_page(daemon)
    page.use_key(token(daemon, "ada", expires_in=3))
    page.send("Go")
    call = model.next().say("One, ")
    assert "expired" in page.errors()[0]
    page.use_key(token(daemon, "ada"))
    page.resume()
    call.say("two")
    page.wait_for("One, two")
    daemon.process.send_signal(signal.SIGTERM)
    assert "shut down" in page.errors()[0]
    daemon.process.wait()
    page = open_page(daemon.start(), messages=page.messages).resume()
    call = model.next().say("Uno, ")
    page.wait_for("Uno, ")
    call.answer("dos.")
    assert page.settled() == ["Go", "Uno, dos."]


def test_the_pages_own_tools(open_page, daemon, model):
    assert "without `tools`" in open_page(daemon, token(daemon, "ada")).send("Hi", tools=["pick"]).errors()[0]
    page = open_page(daemon, token(daemon, "ada", tools=True)).send("Paint", tools=["pick"])
    model.next().say("Asking.").use("pick", what="colour")
    page.settled()
    [call] = page.js("page.calls")
    page.assert_agrees_with_transcript()
    page.give_output(call, {"colour": "teal"})
    (second := model.next()).use("pick", what="size")
    assert second.texts("tool") == ['{"colour":"teal"}']
    page.settled()
    page = reloaded(open_page, daemon, page)
    page.settled()
    [call] = page.js("page.calls")
    page.give_output(call, "large")
    model.next().answer("Done.")
    assert page.settled() == ["Paint", "Asking.", "Done."]
    page.assert_agrees_with_transcript()
    assert len(daemon.session().events("turn.started")) == 1


def test_approvals(open_page, start, model):
    daemon = start(ASKING)
    page = open_page(daemon, token(daemon, "ada")).send("Write")
    model.next().use(*(("write_file", {"path": name, "content": "x"}) for name in "ab"))
    page.settled()
    page.assert_agrees_with_transcript()
    assert "without `approve`" in page.decide(True).errors()[0]
    page = open_page(daemon, token(daemon, "ada", approve=True), messages=page.transcript()).resume()
    page.settled()
    page.decide(True).settled()
    page.decide(False)
    model.next().answer("Wrote one.")
    assert page.settled() == ["Write", "Wrote one."]
    assert [event["status"] for event in daemon.session().events("tool.finished")] == ["ok", "denied"]
    page.assert_agrees_with_transcript()


def test_every_ending_shows(open_page, start, model):
    daemon = start({"agents.default.completion_gate": True, "agents.default.tools": ["shell"]})
    page = open_page(daemon).send("Run the tests.")
    model.next().answer("Hello.")
    assert page.settled()[1:] == ["Hello.", "The task is incomplete: the tests were not run."]

    daemon.reload({"agents.default.completion_gate": False})
    page.send("Long")
    model.next().say("So far")
    page.wait_for("So far")
    daemon.session().stop()
    assert page.settled()[-1] == "So far"

    page.send("Fail")
    model.next().refuse(401)
    assert "The model failed with status 401" in page.errors()[0]

    daemon.reload({"watchdogs.inactivity": 0.4})
    page.send("Hang")
    assert "inactivity watchdog" in page.errors()[0]
    assert "warning" in [notice["kind"] for notice in page.js("page.heard")]
    assert [notice["kind"] for notice in page.notices] == ["stop", "error", "error"]
    page.assert_agrees_with_transcript()


def test_files_go_in_and_come_out(open_page, start, model):
    daemon = start({"agents.default.tools": ["files"]})
    ada = token(daemon, "ada")
    inline = "data:text/csv;base64," + base64.b64encode(b"Oslo,41").decode(), "text/csv", "inline.csv"
    uploaded = (
        f"{daemon.url}/v1/files/{daemon.upload('notes.txt', b'Bern,7', ada)}",
        "text/plain",
        "notes.txt",
    )
    page = open_page(daemon, ada).send("Sum", [inline, uploaded])
    (call := model.next()).use(
        ("write_file", {"path": "sum", "content": "48"}), ("send_file", {"path": "sum"})
    )
    assert "Oslo,41" in str(call.body) and "Bern,7" in str(call.body)
    model.next().answer("Here.")
    assert page.settled() == ["Sum", "Here."]
    assert [daemon.client(ada).get(url).text for url in page.sent_files] == ["48"]

    fresh = open_page(daemon, ada, messages=page.transcript())
    assert fresh.sent_files == page.sent_files and "Oslo" not in str(fresh.messages)
    fresh.regenerate("Sum")
    (call := model.next()).answer("Again.")
    assert fresh.settled() == ["Sum", "Again."] and "Oslo,41" in str(call.body)

    assert "No address is fetched" in fresh.send("Get", [(model.url, "text/plain", "a")]).errors()[0]
    assert (
        "there is no file"
        in open_page(daemon, token(daemon, "bob"), "t").send("Mine", [uploaded]).errors()[0]
    )


def test_a_hooks_verdict_shows_though_it_hides_the_message(open_page, daemons, model, tmp_path):
    (tmp_path / "rules.py").write_text(REFUSING)
    page = open_page(daemons({"agents.default.hooks": ["rules:refuse"]}).start()).send("A secret")
    assert page.settled() == ["A secret", "Ended by the rule refuse: not_allowed"]
    assert open_page(page.daemon, messages=page.transcript()).texts == page.texts[1:]


def test_an_edit_made_in_the_pages_own_list(open_page, daemon, model):
    model.autopilot = lambda call: call.answer(f"Answer {len(model.calls)}")
    page = open_page(daemon).send("Paris")
    page.settled()
    edited = json.loads(json.dumps(page.messages[:1]).replace("Paris", "Rome"))
    page = open_page(daemon, messages=edited)
    assert page.answer_last().settled() == ["Rome", "Answer 2"]
    assert model.calls[1].texts("user") == ["Rome"]
    page.assert_agrees_with_transcript()


def test_use_chats_other_ways_to_submit(node, daemon, model):
    model.autopilot = lambda call: call.answer(f"Answer {len(model.calls)}")
    first = {"id": "1", "role": "user", "parts": [{"type": "text", "text": "Paris"}]}
    page = UseChat(node, daemon, messages=[first])
    assert page.begin("chat.sendMessage()").settled() == ["Paris", "Answer 1"]
    renamed = {"messageId": "1", "id": "2", "parts": [{"type": "text", "text": "Rome"}]}
    assert page.begin("chat.sendMessage(%s)", renamed).settled() == ["Rome", "Answer 2"]
    assert [message["id"] for message in page.transcript()] == ["2", "re-2"]
    assert page.edit("Rome", "Bern").settled() == ["Bern", "Answer 3"]
    stale = UseChat(node, daemon, messages=[first]).begin("chat.sendMessage(%s)", renamed | {"id": "3"})
    assert "has no message '1'" in stale.errors()[0]


def test_a_retry_after_a_failure_takes_its_notice_away(open_page, daemon, model):
    page = open_page(daemon).send("Go")
    model.next().refuse(401)
    assert page.errors() and page.notices
    page.answer_last()
    model.next().answer("Done.")
    assert (page.settled(), page.notices) == (["Go", "Done."], [])


def test_parallel_tools_of_which_one_fails(open_page, daemon, model):
    page = open_page(daemon).send("Paint", tools=["pick"])
    model.next().use(("pick", {"what": "colour"}), ("pick", {"what": "size"}))
    page.settled()
    colour, size = page.js("page.calls")
    page.give_output(size, "large").settled()
    page.give_error(colour, "No screen.")
    (call := model.next()).answer("Done.")
    assert page.settled() == ["Paint", "Done."]
    assert "No screen." in call.texts("tool")[0] and call.texts("tool")[1] == "large"
    assert sorted(event["status"] for event in daemon.session().events("tool.finished")) == ["error", "ok"]
    page.assert_agrees_with_transcript()


def test_an_ag_ui_page_learns_what_became_of_a_call_that_it_left_open(node, daemon, model):
    page = HttpAgent(node, daemon).send("Paint", tools=["pick"])
    model.next().use("pick")
    page.settled()
    daemon.session().stop()
    daemon.session().ending()
    model.always_answer("Very well.")
    assert page.send("Never mind").settled() == ["Paint", "Never mind", "Very well."]
    page.assert_agrees_with_transcript()
