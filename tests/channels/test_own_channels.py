"""Channels that a tenant defines through the API."""

import json
from types import SimpleNamespace

import pytest
import trio

from actors.http.reach import Reach
from gateway.channels import transport
from gateway.channels.channel import ChannelError
from gateway.channels.own_channels import IDLE_S, OwnChannels
from gateway.config.ownership import Key
from gateway.config.schema import Config, Limits
from gateway.definitions.errors import NotGiven
from gateway.definitions.grants import Grants
from gateway.definitions.resolver import Resolver
from gateway.definitions.stored import Definition
from gateway.wiring import VOCABULARY
from tests.support.daemon import wait_until
from tests.support.model_server import WEBHOOK_SECRET
from tests.support.names import response, serve_http
from tests.support.platforms.telegram import Telegram

SECRET_KEY = {"server.secret_key": "a-secret-key-for-the-tests-0123456789"}


class Customer:
    def __init__(self, daemon, name, *servers):
        self.daemon, self.name = daemon, name
        self.hosts = [server.url.split("/")[2] for server in servers]
        self.allow(may_define=["channels"], hosts=self.hosts)
        self.key = daemon.http.post(f"/v1/tenants/{name}/keys", json={}).json()["key"]
        self.http = daemon.client(self.key)

    def allow(self, **terms):
        self.daemon.http.put(f"/v1/tenants/{self.name}", json=terms).raise_for_status()

    def define(self, name, settings):
        return self.http.put(f"/v1/config/channels/{name}", json=settings)

    def channel(self, state):
        def in_that_state():
            return [one for one in self.http.get("/v1/channels").json()["channels"] if one["state"] == state]

        [channel] = wait_until(in_that_state)
        return channel


@pytest.fixture
def telegram():
    with Telegram() as stand_in:
        yield stand_in
    assert stand_in.violations == []


def converse(platform, model, words):
    platform.say(chat := platform.direct(platform.alice), platform.alice, words)
    model.next().answer(f"Re: {words}")
    wait_until(lambda: [message for message in platform.shown(chat) if f"Re: {words}" in message.text])


def open_to_alice(platform):
    return platform.settings | {"allow": [platform.alice.id]}


def view_with_a_bot(*hosts, **settings):
    key, keyring = Key("channels", "bot"), SimpleNamespace(tenant="acme", open=str)
    bot = Definition(*key, {"type": "telegram", "token": "t", **settings}, 1, None)
    grants = Grants(Config(), "acme", (), VOCABULARY)
    resolver = Resolver(
        {key: bot}, Limits(may_define=("channels",)), grants, keyring, Reach(lambda: hosts), VOCABULARY
    )
    resolver.resolve(key)
    return resolver.view


async def test_an_adapter_is_kept_only_while_it_is_used(nursery, autojump_clock):
    view = view_with_a_bot("127.0.0.1:1", api_url="http://127.0.0.1:1")
    own = OwnChannels(SimpleNamespace(of=lambda tenant: view), SimpleNamespace(tenants={}))
    nursery.start_soon(own.keep_closing_idle)
    first = own.find("acme", "bot")
    for _ in range(4):
        await trio.sleep(IDLE_S / 2)
        assert own.find("acme", "bot") is first
    await trio.sleep(2 * IDLE_S)
    assert own.find("acme", "bot") is not first


def test_a_platforms_own_address_must_be_listed():
    """With no daemon, which would call the real platform if this failed."""
    view_with_a_bot("*.telegram.org")
    with pytest.raises(NotGiven, match=r"api_url: api\.telegram\.org is not among"):
        view_with_a_bot()


def test_a_bot_starts_and_stops_with_its_host(platform, daemon, model):
    acme = Customer(daemon, "acme", platform)
    acme.define("bot", open_to_alice(platform)).raise_for_status()
    acme.channel("connected")
    converse(platform, model, "one")
    acme.allow(hosts=[])
    wait_until(lambda: not platform.connections)
    assert "not among the hosts" in acme.channel("stopped")["detail"]


