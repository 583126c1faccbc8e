"""Export and erasure, on both stores. All that is Ada's has the word `walrus` in it."""

import base64
import json
import os
import socket
from urllib.parse import quote

import pytest
import redis

from gateway.privacy.export import MAX_EXPORTS
from tests.support.daemon import KEY, wait_until
from tests.support.objects import files_in
from tests.support.traces import export, of_type, traces

ADA = "walrus/ädä: +1 %2F"
ERASE_ADA = f"/v1/senders/{quote(ADA, safe='')}"
TRIGGER_SECRET = "the secret of a trigger"
IMAGE = b"\x89PNG\r\n\x1a\n walrus"
TOOLS = {
    "agents.default.tools": ["files", "memory", "schedule", "delegate"],
    "agents.default.approval": "never",
}


@pytest.fixture
def stored(store_url, tmp_path):
    objects = {"store.objects": (tmp_path / "objects").as_uri()}
    return {"store.url": store_url} | objects | ({"store.archive_after": 0.2} if "redis" in store_url else {})


def play(call):
    """A message that is JSON names the calls to make."""
    said = call.texts("user")[-1]
    if call.body["messages"][-1]["role"] == "tool" or "[[" not in said:
        call.answer("Done.")
    else:
        call.use(*json.loads(said[said.index("[[") : said.rindex("]]") + 2]))


def live_a_life(daemon, sender, word, key=KEY):
    """Leaves the word in every kind of place."""
    http, session = daemon.client(key), daemon.session(f"{word}-chat", key)
    image = {"type": "image_url", "image_url": "data:image/png;base64," + base64.b64encode(IMAGE).decode()}
    file = daemon.upload(f"{word}.txt", f"{word} attached".encode(), key)
    session.ask(f"{word} before the edit", id="first", sender=sender)
    session.ask(f"{word} after the edit", replaces="first", sender=sender, files=[file])
    calls = [
        ["memory", {"action": "add", "text": f"{word} note"}],
        ["write_file", {"path": "diary", "content": f"{word} diary"}],
        ["send_file", {"path": "diary"}],
        [
            "schedule",
            {"prompt": json.dumps([["memory", {"action": "add", "text": f"{word} ran"}]]), "every": "9d"},
        ],
        ["delegate", {"task": f"{word} task"}],
    ]
    turn = session.ask(json.dumps(calls), sender=sender)["turn"]
    session.request("POST", f"/turns/{turn}/scores", name=f"{word} score", value=1).raise_for_status()
    [job] = [job["name"] for job in http.get("/v1/jobs").json()["jobs"] if word in job["prompt"]]
    http.post(f"/v1/jobs/{job}/runs").raise_for_status()
    wait_until(lambda: http.get(f"/v1/jobs/{job}/runs").json()["runs"][-1]["status"] == "completed")
    if word == "walrus":
        session.ask(None, content=[image], sender=sender)
    session.request("POST", "/fork", to=f"{word}-fork").raise_for_status()
    http.post("/v1/files", params={"owner": sender}, files={"file": ("unused", f"{word} unused".encode())})
    trigger = {"scheme": "github", "secret": TRIGGER_SECRET}
    job = {"prompt": f"{word} job", "session": f"{word}-chat", "trigger": trigger, "paused": True}
    http.put(f"/v1/jobs/{word}", json=job).raise_for_status()
    http.post(f"/v1/jobs/{word}/runs", json={"input": f"{word} event"}).raise_for_status()
    wait_until(lambda: http.get(f"/v1/jobs/{word}").json()["queued"])


def assert_has_life(lines, word):
    def has(kind, words):
        return any(words in json.dumps(line) for line in of_type(lines, kind))

    assert all(has("event", f"{word} {what}") for what in ("before the edit", "after the edit", "task"))
    assert has("memory", f"{word} note") and has("memory", f"{word} ran") and has("scores", f"{word} score")
    assert has("job", f"{word} job") and has("job_event", f"{word} event") and has("job_run", "completed")
    assert has("session", f"{word}-fork") and has("session", "delegate-") and has("delivery", f"{word}-chat")
    contents = {base64.b64decode(line["data"]).decode() for line in of_type(lines, "file_content")}
    assert {f"{word} {what}" for what in ("attached", "diary", "unused")} <= contents
    assert TRIGGER_SECRET not in json.dumps(lines)


