"""Large messages, images and archives, as a user meets them."""

import base64
import json
import os
import shutil

import pytest

from ops.rig.s3 import SECRET_KEY, S3Server
from tests.support.daemon import wait_until
from tests.support.objects import files_in, out_of_order

IMAGE = b"\x89PNG\r\n\x1a\n" + os.urandom(50_000)
IMAGE_URL = "data:image/png;base64," + base64.b64encode(IMAGE).decode()
LONG = "The start. " + "x" * 250_000 + " The end."


def send_image(session, mode=None, **fields):
    content = [{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": IMAGE_URL}]
    return session.send(None, mode, content=content, **fields)


def is_frozen(redis, name="s"):
    with redis.client() as client:
        return len(client.keys(f"*:session:{name}")) == 1


def assert_unavailable(response):
    assert response.status_code == 503 and "object store" in response.json()["error"]["message"]


@pytest.fixture
def objects(tmp_path):
    return tmp_path / "state" / "objects"


@pytest.fixture
def archiving(redis, objects):
    return {"store.url": redis.url, "store.objects": objects.as_uri(), "store.archive_after": 0.2}


def test_a_large_message_waits_abridged_and_arrives_whole(daemon, model, objects):
    session = daemon.session()
    session.send("First.")
    first = model.next()
    session.send(LONG, "collect", metadata={"kept": True})
    send_image(session, "collect")
    assert [len(message["text"]) for message in session.get("/messages")["messages"]] == [2000, len("Look.")]
    first.answer()
    said = json.dumps(model.next().body["messages"])
    assert LONG in said and IMAGE_URL in said
    applied = session.events("message.applied")[1]
    assert (applied["text"], applied["metadata"]) == (LONG, {"kept": True})
    assert IMAGE in [path.read_bytes() for path in files_in(objects)]
    assert (
        sum(path.stat().st_size for path in objects.parent.glob("*.db*") if IMAGE in path.read_bytes()) == 0
    )


def test_without_objects_redis_keeps_an_image_only_if_it_is_used(start, model, redis):
    def stored_bytes():
        with redis.client() as client:
            return sum(client.memory_usage(key, samples=0) or 0 for key in client.keys("*"))

    session = start({"store.url": redis.url}).session()
    session.send("First.")
    model.next()
    withdrawn, _ = (send_image(session, "queue") for _ in range(2))
    assert stored_bytes() > 2 * len(IMAGE)
    assert session.request("DELETE", f"/messages/{withdrawn}").status_code == 200
    session.stop()
    session.ending()
    assert stored_bytes() < len(IMAGE)
    send_image(session)
    assert IMAGE_URL in json.dumps(model.next().body)


def test_a_message_whose_body_cannot_be_read_keeps_its_place_and_can_be_stopped(daemon, model, objects):
    sessions, calls = [daemon.session(name) for name in ("patient", "stopped")], []
    for session in sessions:
        session.send("First.")
        calls.append(model.next())
        session.send(LONG, "queue", id="long")
        session.send("Last.", "queue", id="last")
    patient, stopped = sessions
    model.always_answer()
    with out_of_order(objects):
        for call in calls:
            call.answer()
        wait_until(lambda: len({line["session"] for line in daemon.log("message.unreadable")}) == 2)
        assert_unavailable(daemon.session("new").request("POST", "/messages", text=LONG))
        assert daemon.session("other").ask("Small.")["status"] == "completed"
        stopped.stop()
        assert stopped.wait_for("message.dropped", 2)["message"] == "last"
        assert [patient.receipt(name)["state"] for name in ("long", "last")] == ["pending"] * 2
    patient.ending(3)
    assert model.calls[-1].texts("user") == ["First.", LONG, "Last."]


def test_messages_that_start_a_turn_together_wait_together(daemon, model, objects):
    session = daemon.session()
    session.send("First.")
    model.next()
    session.send("Small.", "steer")
    session.send(LONG, "steer")
    model.always_answer()
    with out_of_order(objects):
        session.send("Instead.", "interrupt")
        daemon.wait_for_log("message.unreadable")
    turn = session.ending(2)["turn"]
    opening = [
        one["text"] for one in session.events("message.applied") if (one["turn"], one["as"]) == (turn, "turn")
    ]
    assert opening == ["Small.", LONG, "Instead."]


def test_a_message_whose_body_is_lost_is_dropped_by_name(daemon, model, objects):
    session = daemon.session()
    session.send("First.")
    first = model.next()
    lost, _ = session.send(LONG, "queue"), session.send("Last.", "queue")
    files_in(objects)[0].unlink()
    first.answer()
    assert model.next().texts("user") == ["First.", "Last."]
    assert session.receipt(lost) == {"id": lost, "state": "dropped", "reason": "object_lost"}


def test_a_turn_whose_history_is_lost_fails_and_says_why(daemon, model, objects):
    model.always_answer()
    send_image(daemon.session())
    daemon.session().ending()
    daemon.kill()
    shutil.rmtree(objects)
    ended = daemon.start().session().ask("And now?")
    assert (
        ended["exit_reason"] == "internal_error" and "the object store has lost" in ended["error"]["message"]
    )
    assert len(model.calls) == 1


def test_no_watchdog_blames_the_model_while_a_turn_waits_for_its_history(start, model, objects):
    daemon = start({"watchdogs.liveness": 1, "watchdogs.inactivity": 4})
    model.always_answer()
    send_image(daemon.session())
    daemon.session().ending()
    daemon.kill()
    with out_of_order(objects):
        session = daemon.start().session()
        session.send("And now?")
        wait_until(lambda: session.events("watchdog.warned") or session.events("turn.ended")[1:])
    assert session.ending(2)["status"] == "completed"


def test_an_archived_session_answers_every_route_as_before(start, model, redis, archiving, tmp_path):
    def answers(daemon):
        paths = ["", "/events", "/transcript", "/messages", "/messages/m1", f"/turns/{turn}"]
        listed = [daemon.http.get(f"/v1/{path}").json() for path in ("sessions", "events")]
        return [daemon.session().get(path) for path in paths], listed

    first = start(archiving | {"store.archive_after": "1h"})
    model.always_answer()
    first.session().request("PUT", instructions="Be brief.")
    send_image(first.session(), id="m1")
    turn = first.session().ending()["turn"]
    before = answers(first)
    first.kill()
    second = start(archiving, "b")
    wait_until(lambda: is_frozen(redis))
    assert answers(second) == before
    assert second.session().live().until("turn.ended")[-1] == before[0][1]["events"][-1]
    assert second.command("backup", tmp_path / "saved").returncode == 0 and is_frozen(redis)

    first.configure({"store.url": None, "store.objects": (tmp_path / "new").as_uri()})
    assert first.command("restore", tmp_path / "saved").returncode == 0
    for daemon in (first.start(), second):
        assert answers(daemon) == before
        daemon.session().send("A repeat.", id="m1")
        daemon.session().ask("And now?")
        said = json.dumps(model.calls[-1].body["messages"])
        assert "Be brief." in said and IMAGE_URL in said and "A repeat." not in said


def test_a_lost_archive_stops_its_own_session_alone(start, model, redis, archiving, objects):
    def complete():
        history = [{"role": role, "content": "Hello."} for role in ("user", "assistant", "user")]
        return daemon.http.post("/v1/chat/completions", json={"model": "default", "messages": history})

    daemon = start(archiving)
    model.always_answer()
    daemon.session().ask("Hello.")
    assert complete().status_code == 200
    names = [session["id"] for session in daemon.http.get("/v1/sessions").json()["sessions"]]
    wait_until(lambda: all(is_frozen(redis, name) for name in names))
    daemon.kill()
    shutil.rmtree(objects)
    session = daemon.start().session()
    for response in (session.request("GET", "/events"), session.request("POST", "/messages", text="Hi.")):
        assert_unavailable(response)
    assert complete().status_code == 200

    job = {"schedule": {"every": "100d"}, "prompt": "Report.", "session": "s"}
    daemon.http.put("/v1/jobs/j", json=job).raise_for_status()
    for _ in range(2):
        daemon.http.post("/v1/jobs/j/runs").raise_for_status()
    assert "never_ran" in daemon.http.get("/v1/jobs/j/runs").text
    assert session.request("DELETE").status_code == 200
    assert session.ask("Anew.")["status"] == "completed"


@pytest.mark.timeout(180)
@pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed, so S3 is left out")
def test_on_s3(daemons, model, redis, archiving, tmp_path):
    def objects_finding():
        result = daemon.command("doctor", "--json", env=daemon.env)
        assert SECRET_KEY not in result.stdout + result.stderr
        return next(check for check in json.loads(result.stdout)["checks"] if check["subject"] == "objects")

    model.always_answer()
    with S3Server(tmp_path) as s3:
        daemon = daemons(archiving | {"store.objects": s3.url})
        daemon.env |= s3.environment | {"AWS_SECRET_ACCESS_KEY": "wrong"}
        assert not (finding := objects_finding())["ok"] and "SignatureDoesNotMatch" in finding["detail"]
        daemon.env |= s3.environment
        assert objects_finding()["ok"] and not s3.keys()

        session = daemon.start().session()
        send_image(session)
        session.ending()
        wait_until(lambda: is_frozen(redis))
        daemon.kill()
        daemon.start()
        s3.delay_s = 20
        for s3.fault in ("full", "down", "slow"):
            assert_unavailable(daemon.session("new").request("POST", "/messages", text=LONG))
            if s3.fault != "full":
                assert_unavailable(session.request("POST", "/messages", text="Wake up."))
            assert daemon.session(s3.fault).ask("Small.")["status"] == "completed"
        s3.fault = None
        wait_until(lambda: session.request("GET").is_success)
        session.ask("And now?")
        assert IMAGE_URL in json.dumps(model.calls[-1].body)

        daemon.kill()
        daemon.configure({"store.objects": "s3://absent/objects"})
        assert_unavailable(refusal := daemon.start().session().request("GET", "/events"))
        assert "NoSuchBucket" in refusal.text, "nothing is lost, so no message may be dropped"
        daemon.kill()
        daemon.configure({"store.objects": s3.url})
        daemon.start()

        assert s3.keys()
        for name in ("s", "full", "down", "slow"):
            daemon.session(name).request("DELETE").raise_for_status()
        wait_until(
            lambda: all("/mail/" in key for key in s3.keys(under=""))
        )  # The slow upload's time is not up yet.
