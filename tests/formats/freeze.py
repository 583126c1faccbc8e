"""Writes the samples of a format, when it is released: `ops/test tests/formats/freeze.py`."""

import gzip
import json
import re
from pathlib import Path

from persistence.formats import FORMAT_VERSION
from tests.e2e.test_http import PNG
from tests.support.daemon import wait_until

FOLDER = Path(__file__).with_name(str(FORMAT_VERSION))


def test_freeze(store_url, request, start, settings, model, receiver, telegram, tmp_path):
    kind = store_url.partition(":")[0]
    assert not (FOLDER / f"{kind}.json").exists(), "this format has its samples"
    daemon = start(settings | {"store.url": store_url})
    daemon.http.post("/v1/tenants", json={"id": "acme"}).raise_for_status()
    key = daemon.http.post("/v1/tenants/acme/keys")
    converse(daemon.session("talk"), model)
    run_a_job(daemon, model, receiver)
    pair_and_chat(daemon, model, telegram)
    daemon.session("asking").send("Clean up")
    model.next().use("shell", command="rm -rf build")
    daemon.session("asking").wait_for("approval.requested")
    wait_until(lambda: not daemon.http.get("/v1/deliveries?state=pending").json()["deliveries"])
    sample = {"key": key.json()["key"], "answers": answers(daemon)}
    daemon.session("open", sample["key"]).send("running")
    model.next()
    daemon.session("open", sample["key"]).send("waiting", "queue")
    daemon.process.terminate()
    assert daemon.process.wait() == 0

    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{kind}.json").write_text(json.dumps(sample, indent=1) + "\n")
    if kind == "sqlite":
        stored = tmp_path / "store.db"
        assert daemon.command("backup", FOLDER / "backup.gz").returncode == 0
    else:
        with (redis := request.getfixturevalue("redis")).client() as client:
            client.save()
        stored = redis.folder / "dump.rdb"
    (FOLDER / f"{kind}.gz").write_bytes(gzip.compress(stored.read_bytes(), mtime=0))


def converse(session, model):
    session.request("PUT", instructions="Be brief.", metadata={"plan": "gold"})
    session.send("Create a.txt", id="first", sender="Alice")
    call = model.next()
    session.send("Say hello in it", "steer")
    session.request("DELETE", f"/messages/{session.send('Never mind', 'queue', id='withdrawn')}")
    call.use(("write_file", {"path": "a.txt", "content": "hello"}), ("delegate", {"task": "Check it"}))
    model.next().answer("It is fine.")
    model.next().answer("I created a.txt.")
    session.request("POST", f"/turns/{session.ending()['turn']}/scores", name="thumbs", value=1)
    session.request("POST", "/commands", text="/compact")
    session.send(None, content=[{"type": "image_url", "image_url": {"url": PNG}}])
    model.next().answer("Alice had a.txt made.")
    model.next().answer("A picture.")
    session.ending(2)
    session.send("A mistake")
    model.next()
    session.stop()
    session.ending(3)
    wait_until(lambda: session.request("POST", "/undo").is_success)


def run_a_job(daemon, model, receiver):
    job = {"schedule": {"cron": "0 9 * * *"}, "prompt": "Report", "deliver": {"channel": "hook"}}
    daemon.http.put("/v1/jobs/report", json=job | {"paused": True}).raise_for_status()
    daemon.http.post("/v1/jobs/report/runs")
    model.next().answer("All is well.")
    receiver.next().refuse(200)
    wait_until(lambda: daemon.http.get("/v1/jobs/report/runs").json()["runs"][0].get("delivery") == "sent")


def pair_and_chat(daemon, model, telegram):
    telegram.say(chat := telegram.direct(telegram.alice), telegram.alice, "Let me in")
    code = re.search(r"approve (\S+)", wait_until(lambda: telegram.shown(chat))[0].text)[1]
    daemon.http.post("/v1/channels/chat/senders", json={"code": code}).raise_for_status()
    telegram.say(chat, telegram.alice, "Hello")
    model.next().answer("Hello, Alice.")
    wait_until(lambda: telegram.shown(chat)[-1].text == "Hello, Alice.")


def answers(daemon):
    def get(path):
        return daemon.http.get(path).raise_for_status().json()

    paths = ["/v1/sessions", "/v1/events", "/v1/usage?first=2026-01-01", "/v1/deliveries", "/v1/jobs"]
    paths += ["/v1/jobs/report/runs", "/v1/tenants", "/v1/tenants/acme/keys"]
    paths += [f"/v1/sessions/talk/messages/{message}" for message in ("first", "withdrawn")]
    paths += [f"/v1/sessions/talk/turns/{daemon.session('talk').ending()['turn']}"]
    for session in get("/v1/sessions")["sessions"]:
        paths += [f"/v1/sessions/{session['id']}{part}" for part in ("", "/events", "/transcript")]
    return {path: get(path) for path in paths}