@pytest.mark.timeout(90)
def test_a_person_and_a_tenant_are_exported_whole_and_erased_without_trace(
    start, model, stored, store_url, webhook, receiver, tmp_path
):
    model.autopilot, receiver.autopilot = play, lambda call: call.refuse(200)
    daemon = start(stored | TOOLS | webhook | {"channels.hook.turn_endings": True})
    daemon.http.put("/v1/tenants/acme", json={"agents": ["default"]}).raise_for_status()
    acme = daemon.http.post("/v1/tenants/acme/keys").json()["key"]
    live_a_life(daemon, ADA, "walrus")
    live_a_life(daemon, "bob", "otter")
    live_a_life(daemon, ADA, "narwhal", acme)

    def archived():
        with redis.Redis.from_url(store_url) as client:
            return len(client.keys("*:session:walrus-chat")) == 1

    is_redis = store_url.startswith("redis")
    wait_until(lambda: not is_redis or archived())
    hers, everyones = export(daemon.http, sender=ADA), export(daemon.http)
    assert not is_redis or archived()
    assert_has_life(hers, "walrus")
    assert {base64.b64decode(line["data"]) for line in of_type(hers, "image")} == {IMAGE}
    assert "otter" not in json.dumps(hers) and "narwhal" not in json.dumps([hers, everyones])
    for word in ("walrus", "otter"):
        assert_has_life(everyones, word)
    assert of_type(everyones, "usage")
    assert acme not in json.dumps(export(daemon.client(acme)))

    bobs = export(daemon.http, sender="bob")
    assert traces("walrus", tmp_path, store_url) and traces("narwhal", tmp_path, store_url)
    daemon.http.delete(ERASE_ADA).raise_for_status()
    report = wait_until(
        lambda: (report := daemon.http.get(f"{ERASE_ADA}/erasure").json())["erased"] and report
    )
    assert report == {"erased": True, "sessions": 3, "left": []}
    assert len(export(daemon.http, sender=ADA)) == 2
    assert of_type(export(daemon.client(acme), sender=ADA), "memory")
    daemon.http.delete("/v1/tenants/acme").raise_for_status()
    wait_until(lambda: len(export(daemon.http, sender="bob")) == len(bobs))
    wait_until(
        lambda: not traces("narwhal", tmp_path, store_url) and not traces("walrus", tmp_path, store_url)
    )
    assert export(daemon.http, sender="bob")[1:] == bobs[1:]
    assert "ädä" not in json.dumps(daemon.log(), ensure_ascii=False)


def test_a_shared_session_gives_only_the_persons_words_and_goes_only_with_its_owner(daemon, model):
    model.always_answer("An answer for all.")
    for name, senders in {"hers": ("ada", "bob"), "his": ("bob", "ada"), "nobodys": (None, "ada")}.items():
        for sender in senders:
            daemon.session(name).ask(f"{sender} in {name}", sender=sender)
    lines = export(daemon.http, sender="ada")
    assert {line["id"]: line["whole"] for line in of_type(lines, "session")} == {
        "hers": False,
        "his": False,
        "nobodys": True,
    }
    shared = [line["event"]["text"] for line in of_type(lines, "event") if line["session"] != "nobodys"]
    assert shared == ["ada in hers", "ada in his"] and "bob" not in json.dumps(lines)
    erased = daemon.command("senders", "erase", "ada", "--yes").stdout
    assert "theirs: 2" in erased and erased.endswith(":\n  his\n")
    assert [session["id"] for session in daemon.http.get("/v1/sessions").json()["sessions"]] == ["his"]
    assert daemon.http.delete("/v1/senders/ada").json() == {"erased": True, "sessions": 0, "left": ["his"]}


def test_waiting_mail_is_exported_and_a_running_turn_is_stopped(daemon, model):
    session, long = daemon.session(), "x" * 200_000
    session.send("First.", sender="ada")
    call = model.next()
    session.send(long, "queue", sender="ada")
    session.send("Bob's words.", "queue", sender="bob")
    printed = daemon.command("export", "--sender", "ada")
    [waiting] = of_type(map(json.loads, printed.stdout.splitlines()), "pending_message")
    assert waiting["message"]["content"] == [long] and printed.returncode == 0
    assert daemon.http.delete("/v1/senders/ada").status_code == 202
    call.wait_until_abandoned()
    wait_until(lambda: session.request("GET").status_code == 404)


