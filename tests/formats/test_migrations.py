"""A migration gives the same store however often it is cut short, and keeps older nodes out."""

import gzip
import resource
import signal
import sqlite3
import sys
import time
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path

import pytest
import trio
from msgspec.structs import replace
from redis import RedisCluster, ResponseError

from gateway.config.build import store as opening
from gateway.config.schema import StoreSettings
from persistence.address import SYSTEM_TENANT, Address
from persistence.backup.restore import has_unfinished_restore, restore
from persistence.backup.save import back_up
from persistence.documents import DocumentKey, all_documents
from persistence.errors import IncompatibleStore, StoreInUse, StoreUnavailable
from persistence.formats import FORMAT_VERSION
from persistence.redis import migrations as redis_migrations
from persistence.redis.agenda import Agenda
from persistence.redis.migrations import Migrations
from persistence.redis.primaries import Primaries
from persistence.walk import all_addresses
from tests.support.redis_servers import redis_cluster, redis_server

SAMPLES = Path(__file__).with_name("1")
OUTBOX = Address("default", "hook/", "outbox")


class Killed(BaseException):
    pass


def fails_at(number):
    calls = count(1)

    def tick():
        if next(calls) == number:
            raise Killed

    return tick


def quietly(*_):
    pass


class SqliteSample:
    def __init__(self, folder):
        self.path = folder / "store.db"
        self.url = f"sqlite:///{self.path}"

    def reset(self):
        self.path.write_bytes(gzip.decompress((SAMPLES / "sqlite.gz").read_bytes()))
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("INSERT INTO records SELECT id, 'settings', x'21' FROM actors WHERE name = 'hook/'")

    def before_each_write(self, patch, tick):
        class Connection(sqlite3.Connection):
            def execute(self, *arguments):
                tick()
                return super().execute(*arguments)

        patch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Connection))


class RedisSample:
    def __init__(self, keys, url, client):
        self.keys, self.url, self.client = keys, url, client

    def reset(self):
        self.client.flushall()
        for key, value in self.keys.items():
            self.client.restore(key, 0, value)
        self.client.hset("turnkeeper:{default}:records:outbox:hook/", "settings", "!")

    def before_each_write(self, patch, tick):
        run = Migrations._run
        patch.setattr(Migrations, "_run", lambda *arguments, **about: tick() or run(*arguments, **about))
        patch.setattr(redis_migrations, "ACTORS_PER_SCRIPT", 2)


@pytest.fixture(scope="module")
def redis_sample(tmp_path_factory):
    server = redis_server(tmp_path_factory.mktemp("redis"))
    (server.folder / "dump.rdb").write_bytes(gzip.decompress((SAMPLES / "redis.gz").read_bytes()))
    with server, server.client() as client:
        keys = {key: client.dump(key) for key in client.scan_iter()}
        yield RedisSample(keys, server.url, client)


@pytest.fixture(scope="module")
def cluster_sample(tmp_path_factory, redis_sample):
    with (
        redis_cluster(tmp_path_factory.mktemp("cluster")) as [server, *_],
        RedisCluster.from_url(server.url, protocol=2) as client,
    ):
        yield RedisSample(redis_sample.keys, server.url, client)


@pytest.fixture
def sqlite_sample(tmp_path):
    return SqliteSample(tmp_path)


@pytest.fixture
def old(request):
    """A store of format 1: the sample, with a reply address."""
    (sample := request.getfixturevalue(f"{request.param}_sample")).reset()
    return sample


def on(*kinds):
    return pytest.mark.parametrize("old", kinds, indirect=True)


def open_store(url, objects=None, **options):
    return opening.open_store(StoreSettings(url=url, objects=objects), **options)


async def contents(url, objects=None):
    found = {}
    async with open_store(url, objects) as store:
        assert store.format == FORMAT_VERSION
        for tenant in await store.tenants():
            found[tenant] = await store.read_counts(tenant, 0, 2**31), await store.read_feed(tenant, 0, 999)
            async for address in all_addresses(store, tenant):
                snapshot = await store.snapshot(address)
                records = {name: await store.read_record(address, name) for name in snapshot.records}
                log = (await store.read_log(address, 0, 999)).entries
                found[address] = replace(snapshot, due_ms=snapshot.due_ms is not None), records, log
            for collection in await store.collections(tenant):
                found |= {one.key: one.value async for one in all_documents(store, tenant, collection)}
    return found


