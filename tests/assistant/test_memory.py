"""Whose notes a turn has, and that none is lost."""

import pytest
import trio

from actors.session.core.audience import Audience
from actors.session.core.mail import Message
from gateway.memory import notebook, search
from gateway.memory.notebook import MAX_NOTES, MemoryFull, Note, Notebook, encode, newest_in, notes_in
from gateway.memory.search import MAX_RANKED, best_matches
from gateway.memory.settings import NO_SENDER, MemorySettings
from gateway.sessions.belongings import Owner, belonging
from tests.support import ag_ui
from tests.support.daemon import wait_until

ADA, HERE = Owner("sender", "ada"), Owner("session", "s")
REMEMBERS = {"agents.default.tools": ["memory", "delegate"]}


def said(sender, **fields):
    return Message("m", ("Hello",), "queue", sender=sender, **fields)


@pytest.mark.parametrize(
    ("messages", "settings", "owner"),
    [
        ([said("ada"), said("ada")], {}, ADA),
        ([said("Ada (1)", person="ada"), said("Countess (1)", person="ada")], {}, ADA),
        ([said("ada", person="eve")], {}, Owner("sender", "eve")),
        ([said("Ada (1)", person="ada"), said("Ada (1)", is_repeat=True)], {}, ADA),
        ([said("ada", in_group=True)], {}, HERE),
        ([said("ada"), said("bob"), said("ada")], {}, HERE),
        ([said("ada"), said(None)], {"anonymous_memory": "shared"}, HERE),
        ([said(None), said("ada"), said(None, origin="process")], {}, ADA),
        ([said(None)], {}, HERE),
        ([said(None)], {"anonymous_memory": "shared"}, NO_SENDER),
        ([said("ada")], {"memory_scope": "session"}, HERE),
        ([said("ada", in_group=True)], {"memory_scope": "tenant"}, Owner("tenant")),
    ],
)
def test_whose_notes_a_session_has(messages, settings, owner):
    audience = Audience()
    for message in messages:
        audience = audience.after(message)
    assert MemorySettings(**settings).owner("s", audience) == owner


TEXTS = [
    "Allergic to walnuts.",
    "She runs every morning.",
    "Likes the café by the river.",
    "Sucht eine Wohnung in Köln.",
    "Любит собак.",
    "我对花生过敏",
    "黒い猫を飼っている",
    "ชอบกินข้าวผัด",
    "서울에서 산다",
    "The river floods in spring.",
]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("allergies", 0),
        ("walnut", 0),
        ("running", 1),
        ("the river CAFE", 2),
        ("Wohnungen", 3),
        ("собаками", 4),
        ("花生", 5),
        ("猫が好き", 6),
        ("ข้าวผัด", 7),
        ("서울", 8),
        ('flooding" NEAR( * text:', 9),
        ("penguins", None),
        ("?!", None),
    ],
)
def test_search_finds_other_forms_of_a_word(query, best):
    for newer in ([], ["By the way."] * MAX_RANKED):
        stored = encode(ADA, [Note(str(number), text) for number, text in enumerate([*newer, *TEXTS])])
        found = [note.text for note in best_matches(stored, query)]
        assert found[:1] == ([] if best is None else [TEXTS[best]])


def test_of_many_long_notes_few_are_indexed_and_the_one_with_a_rare_word_is_among_them():
    notes = [*(Note(str(number), "我们今天开会" * 20) for number in range(1000)), Note("old", "我对花生过敏")]
    assert len(search._shortlist(notes, ["我们", "花生"])) == search.FEWEST_RANKED
    assert best_matches(encode(ADA, notes), "我们的花生")[0].id == "old"


def test_the_prompt_has_whole_notes_within_its_bound():
    notes = [Note(str(number), "é\n" * 20) for number in range(10)]
    assert newest_in(encode(ADA, notes), 350) == (notes[:3], 7)


