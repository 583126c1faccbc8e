import os
import ssl
from contextlib import asynccontextmanager, closing
from ipaddress import ip_address

import httpx2
import pytest
import trio

from actors.http import client, transport
from actors.http.client import Connections, NotConnected
from actors.http.ration import BYTES_PER_S, Ration
from actors.http.reach import MAX_LOOKUPS_AT_ONCE, OutOfReach, Reach, check_host_pattern
from actors.http.reader import HttpError
from tests.support.certificates import self_signed
from tests.support.names import Names, response, serve_http


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setattr("os.environ", {"PATH": os.environ["PATH"]})


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("", "is not a host"),
        ("https://acme.test", "is not a host"),
        ("10.0.0.0/8", "is not a host"),
        ("::1", "is not a host"),
        ("[1:2]", "IPv6"),
        ("acme.test:0", "not a port"),
        ("acme.test:", "not a port"),
        ("api.*.test", "first label"),
        ("*acme.test", "first label"),
        ("bücher.test", "ASCII"),
        ("*.10.0.0.1", "before an address"),
        ("127.1", "usual form"),
    ],
)
def test_a_bad_pattern_names_its_fault(pattern, cause):
    with pytest.raises(ValueError, match=cause):
        check_host_pattern(pattern)


@pytest.mark.parametrize(
    ("pattern", "allowed", "refused"),
    [
        ("Acme.test", "https://ACME.test./v1 http://acme.test", "https://acme.test:8443 http://a.acme.test"),
        ("*.acme.test", "https://a.b.acme.test", "https://acme.test https://notacme.test"),
        ("acme.test:443", "wss://acme.test", "http://acme.test http://acme.test@other.test:443"),
        ("acme.test:*", "http://acme.test:9", "ftp://acme.test http://acme.test:0 http://[bad"),
        ("127.0.0.1:9000", "http://127.0.0.1:9000", "http://127.0.0.1:9001 http://localhost:9000"),
        ("[::1]:9000", "http://[0:0::1]:9000", "http://127.0.0.1:9000"),
        ("*", "https://any.test", "http://127.0.0.1 http://[::1] http://any.test:22 http://0.0.0.0"),
        ("*", "", "http://127.1 http://2130706433 http://0x7f000001 http://0177.0.0.1 http://127.0.0.1."),
    ],
)
def test_what_a_pattern_allows(pattern, allowed, refused):
    reach = Reach(lambda: [pattern])
    assert [url for url in f"{allowed} {refused}".split() if not reach.objection_to(url)] == allowed.split()


@pytest.mark.parametrize(
    "address",
    "127.0.0.2 10.1.2.3 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 240.0.0.1 192.0.0.99"
    " :: ::1 fe80::1 fc00::1 fec0::1 ff0e::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1"
    " 2002:a00:1:: 2001::1".split(),
)
def test_a_name_may_not_be_at_an_address_that_is_not_public(address):
    """`check` does no I/O."""
    reach, url = Reach(lambda: ["*"]), httpx2.URL("https://acme.test")
    public = list(map(ip_address, ("11.0.0.1", "2a00::1", "64:ff9b::11.0.0.1")))
    reach.check(url, public)
    with pytest.raises(OutOfReach, match="private address") as refusal:
        reach.check(url, [*public, ip_address(address)])
    assert address not in str(refusal.value)


@pytest.fixture(params=["connections", "transport"])
def fetcher(request):
    """Both of our clients, as a function that makes a GET and gives the status."""

    @asynccontextmanager
    async def open_client(url, hosts):
        reach = Reach(lambda: hosts)

        async def by_connections():
            async with connections.send("GET", b"/", {}, b"") as (head, reader):
                await reader.body()
            return head.status

        async def by_transport():
            return (await http.get(url)).status_code

        with closing(Connections(httpx2.URL(url), reach)) as connections:
            async with httpx2.AsyncClient(transport=transport.ConfinedTransport(reach)) as http:
                yield by_connections if request.param == "connections" else by_transport

    return open_client


@pytest.fixture
def server(nursery):
    async def answer(head, body, stream):
        start.heard.append((head.headers["host"], stream))
        await stream.send_all(response())

    async def start(secure=None):
        return await serve_http(nursery, answer, secure)

    start.heard = []
    return start