@on("sqlite", "redis", "cluster")
async def test_a_migration_may_fail_at_any_write(old):
    whole = await contents(old.url)
    documents = {key.collection for key in whole if isinstance(key, DocumentKey)}
    kinds = {key.kind for key in whole if isinstance(key, Address)}
    assert documents == {"tenant", "access", "scores", "reply_address"}
    assert kinds == {"session", "job", "outbox", "channel"} and "settings" not in whole[OUTBOX][1]

    for write in count(1):
        old.reset()
        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            old.before_each_write(patch, fails_at(write))
            async with open_store(old.url):
                break
        assert await contents(old.url) == whole, write
    assert write > 20


KILLED_MIDWAY = """
import os, sys, trio
from gateway.config.build import store

async def main():
    async with store.open_store(store.StoreSettings(url=sys.argv[1])):
        pass

store._progress_log = lambda: lambda *_: os.kill(os.getpid(), 9)
trio.run(main)
"""


@on("sqlite", "redis")
async def test_a_migration_outlives_kill_9(old):
    whole = await contents(old.url)
    old.reset()
    process = await trio.run_process([sys.executable, "-c", KILLED_MIDWAY, old.url], check=False)
    assert process.returncode == -signal.SIGKILL
    if isinstance(old, RedisSample):
        with pytest.raises(IncompatibleStore, match="half migrated"):
            async with open_store(old.url, migrate=False):
                pass
    assert await contents(old.url) == whole


@on("sqlite", "redis")
async def test_a_backup_leaves_an_older_store_as_it_is_and_restores_to_the_same(old, tmp_path):
    for _ in range(2):
        async with open_store(old.url, migrate=False) as store:
            await store.ping()
            assert store.format == 1
            await back_up(store, tmp_path / "saved", quietly)
    async with open_store(new := f"sqlite:///{tmp_path}/new.db") as store:
        await restore(store, tmp_path / "saved", quietly)
    assert await contents(new) == await contents(old.url)


async def test_restoring_an_older_backup_may_fail_at_any_write(store, store_url, tmp_path):
    async with open_store(reference := f"sqlite:///{tmp_path}/reference.db") as other:
        await restore(other, SAMPLES / "backup.gz", quietly)

    # Each attempt goes over what the last one left, and fails one write later.
    for write in count(1):
        tick = fails_at(write)

        async def counted(method, *arguments, tick=tick):
            await method(*arguments)
            tick()

        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            for name in ("load_actor", "load_parts", "load_tenant", "write_document"):
                patch.setattr(store, name, partial(counted, getattr(store, name)))
            await restore(store, SAMPLES / "backup.gz", quietly)
            break
        assert await has_unfinished_restore(store)
    assert write > 20 and await contents(store_url, (tmp_path / "objects").as_uri()) == await contents(
        reference
    )


@on("sqlite")
async def test_a_migrated_file_has_the_schema_of_a_new_one(old, tmp_path):
    async def schema(path):
        await contents(f"sqlite:///{path}")
        with closing(sqlite3.connect(path)) as db:
            parts = "sqlite_schema AS part, pragma_table_info(part.name) AS field"
            columns = db.execute(f"SELECT part.name, field.* FROM {parts}").fetchall()
            return {*columns, *db.execute("SELECT name, sql FROM sqlite_schema WHERE type != 'table'")}

    assert await schema(old.path) == await schema(tmp_path / "new.db")


@on("sqlite")
@pytest.mark.parametrize(("has_room", "layout"), [(True, (512, 2, "wal")), (False, (4096, 0, "wal"))])
async def test_a_file_gets_small_pages_if_there_is_room_to_rewrite_it(old, monkeypatch, has_room, layout):
    class Connection(sqlite3.Connection):
        def execute(self, statement, *arguments):
            limits = resource.getrlimit(resource.RLIMIT_FSIZE)
            if statement == "VACUUM" and not has_room:
                resource.setrlimit(resource.RLIMIT_FSIZE, (old.path.stat().st_size // 2, limits[1]))
            try:
                return super().execute(statement, *arguments)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    whole = await contents(old.url)
    old.reset()
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Connection))
    assert await contents(old.url) == whole
    with closing(sqlite3.connect(old.path)) as db:
        found = [
            db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_size", "auto_vacuum", "journal_mode")
        ]
    assert tuple(found) == layout