def test_two_tenants_have_a_bot_of_one_name(telegram, daemon, model):
    with Telegram() as other:
        acme, bolt = Customer(daemon, "acme", telegram), Customer(daemon, "bolt", other)
        acme.define("private-name", telegram.settings).raise_for_status()
        bolt.define("private-name", other.settings | {"token": "1:wrong"}).raise_for_status()
        bolt.channel("refused")
        bolt.define("private-name", open_to_alice(other)).raise_for_status()
        converse(other, model, "to bolt")

        telegram.say(telegram.direct(telegram.alice), telegram.alice, "Let me in.")
        [pairing] = wait_until(lambda: acme.channel("connected")["pairings"])
        senders, code = "/v1/channels/private-name/senders", {"code": pairing["code"]}
        assert [one.http.post(senders, json=code).status_code for one in (bolt, acme)] == [404, 201]
        converse(telegram, model, "to acme")
    metrics = daemon.http.get("/metrics").text
    assert 'channel="(tenants)"' in metrics and "private-name" not in metrics


def test_a_bot_runs_on_one_of_two_nodes_through_changes_and_a_takeover(telegram, start, redis, model):
    nodes = {
        name: start(SECRET_KEY | {"store.url": redis.url, "store.lease_ttl": 1.5}, name) for name in "ab"
    }
    acme = Customer(nodes["a"], "acme", telegram)
    acme.define("bot", open_to_alice(telegram)).raise_for_status()
    holder = nodes.pop(acme.channel("connected")["node"])
    [acme.daemon] = nodes.values()
    acme.http = acme.daemon.client(acme.key)
    holder.kill()
    converse(telegram, model, "after the takeover")
    holder.start()

    acme.allow(may_define=[])
    wait_until(lambda: not telegram.connections)
    acme.allow(may_define=["channels"])
    converse(telegram, model, "allowed again")
    assert telegram.connections <= 1

    elsewhere = holder if acme.channel("connected")["node"] != holder.settings["server.node"] else acme.daemon
    elsewhere.client(acme.key).delete("/v1/config/channels/bot").raise_for_status()
    wait_until(lambda: not telegram.connections)


def test_a_bot_comes_back_from_a_backup(telegram, start, daemons, model, store_url, tmp_path):
    daemon = start(SECRET_KEY | {"store.url": store_url})
    (acme := Customer(daemon, "acme", telegram)).define("bot", open_to_alice(telegram)).raise_for_status()
    acme.channel("connected")
    assert daemon.command("backup", tmp_path / "backup").returncode == 0
    daemon.kill()
    restored = daemons(SECRET_KEY | {"server.state_dir": "restored"}, "b")
    assert restored.command("restore", tmp_path / "backup").returncode == 0
    restored.start()
    converse(telegram, model, "again")


def test_a_webhook_gets_turn_endings_and_a_jobs_result(daemon, receiver, model):
    acme = Customer(daemon, "acme", receiver)
    hook = {"type": "webhook", "url": receiver.url, "secret": WEBHOOK_SECRET}
    acme.define("hook", hook | {"turn_endings": True}).raise_for_status()
    daemon.session(key=acme.key).send("Hello.")
    model.next().answer("An ending.")
    call = receiver.next()
    assert "An ending." in json.dumps(call.body)
    call.refuse(200)

    acme.define("hook", hook).raise_for_status()
    job = {"schedule": {"cron": "0 0 1 7 *"}, "prompt": "Report.", "deliver": {"channel": "hook"}}
    acme.http.put("/v1/jobs/report", json=job).raise_for_status()
    acme.http.post("/v1/jobs/report/runs").raise_for_status()
    model.next().answer("A result.")
    assert "A result." in json.dumps(receiver.next().body)


async def test_every_address_that_a_platform_gives_is_checked(nursery):
    url = f"http://127.0.0.1:{await serve_http(nursery, None)}"
    wire = transport.Wire(url, Reach(list))

    async def connect():
        async with transport.open_socket(url.replace("http", "ws"), wire.reach):
            pass

    for attempt in (
        wire.call("GET", "/"),
        wire.call_address("POST", url, "test"),
        anext(wire.download(url, "test", "")),
        connect(),
    ):
        with pytest.RaisesGroup(pytest.RaisesExc(ChannelError, match="not among"), flatten_subgroups=True):
            async with trio.open_nursery():
                await attempt


async def test_an_answer_of_countless_values_is_not_parsed(nursery):
    async def answer(head, body, stream):
        await stream.send_all(response(b"[" + b"[]," * 150_000))

    wire = transport.Wire(
        f"http://127.0.0.1:{await serve_http(nursery, answer)}", Reach(lambda: ["127.0.0.1:*"])
    )
    wire.close()
    with pytest.raises(ChannelError, match="200000 values"):
        await wire.call("GET", "/")