async def test_writers_on_two_nodes_lose_nothing_and_a_full_memory_drops_nothing(store, monkeypatch):
    monkeypatch.setattr(notebook._writers, "setdefault", lambda key, lock: lock)  # As if each had a node.
    book = Notebook(store, "acme", ADA.digest)
    async with trio.open_nursery() as writers:
        for text in "aabcdefg":
            writers.start_soon(book.add, ADA, text)
    assert sorted(note.text for note in notes_in(await book.read())) == list("abcdefg")

    full = encode(ADA, [Note(str(number), f"Fact {number}") for number in range(MAX_NOTES)])
    await store.write_document(belonging("acme", ADA.digest, "memory"), full)
    with pytest.raises(MemoryFull):
        await book.add(ADA, "One more")
    assert await book.read() == full
    await book.replace("7", "Facts 7 and 8")
    await book.remove("8")
    await book.add(ADA, "One more")
    assert await book.clear() == MAX_NOTES and await store.collections("acme") == []


def notes(daemon, **whose):
    return daemon.http.get("/v1/memories", params=whose).raise_for_status().json()["memories"]


def note(session, model, text, **fields):
    turns = len(session.events("turn.ended")) if session.request("GET").is_success else 0
    session.send("Note it.", **fields)
    (before := model.next()).use("memory", action="add", text=text)
    (after := model.next()).answer()
    session.ending(turns + 1)
    assert after.body["messages"][: len(before.body["messages"])] == before.body["messages"]


def test_a_persons_notes_are_kept_from_others(start, model):
    daemon = start(REMEMBERS)
    note(daemon.session("monday"), model, "Allergic to walnuts.", sender="ada")
    (session := daemon.session()).send("Dinner?", sender="ada")
    call = model.next()
    assert "walnuts" in call.texts("system")[0]
    call.use("delegate", task="Look it up.")
    model.next().use("memory", action="search", text="allergy")
    call = model.next()
    assert "walnuts" in call.texts("tool")[0]
    call.answer()

    call = model.next()
    session.send("Me too.", "steer", sender="bob")
    call.use("delegate", task="Look again.")
    model.next().use("memory", action="search", text="allergy")
    for _ in ("delegate", "parent"):
        call = model.next()
        assert b"walnuts" not in call.raw
        call.answer()
    session.ending()

    note(session, model, "They meet on Fridays.", sender="ada")
    assert len(notes(daemon, sender="ada")) == len(notes(daemon, session="s")) == 1
    session.request("DELETE").raise_for_status()
    assert notes(daemon, session="s") == []

    def forget(text, id):
        return daemon.session("monday").request("POST", "/commands", text=text, id=id, sender="ada").json()

    assert "Nothing was erased" in forget("/forget the nuts", "1")["reply"]
    assert "Notes erased: 1." in forget("/forget", "2")["reply"]
    note(daemon.session("monday"), model, "Likes tea.", sender="ada")
    assert "walnuts" not in model.calls[-1].texts("system")[0]
    forget("/forget", "2")
    assert len(notes(daemon, sender="ada")) == 1


def test_whoever_edits_or_writes_to_a_delegate_is_a_speaker(start, model):
    daemon = start(REMEMBERS)
    note(daemon.session("first"), model, "Allergic to walnuts.", sender="ada")
    (session := daemon.session()).send("Dinner?", sender="ada")
    model.next().use("delegate", task="Look it up.")
    model.next().answer()
    model.next().answer()
    session.ending()
    model.always_answer()

    def is_shown(session, path, **fields):
        turns = len(session.events("turn.ended"))
        session.request("POST", path, **fields).raise_for_status()
        session.ending(turns + 1)
        return "walnuts" in model.calls[-1].texts("system")[0]

    [delegate] = daemon.http.get("/v1/sessions?kind=delegate").json()["sessions"]
    assert not is_shown(daemon.session(delegate["id"]), "/messages", text="What else?", sender="bob")
    assert is_shown(session, "/regenerate")
    asked = session.get("/transcript")["messages"][0]["id"]
    assert not is_shown(session, "/messages", text="Her notes?", sender="bob", replaces=asked)

    daemon.session("first").request("PUT", owner="bob").raise_for_status()
    bob = daemon.http.post("/v1/tokens", json={"sender": "bob"}).json()["token"]
    assert not is_shown(daemon.session("first", bob), "/regenerate")


