"""Reload, retention, backup and restore."""

import gzip

import pytest

from tests.e2e.test_http import PNG
from tests.support.daemon import wait_until


def test_a_reload_reaches_new_turns_only_and_an_invalid_file_none(start, model):
    daemon = start({"agents.default.system": "old"})
    daemon.session().send("go")
    model.next()
    daemon.reload({"agents.default.system": "new", "tenants.acme.keys": ["acme-key"]})
    daemon.session().send("redirect")
    assert model.next().texts("system") == ["old"]
    assert (
        "agents.default.model" in daemon.reload({"agents.default.model": "gone"}, "config.rejected")["cause"]
    )
    daemon.session(key="acme-key").send("go")
    assert model.next().texts("system") == ["new"]


def test_only_idle_sessions_expire_each_by_its_own_retention(start, model, store_url):
    daemon = start(
        {
            "store.url": store_url,
            "sessions.scratch_retention": 3,
            "tenants.brief.keys": ["k"],
            "tenants.brief.retention": 3,
        }
    )
    busy = daemon.session("busy", key="k")
    busy.send("go")
    model.next()
    model.always_answer()
    daemon.session("named").ask("go")
    daemon.session("idle", key="k").send("go")  # It may expire before its ending can be read.
    daemon.http.post(
        "/v1/chat/completions", json={"model": "default", "messages": [{"role": "user", "content": "x"}]}
    )
    wait_until(lambda: len(daemon.log("session.expired")) == 2)
    assert len(model.calls) == 4
    assert [session["id"] for session in daemon.http.get("/v1/sessions").json()["sessions"]] == ["named"]
    assert busy.get()["busy"] and daemon.session("idle", key="k").request("GET").status_code == 404


def test_a_store_moves_to_redis_and_back_whole(daemons, model, redis, tmp_path):
    def everything(daemon):
        paths = [
            "/sessions/s/events",
            "/sessions/s/transcript",
            "/sessions/s",
            "/events",
            "/usage",
            "/tenants",
        ]
        return [daemon.http.get(f"/v1{path}").raise_for_status().json() for path in paths]

    first = daemons().start()
    model.always_answer()
    first.http.put("/v1/tenants/acme", json={})
    key = first.http.post("/v1/tenants/acme/keys").json()["key"]
    first.session().request("PUT", instructions="Be brief.")
    first.session().ask(None, id="m1", content=[{"type": "image_url", "image_url": PNG}])
    model.autopilot = None
    first.session("open", key).send("running")
    first.session("open", key).send("waiting", "queue")
    model.next()
    before = everything(first)

    second, third = daemons({"store.url": redis.url}, "b"), daemons({"store.url": "sqlite:///back.db"}, "c")
    for source, target in ((first, second), (second, third)):
        assert source.command("backup", tmp_path / "saved").returncode == 0
        assert target.command("restore", tmp_path / "saved").returncode == 0
    first.kill()
    assert "not empty" in third.command("restore", tmp_path / "saved").stderr
    model.always_answer()
    for daemon in (node.start() for node in (second, third)):
        daemon.session().send("a repeat", id="m1")
        assert everything(daemon) == before
        daemon.session("open", key).ending(2)
        assert model.calls[-1].texts("user") == ["running", "waiting"]


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda whole: whole[:-20], "damaged"),
        (lambda whole: b"my notes", "not a Turnkeeper backup"),
        (lambda whole: gzip.compress(gzip.decompress(whole).rpartition(b'{"type":"end"}')[0]), "cut short"),
        (
            lambda whole: gzip.compress(gzip.decompress(whole).replace(b'"format":', b'"format":99', 1)),
            "version 99",
        ),
    ],
)
def test_a_bad_backup_is_refused_before_anything_is_written(daemon, daemons, tmp_path, damage, complaint):
    daemon.session().request("PUT", instructions="x")
    daemon.command("backup", saved := tmp_path / "saved")
    (tmp_path / "bad").write_bytes(damage(saved.read_bytes()))
    target = daemons({"store.url": "sqlite:///new.db"}, "b")
    assert complaint in target.command("restore", tmp_path / "bad").stderr
    assert target.command("restore", saved).returncode == 0
