"""A store with a folder of objects, and a test's hands on both."""

import shutil
import sqlite3
from contextlib import asynccontextmanager, closing, contextmanager

import redis
import trio

from gateway.config.build.store import open_store
from gateway.config.schema import StoreSettings
from persistence.actors import Commit, Post
from persistence.address import Address
from persistence.ledger import GRACE_MS, RESERVATION_MS
from persistence.objects.bucket import Bucket

TENANT = "acme"
A = Address(TENANT, "a")
ARCHIVE_AFTER_S = 3600


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@contextmanager
def out_of_order(folder):
    """With a file in the folder's place, nothing below it can be read or written."""
    folder.mkdir(parents=True, exist_ok=True)
    aside = folder.rename(folder.with_name("aside"))
    folder.touch()
    try:
        yield
    finally:
        folder.unlink()
        shutil.move(aside, folder)


@contextmanager
def after_upload(monkeypatch, interfere, number=1):
    """Calls it once, between that upload and the write that would name the object."""
    put, uploads = Bucket.put, []

    async def put_and_interfere(*arguments):
        await put(*arguments)
        uploads.append(arguments)
        if len(uploads) == number:
            await interfere()

    with monkeypatch.context() as patch:
        patch.setattr(Bucket, "put", put_and_interfere)
        yield
    assert len(uploads) >= number


class Shelf:
    def __init__(self, store, url, folder):
        self.store, self.url, self.folder = store, url, folder

    def files(self):
        return files_in(self.folder)

    @asynccontextmanager
    async def another_node(self, *, objects=True):
        async with open_shelf(self.url, self.folder if objects else None) as other:
            yield other

    async def claim(self):
        with trio.fail_after(10):
            while not (claims := await self.store.claim(1, 60, {})):
                await trio.sleep(0.01)
        return claims[0]

    async def commit(self, claim, **fields):
        head, inbox = await self.store.head(claim.lease.address), claim.inbox
        consumed = dict.fromkeys((mail.position for mail in inbox.mail), b"read")
        usual = {"number": 1, "state": b"state", "busy": False, "release": True, "consumed": consumed}
        commit = Commit(after_seq=head.last_seq, seen=inbox.last_position, **usual | fields)
        await self.store.commit(claim.lease, commit)

    async def write(self, mail_id=None, address=A, **fields):
        """Takes one message, as a turn would."""
        await self.store.post(address, Post(b"mail", mail_id, "default"))
        await self.commit(await self.claim(), **fields)

    async def log(self, address=A):
        entries = []
        while page := (await self.store.read_log(address, len(entries), 1000)).entries:
            entries += page
        return entries

    async def tidy(self):
        for chore in self.store.chores:
            while await chore(TENANT):
                pass

    async def collect(self, after_ms=GRACE_MS):
        self.age_garbage(after_ms)
        while await self.store.chores[0](TENANT):
            pass

    async def collect_all(self):
        await self.collect(RESERVATION_MS)

    def age_garbage(self, by_ms):
        """The store's own clock judges, so what it holds is made older."""
        if path := StoreSettings(url=self.url).sqlite_path:
            with closing(sqlite3.connect(path)) as db, db:
                db.execute("UPDATE garbage SET due_ms = due_ms - ?", (by_ms,))
        else:
            self._age_set("garbage", by_ms)

    def age_sessions(self):
        self._age_set("ageing", by_ms := ARCHIVE_AFTER_S * 1000)
        with redis.Redis.from_url(self.url) as client:
            for head in client.keys("*:actor:session:*"):
                client.hincrby(head, "updated_ms", -by_ms)

    async def archive(self):
        self.age_sessions()
        await self.tidy()

    def parts_in_redis(self, address=A):
        with redis.Redis.from_url(self.url) as client:
            return {key.decode().split(":")[2] for key in client.keys(f"*:session:{address.name}")}

    def _age_set(self, name, by_ms):
        with redis.Redis.from_url(self.url) as client:
            for member in client.zrange(key := f"turnkeeper:{{{TENANT}}}:{name}", 0, -1):
                client.zincrby(key, -by_ms, member)


@asynccontextmanager
async def open_shelf(url, folder):
    async with open_store(StoreSettings(url=url, objects=folder and folder.as_uri())) as store:
        yield Shelf(store, url, folder)
