"""Stand-ins for the name service and for HTTP servers, so that nothing leaves loopback."""

import socket
from functools import partial
from ipaddress import ip_address

import trio

from actors.http.reader import HttpError, Reader


class Names(trio.abc.HostnameResolver):
    """Answers from `addresses` alone, and only ever with loopback. It is in force for the trio run."""

    def __init__(self, **addresses):
        self.addresses = {f"{name}.test": found for name, found in addresses.items()}
        self.asked = []
        trio.socket.set_custom_hostname_resolver(self)

    async def getaddrinfo(self, host, port, family=0, type=0, proto=0, flags=0):
        host = host.decode()
        if host.endswith(".test"):
            self.asked.append(host)
        if not (found := self.addresses.get(host, [host] if host.startswith("127.") else [])):
            raise socket.gaierror(socket.EAI_NONAME, "no such name")
        assert all(ip_address(address).is_loopback for address in found)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port or 0)) for address in found]

    async def getnameinfo(self, sockaddr, flags):
        raise NotImplementedError


async def serve_http(nursery, answer, secure=None):
    """Calls `answer(head, body, stream)` for each request. Gives the port."""

    async def serve(stream):
        try:
            stream = await secure(stream) if secure else stream
            reader = Reader(stream, of_requests=True)
            while True:
                head, body = await reader.head(), b""
                while reader.in_body:
                    body += await reader.body()
                await answer(head, body, stream)
        except (HttpError, trio.BrokenResourceError):
            pass

    [listener] = await nursery.start(partial(trio.serve_tcp, serve, 0, host="127.0.0.1"))
    return listener.socket.getsockname()[1]


def response(body=b"", status=200, **headers):
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} X\r\n{lines}content-length: {len(body)}\r\n\r\n".encode() + body
