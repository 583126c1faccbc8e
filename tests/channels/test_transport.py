"""HTTP and sockets: proxies, bounds, and whether a request may have arrived."""

import functools
import select
import socket
import socketserver
import threading
from contextlib import suppress

import httpx2
import pytest
import trio

from gateway.channels import transport
from gateway.channels.channel import ChannelError
from gateway.channels.webhook.settings import WebhookSettings
from tests.channels.marks import only
from tests.support.certificates import self_signed
from tests.support.daemon import wait_until
from tests.support.platforms.discord import Discord
from tests.support.platforms.slack import Slack


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        method, target, _ = self.rfile.readline().decode().split()
        while self.rfile.readline().strip():
            pass
        self.server.asked.append((method, target))
        with suppress(OSError), socket.create_connection(("127.0.0.1", int(target.split(":")[1]))) as onward:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {self.connection: onward, onward: self.connection}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def proxy():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.asked, server.daemon_threads = [], True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@only(Slack, Discord)
def test_calls_and_the_socket_go_through_https_proxy(daemons, platform, proxy, model, say, sees, tmp_path):
    certificate, key = self_signed(tmp_path)
    platform.use_tls(certificate, key)
    socket_url = platform.socket_url
    platform.use_tls(certificate, key)  # The API gets another port, so that the two can be told apart.
    platform.socket_url = socket_url
    daemon = daemons(
        {f"channels.chat.{k}": v for k, v in (platform.settings | {"allow": ["*"]}).items()}, "a"
    )
    proxy_url = f"http://127.0.0.1:{proxy.server_address[1]}"
    daemon.env |= {"HTTPS_PROXY": proxy_url, "NO_PROXY": "", "SSL_CERT_FILE": str(certificate)}
    daemon.start()
    model.always_answer("Through the tunnel")
    wait_until(lambda: platform.connected)
    say("Hello")
    sees("Through the tunnel")
    assert set(proxy.asked) == {("CONNECT", url.split("/")[2]) for url in (platform.url, socket_url)}


@pytest.fixture
def serve(nursery, monkeypatch):
    """Gives the address of a server that answers any request with these bytes, and hangs up."""
    monkeypatch.setattr("os.environ", {})

    async def start(answer):
        async def handle(stream):
            with suppress(trio.BrokenResourceError):
                await stream.receive_some()
                await stream.send_all(answer)
                await stream.send_eof()
                async for _ in stream:
                    pass

        [listener] = await nursery.start(functools.partial(trio.serve_tcp, handle, 0, host="127.0.0.1"))
        return f"http://127.0.0.1:{listener.socket.getsockname()[1]}"

    return start


async def failure_of(url):
    with pytest.raises(ChannelError) as raised:
        await transport.exchange_once(httpx2.Request("POST", f"{url}/bot-secret/send"))
    assert "secret" not in str(raised.value)
    return raised.value


async def test_an_error_says_whether_the_request_may_have_arrived(serve, monkeypatch):
    assert (await failure_of(await serve(b""))).maybe_sent
    assert (await failure_of(await serve(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\ncut"))).maybe_sent
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert not (await failure_of(f"http://{closed}")).maybe_sent
        for answer in (b"", b"HTTP/1.1 403 No\r\n\r\n"):
            monkeypatch.setenv("HTTPS_PROXY", await serve(answer))
            assert not (await failure_of(f"https://{closed}")).maybe_sent


async def test_a_body_is_bounded(serve):
    error = await failure_of(await serve(b"HTTP/1.1 200 OK\r\n\r\n" + bytes(transport.MAX_BODY_BYTES + 1)))
    assert error.final and "8 MiB" in str(error)


async def test_an_address_from_a_payload_must_be_the_platforms(serve):
    api, other = [await serve(b"HTTP/1.1 200 OK\r\n\r\n") for _ in range(2)]
    assert (await transport.Wire(api).call_address("POST", f"{api}/respond", "slack.com")).status == 200
    with pytest.raises(ChannelError, match="not on the platform"):
        await transport.Wire(api).call_address("POST", f"{other}/respond", "slack.com")


@pytest.mark.parametrize("status", [301, 307, 400, 401, 404, 410, 429, 500])
async def test_a_webhook_is_retried_after_any_answer_but_410_and_is_never_redirected(serve, status):
    elsewhere = await serve(b"HTTP/1.1 200 OK\r\n\r\n")
    url = await serve(f"HTTP/1.1 {status} No\r\nlocation: {elsewhere}\r\n\r\n".encode())
    with pytest.raises(ChannelError, match=str(status)) as raised:
        await WebhookSettings(type="webhook", url=url, secret="whsec_AAAA").open("hook").send("", "id", b"{}")
    assert raised.value.final == (status == 410)