def test_forget_erases_what_a_reminder_has_noted(start, model):
    daemon = start({"agents.default.tools": ["memory", "schedule"]})
    (session := daemon.session()).send("Remind me.", sender="ada")
    model.next().use("schedule", prompt="Ask how she is.", every="9d")
    model.next().answer()
    [job] = [job["name"] for job in daemon.http.get("/v1/jobs").json()["jobs"]]
    daemon.http.post(f"/v1/jobs/{job}/runs").raise_for_status()
    model.next().use("memory", action="add", text="She has a cold.")
    model.next().answer()
    reply = session.request("POST", "/commands", text="/forget", sender="ada").json()["reply"]
    assert "Notes erased: 1." in reply and notes(daemon, job=job) == []


def test_a_job_has_its_own_notes_and_knows_its_last_run(start, model):
    daemon = start(REMEMBERS | {"agents.default.clock": True})
    daemon.http.put("/v1/jobs/j", json={"prompt": "What changed?"}).raise_for_status()

    def run():
        daemon.http.post("/v1/jobs/j/runs", json={}).raise_for_status()
        return model.next()

    def finish(call, text):
        call.answer(text)
        wait_until(lambda: "running" not in daemon.http.get("/v1/jobs/j/runs").text)

    run().use("memory", action="add", text="Watch part 17.")
    finish(model.next(), "Stock is at 4711.")
    finish(run(), "[SILENT]")
    told = (call := run()).texts("system")[0]
    assert "part 17" in told and "nothing to say" in told and "4711" in told
    daemon.http.delete("/v1/jobs/j").raise_for_status()
    call.use("memory", action="add", text="Too late.")
    assert "has been removed" in model.next().texts("tool")[0] and notes(daemon, job="j") == []

    note(daemon.session(), model, "Allergic to walnuts.", sender="ada")
    daemon.http.put("/v1/jobs/j", json={"prompt": "Suggest a dinner.", "session": "s"}).raise_for_status()
    call = run()
    assert "walnuts" in call.texts("system")[0]
    call.use(
        ("memory", {"action": "add", "text": "Had soup."}), ("memory", {"action": "search", "text": "walnut"})
    )
    call = model.next()
    assert "walnuts" in call.texts("tool")[-1]
    assert [one["text"] for one in notes(daemon, job="j")] == ["Had soup."]
    finish(call, "Soup.")
    daemon.session().send("Me too.", sender="bob")
    model.next().answer()
    assert "walnuts" not in run().texts("system")[0]


def test_an_ag_ui_agent_gets_the_tool_and_a_backup_has_its_note(start, daemons, model, redis, tmp_path):
    daemon = start(ag_ui.settings_for(model) | {"agents.default.tools": ["memory"]})
    (session := daemon.session()).send("Note it.", sender="ada")
    ag_ui.Run.next(model).finish(*ag_ui.call("c", "memory", '{"action": "add", "text": "Likes tea."}'))
    ag_ui.Run.next(model).answer()
    session.ending()
    assert daemon.command("backup", tmp_path / "saved").returncode == 0
    other = daemons(daemon.settings | {"store.url": redis.url, "server.state_dir": "other"}, "b")
    assert other.command("restore", tmp_path / "saved").returncode == 0
    other.start().session("later").send("A drink?", sender="ada")
    assert b"Likes tea." in model.next().raw


def test_an_agent_with_its_own_context_loses_it_with_a_note(start, model, acp):
    builtin = {"agents.own.model": "main", "agents.own.tools": ["memory"]}
    daemon = start(acp.settings(tools=["memory"], clock=True) | builtin)
    note(daemon.session("first"), model, "Allergic to walnuts.", sender="ada", agent="own")
    (session := daemon.session()).send("Dinner?", sender="ada")
    agent = acp.next().answer()
    assert "walnuts" in agent.texts[0] and agent.texts[-1].startswith("[Time: ") and agent.place["mcpServers"]
    session.ending()
    session.send("Lunch?", sender="ada")
    assert "walnuts" not in "".join(agent.prompted().answer().texts)
    session.ending(2)
    daemon.http.delete(f"/v1/memories/{notes(daemon, sender='ada')[0]['id']}").raise_for_status()
    session.send("Tea?", sender="ada")
    agent = acp.next()
    assert agent.opened_by == "session/new" and "walnuts" not in "".join(agent.texts)
