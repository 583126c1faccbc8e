"""The operator's MCP servers for each tenant, and tenants' own."""

import gzip
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import trio
import trio.testing

from actors.http import ration
from actors.http.reach import Reach
from actors.tools.mcp import data_folder, pool, transport
from actors.tools.mcp.data_folder import erase_data
from actors.tools.mcp.results import render
from actors.tools.mcp.server import McpServer
from actors.tools.tool import ToolError
from gateway.config.build.mcp import endpoint
from gateway.config.mcp import McpSettings, OAuth
from gateway.config.schema import Config
from gateway.config.server import ServerSettings
from tests.support.names import Names, response, serve_http

RAW = [sys.executable, "-S", str(Path(__file__).parents[2] / "support" / "raw_mcp_server.py")]
WRITES_AS_IT_ENDS = ["sh", "-c", 'echo $WHO > "$0/who"; "$@"; mkdir -p "$0/last"', "{data}", *RAW]
JSON = "application/json"


@pytest.fixture
def endpoint_of(tmp_path):
    def build(reach=None, **settings):
        config = Config(server=ServerSettings(state_dir=tmp_path), mcp={"s": McpSettings(**settings)})
        return endpoint(config, "s", reach)

    return build


@asynccontextmanager
async def serving(endpoint):
    async with trio.open_nursery() as nursery:
        yield McpServer(endpoint, nursery)
        nursery.cancel_scope.cancel()


def test_placeholders_are_filled_only_for_the_operator(endpoint_of, tmp_path):
    settings = {"url": "https://{tenant}.acme.test/{other}", "headers": {"x": '{"a": "{data}"}'}}
    filled = endpoint_of(**settings).for_tenant("bolt", "1")
    assert filled.url == "https://bolt.acme.test/{other}" and filled.login.command.endswith("--tenant bolt")
    assert json.loads(filled.headers["x"]) == {"a": str(tmp_path / "mcp-data/bolt/1/s")}
    own = endpoint_of(Reach(list), **settings).for_tenant("bolt", "1")
    assert (own.url, own.headers, own.login) == (*settings.values(), None)


async def test_a_tenants_folder_is_its_own_and_goes_after_its_process(endpoint_of, tmp_path, monkeypatch):
    monkeypatch.setattr(data_folder, "LOOK_INTERVAL_S", 0.01)
    root = tmp_path / "mcp-data"
    async with serving(endpoint_of(command=WRITES_AS_IT_ENDS, env={"WHO": "{tenant}"})) as server:
        assert not root.exists()
        former, acme, bolt = [await server.connect(*who) for who in (("acme", "1"), ("acme", "2"), ("bolt",))]
        assert {str(who.relative_to(root)): who.read_text() for who in root.rglob("who")} == {
            "acme/1/s/who": "acme\n",
            "acme/2/s/who": "acme\n",
            "bolt/configured/s/who": "bolt\n",
        }
        assert {path.stat().st_mode & 0o777 for path in (root, root / "acme", root / "acme/2/s")} == {0o700}
        assert not former.is_open()
        await erase_data(root, "acme")
        assert not acme.is_open() and bolt.is_open()
    assert [path.name for path in root.iterdir()] == ["bolt"]


async def test_the_least_recently_used_idle_connection_makes_room(endpoint_of):
    async with serving(endpoint_of(command=RAW, max_connections=2)) as server:
        a, b, _, c = [await server.connect(tenant) for tenant in "abac"]
        assert a.is_open() and c.is_open() and b.closed_at
        assert (await server.offer("b", "")).tools and a.is_open()  # That starts no process.
        assert render(await server.call("b", "reply", {"structuredContent": {}})) == "{}"
        assert a.closed_at


def rpc(request, **result):
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode()


async def remote(nursery, on_call=None, listing=None, replies=None):
    """A server over HTTP. Gives its address."""

    async def answer(head, body, stream):
        match request := json.loads(body or "{}"):
            case {"method": "initialize"}:
                info = {"name": "s", "version": "1"}
                body = rpc(request, protocolVersion="2025-06-18", capabilities={"tools": {}}, serverInfo=info)
            case {"method": "tools/list"}:
                body = rpc(request, **listing or {"tools": [{"name": "go"}]})
            case {"method": "tools/call"}:
                return await stream.send_all(await on_call(request))
            case {"result": _}:
                replies.append(request["id"])
                return await stream.send_all(response(status=202))
            case _:
                return await stream.send_all(response(status=404 if "id" in request else 202))
        return await stream.send_all(response(body, content_type=JSON))

    return f"http://127.0.0.1:{await serve_http(nursery, answer)}/mcp"


