"""Kept-alive connections to one server."""

import functools
import ssl
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
import trio

MAX_IDLE_CONNECTIONS = 64
_ONE_CONNECTION = httpx2.Limits(max_connections=1, keepalive_expiry=30)


@functools.cache
def tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class Connections:
    """A stack of one-connection transports. A shared pool would scan all its streams on every call."""

    def __init__(self, url: httpx2.URL, *, keep_alive: bool = True) -> None:
        direct = urllib.request.proxy_bypass(url.host)
        self._proxy = None if direct else urllib.request.getproxies().get(url.scheme)
        self._idle: list[httpx2.AsyncHTTPTransport] = []
        self._closed = not keep_alive
        self._tls = tls_context()

    @asynccontextmanager
    async def send(self, request: httpx2.Request) -> AsyncIterator[httpx2.Response]:
        """A streamed response. Leaving before its end, as cancellation does, closes the socket."""
        transport = self._idle.pop() if self._idle else self._connect()
        try:
            response = await transport.handle_async_request(request)
            response.request = request
            try:
                yield response
            finally:
                with trio.CancelScope(shield=True):
                    await response.aclose()
        finally:
            if self._closed or len(self._idle) >= MAX_IDLE_CONNECTIONS:
                await transport.aclose()
            else:
                self._idle.append(transport)

    async def aclose(self) -> None:
        """Closes idle connections now, and those in use when their calls end."""
        self._closed = True
        while self._idle:
            await self._idle.pop().aclose()

    def _connect(self) -> httpx2.AsyncHTTPTransport:
        return httpx2.AsyncHTTPTransport(verify=self._tls, limits=_ONE_CONNECTION, proxy=self._proxy)
