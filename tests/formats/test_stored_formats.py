"""What each format version stored opens whole, and its open work goes on."""

import gzip
import json
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from queue import Empty

import pytest

from tests.e2e.test_http import PNG
from tests.support.daemon import wait_until
from tests.support.redis_servers import redis_server
from tests.support.traces import export, of_type

RELEASED_FORMATS = [1]


def as_far_as(known, found):
    """`found` without the fields that were added since `known` was recorded."""
    if isinstance(known, dict) and isinstance(found, dict):
        return {name: as_far_as(known[name], value) for name, value in found.items() if name in known}
    if isinstance(known, list) and isinstance(found, list) and len(known) == len(found):
        return list(map(as_far_as, known, found))
    return found


@pytest.fixture(params=RELEASED_FORMATS)
def samples(request, variant):
    return Path(__file__).with_name(f"{request.param}{variant}")


@pytest.fixture(params=["sqlite", "redis", "backup"])
def reopened(request, samples, daemons, settings, tmp_path):
    """A daemon on the sample, and what the one that wrote it had answered."""
    kind, url = request.param, f"sqlite:///{tmp_path}/store.db"
    stored = gzip.decompress((samples / f"{kind}.gz").read_bytes())
    with ExitStack() as stack:
        if kind == "redis":
            redis = redis_server(tmp_path)
            (redis.folder / "dump.rdb").write_bytes(stored)
            url = stack.enter_context(redis).url
        daemon = daemons(settings | {"store.url": url})
        if kind == "sqlite":
            (tmp_path / "store.db").write_bytes(stored)
        elif kind == "backup":
            assert daemon.command("restore", samples / "backup.gz").returncode == 0
        record = samples / ("redis.json" if kind == "redis" else "sqlite.json")
        yield daemon.start(), json.loads(record.read_text())


@pytest.mark.parametrize("variant", [""])
def test_it_opens_whole_and_its_work_goes_on(reopened, model, telegram):
    daemon, sample = reopened
    for path, known in sample["answers"].items():
        assert as_far_as(known, daemon.http.get(path).json()) == known, path

    model.next().answer()
    assert model.next().texts("user") == ["running", "waiting"]
    assert daemon.session("open", sample["key"]).ending()["status"] == "completed"

    [waiting] = daemon.http.get("/v1/sessions?approval=waiting").json()["sessions"]
    assert waiting["id"] == "asking"
    asking = daemon.session("asking")
    asking.request("POST", f"/approvals/{asking.wait_for('approval.requested')['approval']}", approve=True)
    model.next()
    assert asking.wait_for("tool.finished")["exit_code"] == 0

    daemon.session("talk").send("A repeat", id="first")
    daemon.session("talk").send("Go on")
    call = model.next()
    (summary, _, picture), latest = call.texts("user")
    assert call.texts("system") == ["Be brief."] and summary["text"].endswith("Alice had a.txt made.")
    assert (picture["image_url"]["url"], latest) == (PNG, "Go on")

    # The stand-in numbers its messages anew, so its first ones count as repeats.
    for _ in range(20):
        telegram.group()
    telegram.say(telegram.direct(telegram.alice), telegram.alice, "Still paired?")
    assert model.next().texts("assistant") == ["Hello, Alice."]


@pytest.mark.parametrize("variant", [""])
def test_its_sessions_have_titles_owners_endings_and_recency(reopened):
    daemon, sample = reopened
    listed = daemon.http.get("/v1/sessions?order=recent").json()["sessions"]
    assert sorted(one["id"] for one in listed) == [
        one["id"] for one in sample["answers"]["/v1/sessions"]["sessions"]
    ]
    idle = [one for one in listed if one["state"] == "idle"]
    assert idle == sorted(idle, key=lambda one: datetime.fromisoformat(one["updated_at"]), reverse=True)
    owners = set()
    for one in idle:
        session = daemon.session(one["id"])
        first, last = session.events("message.applied")[0], session.events("turn.ended")[-1]
        assert (
            one["title"] == " ".join(first["text"].split())[:80]
            and one["last_ending"]["status"] == last["status"]
        )
        assert one["owner"] == (first.get("sender") if one["kind"] == "chat" else None)
        owners.add(one["owner"])
    for owner in owners - {None}:
        assert daemon.http.get("/v1/sessions", params={"owner": owner}).json()["sessions"]
    assert len(owners) > 1


@pytest.mark.parametrize("variant", [""])
def test_its_people_are_exported_and_erased(reopened, telegram):
    daemon, sample = reopened
    known = [one["id"] for one in sample["answers"]["/v1/sessions"]["sessions"]]
    assert [line["id"] for line in of_type(export(daemon.http), "session")] == known
    for sender, words in {"Alice": "Create a.txt", f"chat:{telegram.alice.id}": "Hello, Alice."}.items():
        assert words in json.dumps(export(daemon.http, sender=sender))
        assert daemon.command("senders", "erase", sender, "--yes").returncode == 0
        assert words not in json.dumps(of_type(export(daemon.http), "event"))


@pytest.mark.parametrize("variant", ["-waiting"])
def test_what_was_waiting_at_a_crash_goes_on(reopened, model, receiver):
    daemon, sample = reopened
    (delivery := receiver.next()).refuse(200)
    assert delivery.headers["webhook-id"] == sample["webhook_id"] and b"All is well." in delivery.raw
    assert as_far_as(sample["job"], daemon.http.get("/v1/jobs/report").json()) == sample["job"]

    while not all(daemon.session(name).events("turn.ended") for name in ("parent", "steered")):
        with suppress(Empty):
            call = model.unplayed.get(timeout=0.05)
            call.answer(" / ".join(call.texts("user") + call.texts("tool")))
    assert daemon.session("parent").ending()["text"] == "Have it checked / Check it"
    assert "In French" in daemon.session("steered").ending()["text"]
    assert daemon.session("steered").receipt(sample["steer"])["turn"]

    wait_until(lambda: daemon.http.get("/v1/tenants/leaving").status_code == 404)
    daemon.http.post("/v1/tenants", json={"id": "leaving"})
    key = daemon.http.post("/v1/tenants/leaving/keys").json()["key"]
    assert daemon.session("left", key).request("GET").status_code == 404