@on("sqlite")
async def test_a_file_is_migrated_only_once_nobody_else_has_it_open(old, monkeypatch):
    with closing(sqlite3.connect(old.path)) as older_node:
        older_node.execute("SELECT 1 FROM actors").fetchall()
        with monkeypatch.context() as patch:
            patch.setattr(opening, "OLDER_RELEASE_WAIT_S", 0)
            with pytest.raises(StoreInUse, match="Stop every daemon"):
                await contents(old.url)
        assert older_node.execute("PRAGMA user_version").fetchone() == (1,)
        monkeypatch.setattr(opening.log, "warning", lambda *_, **__: older_node.close())
        assert await contents(old.url)


@on("redis", "cluster")
async def test_a_redis_is_not_migrated_under_a_node_that_is_connected_and_reports(old, monkeypatch):
    def report(seconds_ago):
        old.client.zadd("turnkeeper:{_system}:names:node", {"elder": 0})
        old.client.sadd("turnkeeper:{_system}:kinds", "node")
        fields = {"incarnation": 1, "last_position": 0, "updated_ms": int((time.time() - seconds_ago) * 1000)}
        old.client.hset("turnkeeper:{_system}:head:node:elder", mapping=fields)

    monkeypatch.setattr(opening, "OLDER_RELEASE_WAIT_S", 0)
    async with open_store(old.url, migrate=False) as left_behind:
        report(0)
        with pytest.raises(StoreInUse, match="elder"):
            await contents(old.url)
        report(60)
        await contents(old.url)
        with pytest.raises(StoreUnavailable, match="migrated to format 2"):
            await left_behind.erase(OUTBOX)
    old.reset()
    report(0)
    assert await contents(old.url)


@on("redis")
async def test_what_a_node_of_format_1_needs_for_a_write_is_gone(old):
    """Its scripts begin with one of these, or by finding an actor's head."""
    old.client.hset("turnkeeper:{acme}:head:session:open", mapping={"epoch": 1, "holder": "elder"})
    await contents(old.url)
    assert not old.client.keys("*}:head:*")
    assert not old.client.hexists("turnkeeper:{acme}:actor:session:open", "holder")
    for command in (
        "HINCRBY turnkeeper:{acme}:tenant epoch 1",
        "LINDEX turnkeeper:{acme}:recent 0",
        "ZRANGE turnkeeper:{acme}:days 0 -1",
        "SADD turnkeeper:{*}:tenants new",
    ):
        with pytest.raises(ResponseError):
            old.client.execute_command(*command.split())


@on("redis", "cluster")
async def test_the_work_that_waits_in_an_older_redis_is_in_the_agenda(old, monkeypatch):
    monkeypatch.setattr(Agenda, "_is_time_to_draw", lambda _: False)
    old.client.zadd("turnkeeper:{acme}:due", {"session:open": 1})
    async with open_store(old.url) as store:
        with trio.fail_after(10):
            while Address("acme", "open") not in [
                claim.lease.address for claim in await store.claim(9, 9, {})
            ]:
                await trio.sleep(0.01)


@on("redis")
async def test_a_node_that_is_late_to_a_migration_undoes_nothing(old):
    new = DocumentKey("newer", "notes", "n")
    async with open_store(old.url) as store:
        await store.delete_document(DocumentKey(SYSTEM_TENANT, "tenant", "acme"))
        await store.write_document(new, b"1")
        before, first = await contents(old.url), await store.read_document(new)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Migrations, "_read_stamp", lambda _: (1, True))
            Migrations(Primaries(old.client), 0).migrate_if_older(quietly)
        assert await contents(old.url) == before
        await store.write_document(new, b"2")
        assert (await store.read_document(new)).version > first.version


@on("redis")
async def test_a_newer_redis_is_refused_by_name(old):
    old.client.set("turnkeeper:{*}:format", 99)
    with pytest.raises(IncompatibleStore, match="format version 99"):
        await contents(old.url)


@on("sqlite")
def test_only_serve_migrates(old, daemons, model, tmp_path):
    daemon = daemons({"store.url": old.url})
    model.always_answer()
    assert daemon.command("backup", tmp_path / "saved").returncode == 0
    assert "not empty" in daemon.command("restore", tmp_path / "saved").stderr
    assert "has format 1" in daemon.command("doctor").stdout
    daemon.start()
    assert daemon.log("store.migrating") and daemon.log("store.migrated")[0]["format"] == 2
