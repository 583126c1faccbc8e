"""Writes a new format's samples of work that waits: `ops/test tests/formats/freeze_waiting.py`."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from persistence.formats import FORMAT_VERSION
from tests.support.daemon import wait_until


def test_freeze(store_url, request, start, settings, model, receiver, tmp_path):
    folder, kind = Path(__file__).with_name(f"{FORMAT_VERSION}-waiting"), store_url.partition(":")[0]
    assert not (folder / f"{kind}.json").exists(), "this format has its samples"
    daemon = start(settings | {"store.url": store_url})

    job = {"schedule": {"every": "30000d"}, "prompt": "Report", "deliver": {"channel": "hook"}}
    daemon.http.put("/v1/jobs/report", json=job).raise_for_status()
    daemon.http.post("/v1/jobs/report/runs")
    model.next().answer("All is well.")
    receiver.autopilot = lambda call: call.refuse(503)
    wait_until(lambda: receiver.calls)

    daemon.session("parent").send("Have it checked")
    model.next().use("delegate", task="Check it")
    model.next()

    daemon.session("steered").send("Begin")
    model.next()
    steer = daemon.session("steered").send("In French", "steer")

    daemon.http.post("/v1/tenants", json={"id": "leaving"}).raise_for_status()
    daemon.session("left", daemon.http.post("/v1/tenants/leaving/keys").json()["key"]).request(
        "PUT", instructions="x"
    )
    with ThreadPoolExecutor() as background:
        background.submit(daemon.http.delete, "/v1/tenants/leaving")
        wait_until(lambda: daemon.http.get("/v1/tenants/leaving").json()["erasing"])
        sample = {"steer": steer, "webhook_id": receiver.calls[0].headers["webhook-id"]}
        sample["job"] = daemon.http.get("/v1/jobs/report").json()
        daemon.process.kill()
        daemon.process.wait()

    folder.mkdir(exist_ok=True)
    (folder / f"{kind}.json").write_text(json.dumps(sample, indent=1) + "\n")
    if kind == "sqlite":
        stored = tmp_path / "store.db"
        assert daemon.command("backup", folder / "backup.gz").returncode == 0
    else:
        with (redis := request.getfixturevalue("redis")).client() as client:
            client.save()
        stored = redis.folder / "dump.rdb"
    (folder / f"{kind}.gz").write_bytes(gzip.compress(stored.read_bytes(), mtime=0))