async def test_a_connection_in_use_is_waited_for(endpoint_of, nursery):
    called, may_answer, done = trio.Event(), trio.Event(), []

    async def on_call(request):
        called.set()
        await may_answer.wait()
        return response(rpc(request, content=[]), content_type=JSON)

    async def call(tenant):
        await server.call(tenant, "go", {})
        done.append(tenant)

    url = await remote(nursery, on_call)
    async with serving(endpoint_of(url=url, max_connections=1)) as server, trio.open_nursery() as calls:
        calls.start_soon(call, "a")
        await called.wait()
        called = trio.Event()
        calls.start_soon(call, "b")
        await trio.testing.wait_all_tasks_blocked(0.1)
        assert not called.is_set()
        may_answer.set()
    assert done == ["a", "b"]


async def test_nothing_of_a_tenant_stays_for_ever(endpoint_of, nursery, autojump_clock, monkeypatch):
    monkeypatch.setattr(pool, "MAX_REMEMBERED_TENANTS", 3)
    tenancies = pool.ConnectionPool(endpoint_of(command=RAW), nursery)
    with tenancies.using("busy", ""):
        for tenant in "abcde":
            with tenancies.using(tenant, ""):
                pass
        assert len(tenancies) == 3
        await trio.sleep(2 * pool.IDLE_S)
        assert len(tenancies) == 1
    await trio.sleep(2 * pool.IDLE_S)
    assert not len(tenancies) and not nursery.child_tasks


@pytest.mark.parametrize(
    ("content", "pack", "cause"),
    [
        ([{"type": "text", "text": "x" * 9 * 2**20}], bytes, "more than 8 MiB"),
        ([{}] * 150_000, bytes, "more than 200000 values"),
        ([], gzip.compress, "Failed to parse"),
    ],
    ids=range(3),
)
async def test_a_huge_or_packed_result_is_an_error(endpoint_of, nursery, monkeypatch, content, pack, cause):
    monkeypatch.setattr(ration, "BYTES_PER_S", 2**40)

    async def on_call(request):
        return response(pack(rpc(request, content=content)), content_type=JSON, content_encoding="gzip")

    own = endpoint_of(Reach(lambda: ["127.0.0.1:*"]), url=await remote(nursery, on_call))
    async with serving(own) as server:
        with pytest.raises(ToolError, match=cause):
            await server.call("t", "go", {})


async def test_a_flood_of_pings_is_not_answered_in_kind(endpoint_of, nursery, monkeypatch):
    monkeypatch.setattr(transport, "REPLY_INTERVAL_S", 3600)

    async def on_call(request):
        pings = [json.dumps({"jsonrpc": "2.0", "id": n, "method": "ping"}).encode() for n in range(50)]
        events = b"".join(b"data: %s\n\n" % data for data in (*pings, rpc(request, content=[])))
        return response(events, content_type="text/event-stream")

    url = await remote(nursery, on_call, replies=(replies := []))
    async with serving(endpoint_of(Reach(lambda: ["127.0.0.1:*"]), url=url)) as server:
        for _ in range(2):  # The second is sent after the replies to the first.
            await server.call("t", "go", {})
    assert len(replies) == 1


async def test_a_list_of_tools_without_end_is_ended(endpoint_of, nursery):
    url = await remote(nursery, listing={"tools": [], "nextCursor": "more"})
    async with serving(endpoint_of(Reach(lambda: ["127.0.0.1:*"]), url=url)) as server:
        assert (await server.connect("t")).client


async def test_a_list_of_tools_with_too_many_schemas_is_refused(endpoint_of, nursery):
    schema = {"properties": {str(number): {} for number in range(25_000)}}
    url = await remote(nursery, listing={"tools": [{"name": "go", "inputSchema": schema}]})
    async with serving(endpoint_of(url=url)) as server:
        assert "more than 25,000 JSON objects" in (await server.connect("t")).problem


async def test_a_host_that_is_withdrawn_gets_no_further_call(endpoint_of, nursery):
    hosts = ["127.0.0.1:*"]
    async with serving(endpoint_of(Reach(lambda: hosts), url=await remote(nursery))) as server:
        assert (await server.offer("t", "")).tools
        hosts.clear()
        with pytest.raises(ToolError, match="not among the hosts"):
            await server.call("t", "go", {})


async def test_an_address_that_oauth_discovery_gives_is_checked(endpoint_of, nursery):
    Names()
    heard = []

    async def unlisted(head, body, stream):
        heard.append(head)
        await stream.send_all(response(status=404))

    async def guarded(head, body, stream):
        if b"oauth-protected-resource" not in head.target:
            return await stream.send_all(response(status=401, www_authenticate="Bearer"))
        described = {"resource": f"http://{place}/mcp", "authorization_servers": [issuer]}
        return await stream.send_all(response(json.dumps(described).encode(), content_type=JSON))

    issuer = f"http://127.0.0.1:{await serve_http(nursery, unlisted)}"
    place = f"127.0.0.1:{await serve_http(nursery, guarded)}"
    oauth = OAuth("client_credentials", issuer, "robot", "secret")
    async with serving(endpoint_of(Reach(lambda: [place]), url=f"http://{place}/mcp", oauth=oauth)) as server:
        assert "not among the hosts" in (await server.connect("t")).problem
    assert not heard