async def test_a_private_address_must_be_listed_for_each_request(fetcher, server):
    Names(api=["127.0.0.1"])
    name, address = f"api.test:{(port := await server())}", f"127.0.0.1:{port}"
    async with fetcher(f"http://{name}", hosts := [name, address]) as fetch:
        assert [await fetch(), await fetch()] == [200, 200]
        assert server.heard[0] == server.heard[1] and server.heard[0][0] == name
        for withdrawn, cause in ((address, "private address"), (name, "not among the hosts")):
            hosts.remove(withdrawn)
            with pytest.raises(OutOfReach, match=cause):
                await fetch()
            hosts.append(withdrawn)
            assert await fetch() == 200
    assert len(server.heard) == 4


async def test_a_name_is_looked_up_once_and_only_if_it_is_listed(fetcher, server):
    names, port = Names(api=["127.0.0.2", "127.0.0.1"]), await server()
    async with fetcher(f"http://api.test:{port}", hosts := ["127.0.0.1:*", "127.0.0.2:*"]) as fetch:
        with pytest.raises(OutOfReach):
            await fetch()
        hosts.append("api.test:*")
        assert await fetch() == 200  # Nothing listens at the first address.
    assert names.asked == ["api.test"]


@pytest.mark.parametrize("through_proxy", [False, True])
async def test_tls_verifies_the_name_and_a_proxy_gets_the_address(
    fetcher, server, tmp_path, monkeypatch, through_proxy
):
    Names(api=["127.0.0.1"], other=["127.0.0.1"])
    certificate, key = self_signed(tmp_path, "DNS:api.test")
    for module in (client, transport):
        monkeypatch.setattr(module, "tls_context", lambda: ssl.create_default_context(cafile=certificate))
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    tunnels = []

    async def secure(stream):
        if through_proxy:
            tunnels.append((await stream.receive_some()).split()[1].decode())
            await stream.send_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
        return trio.SSLStream(stream, context, server_side=True, https_compatible=True)

    port, hosts = await server(secure), ["*.test:*", "127.0.0.1:*"]
    if through_proxy:
        os.environ["https_proxy"] = f"http://127.0.0.1:{port}"
    async with fetcher(f"https://api.test:{port}", hosts) as fetch:
        assert await fetch() == 200
    async with fetcher(f"https://other.test:{port}", hosts) as fetch:
        with pytest.raises((NotConnected, httpx2.ConnectError)):
            await fetch()
    assert tunnels == [f"127.0.0.1:{port}"] * 2 * through_proxy


async def test_a_redirect_is_checked(nursery, server):
    Names()
    elsewhere = f"http://127.0.0.1:{await server()}"

    async def redirect(head, body, stream):
        await stream.send_all(response(status=307, location=elsewhere))

    place = f"127.0.0.1:{await serve_http(nursery, redirect)}"
    async with httpx2.AsyncClient(transport=transport.ConfinedTransport(Reach(lambda: [place]))) as http:
        with pytest.raises(OutOfReach):
            await http.get(f"http://{place}", follow_redirects=True)
    assert not server.heard


async def test_a_silent_name_server_holds_few_threads(autojump_clock):
    class Silent(Names):
        async def getaddrinfo(self, host, *rest):
            self.asked.append(host)
            await trio.sleep_forever()

    names, reach = Silent(), Reach(lambda: ["api.test"])
    for _ in range(20):
        with trio.move_on_after(1):
            await reach.resolve(httpx2.URL("http://api.test"))
    assert len(names.asked) == MAX_LOOKUPS_AT_ONCE


@pytest.mark.parametrize(
    ("chunk", "seconds"), [(b"data: a\n\n", 0), (b"\r" * 100, 9), (b"x" * BYTES_PER_S, 9)], ids=range(3)
)
async def test_a_flood_is_slowed_and_then_ended(autojump_clock, chunk, seconds):
    ration, began_at = Ration(10 * len(chunk), lines_per_s=100), trio.current_time()
    for _ in range(10):
        await ration.take(chunk)
    assert trio.current_time() - began_at == pytest.approx(seconds)
    with pytest.raises(HttpError, match="more than"):
        await ration.take(b"!")
