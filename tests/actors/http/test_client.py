import functools
import os
import ssl
import weakref
from contextlib import suppress

import httpx2
import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from actors.http import client
from actors.http.client import Connections, NotConnected
from actors.http.reader import HttpError, Reader
from tests.support.certificates import self_signed

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setattr("os.environ", {"PATH": os.environ["PATH"]})


@pytest.fixture
def serve(nursery):
    async def start(handler):
        [listener] = await nursery.start(functools.partial(trio.serve_tcp, handler, 0, host="127.0.0.1"))
        return listener.socket.getsockname()[1]

    return start


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    """A server's context for 127.0.0.1, which the client trusts."""
    cert, key = self_signed(tmp_path)
    monkeypatch.setattr(client, "tls_context", lambda: ssl.create_default_context(cafile=cert))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    return context


async def fetch(connections):
    async with connections.send("GET", b"/path", {}, b"") as (head, reader):
        body = b""
        while reader.in_body:
            body += await reader.body()
    return head.status, body


def to(url):
    return Connections(httpx2.URL(url), keep_alive=False)


@pytest.mark.parametrize(
    "response",
    [
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\ntrailer: x\r\n\r\n",
        b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK,
        b"HTTP/1.0 200 OK\r\n\r\nok",
        b"HTTP/1.1 200 OK\nContent-Length: 2\n\nok",
        b"HTTP/1.1 200 OK\r\nUpgrade: h2\r\nConnection: Upgrade\r\ncontent-length: 2\r\n\r\nok",
        b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\ntransfer-encoding: chunked\r\n\r\n2  \r\nok\r\n0\r\n\r\n",
    ],
    ids=range(6),
)
async def test_each_way_of_framing_a_body_even_byte_by_byte(serve, response):
    async def answer(stream):
        await stream.receive_some()
        for byte in response:
            await stream.send_all(bytes([byte]))

    assert await fetch(to(f"http://127.0.0.1:{await serve(answer)}")) == (200, b"ok")


@pytest.mark.parametrize("response", [OK[:-1], b"", b"SSH-2.0-OpenSSH\r\n"], ids=range(3))
async def test_a_broken_response_is_an_error(serve, response):
    async def answer(stream):
        await stream.receive_some()
        await stream.send_all(response)

    with pytest.raises(HttpError):
        await fetch(to(f"http://127.0.0.1:{await serve(answer)}"))


async def test_stray_bytes_after_a_response_do_not_hide_it(serve):
    async def answer(stream):
        await stream.receive_some()
        await stream.send_all(OK + b"!")
        await trio.sleep_forever()

    connections = Connections(httpx2.URL(f"http://127.0.0.1:{await serve(answer)}"))
    assert [await fetch(connections), await fetch(connections)] == [(200, b"ok")] * 2


async def test_a_connection_is_used_again_until_the_server_closes_it(serve):
    served, closed = [], trio.Event()

    async def answer_twice(stream):
        served.append(stream)
        for _ in range(2):
            await stream.receive_some()
            await stream.send_all(OK)
        await stream.aclose()
        closed.set()

    connections = Connections(httpx2.URL(f"http://127.0.0.1:{await serve(answer_twice)}"))
    assert [await fetch(connections), await fetch(connections)] == [(200, b"ok")] * 2 and len(served) == 1
    await closed.wait()
    assert await fetch(connections) == (200, b"ok") and len(served) == 2
    connections.close()


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_proxy_is_used_with_its_login(serve, certificate, scheme):
    heard = []

    async def proxy(stream):
        heard.append(await stream.receive_some())
        if heard[0].startswith(b"CONNECT"):
            await stream.send_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
            stream = trio.SSLStream(stream, certificate, server_side=True, https_compatible=True)
            heard.append(await stream.receive_some())
        await stream.send_all(OK)

    os.environ[f"{scheme}_proxy"] = f"http://ada:p%40ss@127.0.0.1:{(port := await serve(proxy))}"
    assert await fetch(to(f"{scheme}://127.0.0.1:{port}")) == (200, b"ok")
    first = f"CONNECT 127.0.0.1:{port} " if scheme == "https" else f"GET http://127.0.0.1:{port}/path "
    assert heard[0].startswith(first.encode()) and b"proxy-authorization: Basic YWRhOnBAc3M=" in heard[0]
    assert not any(b"proxy-authorization" in request for request in heard[1:])


@pytest.mark.parametrize("entry", ["127.0.0.1", "127.0.0.1:{port}"])
async def test_no_proxy_names_a_host_with_or_without_its_port(serve, entry):
    heard = []

    async def answer(stream):
        heard.append(await stream.receive_some())
        await stream.send_all(OK)

    os.environ["http_proxy"] = (url := f"http://127.0.0.1:{(port := await serve(answer))}")
    os.environ["no_proxy"] = entry.format(port=port)
    await fetch(to(url))
    assert heard[0].startswith(b"GET /path ")


async def test_tls_checks_the_servers_name(serve, certificate):
    async def answer(stream):
        stream = trio.SSLStream(stream, certificate, server_side=True, https_compatible=True)
        with suppress(trio.BrokenResourceError):
            await stream.receive_some()
            await stream.send_all(OK)

    port = await serve(answer)
    assert await fetch(to(f"https://127.0.0.1:{port}")) == (200, b"ok")
    with pytest.raises(NotConnected, match="certificate"):
        await fetch(to(f"https://localhost:{port}"))


async def test_a_request_is_not_kept_while_its_response_streams(serve):
    class Body(bytearray):
        """One that can be watched."""

    async def answer(stream):
        await stream.receive_some()
        await stream.send_all(OK[:-1])

    body = Body(b"A prompt")
    sending = to(f"http://127.0.0.1:{await serve(answer)}").send("POST", b"/", {}, body)
    body = weakref.ref(body)
    async with sending:
        assert body() is None


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_large_request_reaches_a_slow_server_whole(serve, certificate, scheme):
    sent, received = os.urandom(6 * 2**20 + 1), bytearray()

    async def answer(stream):
        if scheme == "https":
            stream = trio.SSLStream(stream, certificate, server_side=True, https_compatible=True)
        reader = Reader(stream, of_requests=True)
        await reader.head()
        await wait_all_tasks_blocked()
        while reader.in_body:
            received.extend(await reader.body())
        await stream.send_all(OK)

    async with to(f"{scheme}://127.0.0.1:{await serve(answer)}").send("POST", b"/", {}, sent) as (head, _):
        assert (head.status, received == sent) == (200, True)