def test_an_erasure_goes_on_after_a_kill_and_spares_what_came_later(start, model, store_url, tmp_path):
    """The daemon's `rm` hangs, which holds the erasure at the first workspace."""
    model.autopilot = play
    daemon = start({"store.url": store_url, "store.lease_ttl": 1} | TOOLS)
    calls = json.dumps([["write_file", {"path": "diary", "content": "walrus"}]])
    for name in ("a", "b"):
        daemon.session(name).ask(calls, sender="ada")
    daemon.kill()
    os.mkfifo(gate := tmp_path / "gate")
    (rm := tmp_path / "bin/rm").parent.mkdir()
    rm.write_text(f"#!/bin/sh\nread line < {gate}\n")
    rm.chmod(0o755)
    daemon.env["PATH"] = f"{rm.parent}:{daemon.env['PATH']}"
    with ask_without_reading(daemon.start(), "DELETE /v1/senders/ada"), gate.open("w"):
        assert daemon.http.get("/v1/senders/ada/erasure").json()["erased"] is False
        daemon.session("later").ask("I am back.", sender="ada")
        daemon.kill()
    rm.unlink()
    gate.unlink()
    daemon.start()
    wait_until(lambda: daemon.http.get("/v1/senders/ada/erasure").json()["erased"])
    assert [session["id"] for session in daemon.http.get("/v1/sessions").json()["sessions"]] == ["later"]
    assert traces("walrus", tmp_path, store_url) == []


def ask_without_reading(daemon, request):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", int(daemon.url.rpartition(":")[2])))
    connection.sendall(f"{request} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {KEY}\r\n\r\n".encode())
    return connection


def test_readers_that_stall_or_vanish_hold_up_nobody(daemon, model):
    model.always_answer()
    daemon.upload("large", content := os.urandom(8 * 2**20))
    readers = [ask_without_reading(daemon, "GET /v1/export") for _ in range(MAX_EXPORTS)]
    assert all(reader.recv(12) == b"HTTP/1.1 200" for reader in readers)
    assert daemon.http.get("/v1/export").status_code == 429
    assert daemon.session().ask("Hello?")["status"] == "completed"
    for reader in readers:
        reader.close()
    wait_until(lambda: daemon.http.head("/v1/export").status_code == 200)
    pieces = of_type(export(daemon.http), "file_content")
    assert b"".join(base64.b64decode(piece["data"]) for piece in pieces) == content


def test_a_lost_object_is_named_and_does_not_keep_a_person_from_being_erased(daemon, model, tmp_path):
    model.always_answer()
    daemon.session().ask("x" * 200_000, sender="ada")
    for path in files_in(tmp_path / "state/objects"):
        path.unlink()
    printed = daemon.command("export", "--sender", "ada")
    assert printed.returncode == 1 and "not whole" in printed.stderr
    assert [line["session"] for line in of_type(map(json.loads, printed.stdout.splitlines()), "lost")] == [
        "s"
    ]
    assert daemon.http.delete("/v1/senders/ada").json()["sessions"] == 1


def test_an_id_is_taken_as_it_is_and_a_bad_one_is_refused(daemon, model):
    model.always_answer()
    for number, sender in enumerate(("null", "..", "a", "a/b")):
        daemon.session(f"s{number}").ask("Hello.", sender=sender)
    assert [line["id"] for line in of_type(export(daemon.http, sender="null"), "session")] == ["s0"]
    for sender in ("..", "a"):
        assert "theirs: 1" in daemon.command("senders", "erase", sender, "--yes").stdout
    assert [one["id"] for one in daemon.http.get("/v1/sessions").json()["sessions"]] == ["s0", "s3"]
    for query in ("sender=", "sender", "sendr=a", "sender=%00"):
        assert daemon.http.get(f"/v1/export?{query}").status_code == 400
    for sender in ("%00", "x" * 201):
        assert daemon.http.delete(f"/v1/senders/{sender}").status_code == 400
    assert daemon.http.get("/v1/senders/never/erasure").status_code == 404
