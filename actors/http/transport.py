"""Transports for httpx2 that follow the environment's proxy, and a tenant's reach."""

from contextlib import suppress

import httpx2
import trio

from actors.http.client import CONNECT_TIMEOUT_S, KEEP_ALIVE_S, NEXT_ADDRESS_AFTER_S, proxy_for, tls_context
from actors.http.reach import Address, OutOfReach, Reach

MAX_SERVERS = 16
_POOL = httpx2.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=KEEP_ALIVE_S)


def open_transport(url: httpx2.URL, reach: Reach | None = None) -> httpx2.AsyncBaseTransport:
    """For one server. Not a client, which would keep cookies and log each address."""
    if reach:
        return ConfinedTransport(reach)
    return httpx2.AsyncHTTPTransport(verify=tls_context(), proxy=proxy_for(url), limits=_POOL)


class ConfinedTransport(httpx2.AsyncBaseTransport):
    """Checks each request, so also each redirect, and sends it to an address that it has checked."""

    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        # A pool knows only addresses. Shared, it would take one name's certificate for another's.
        self._pools: dict[tuple[str, bytes], httpx2.AsyncBaseTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        """Raises `OutOfReach`, beside httpx2's errors."""
        try:
            with trio.fail_after(CONNECT_TIMEOUT_S):
                *others, last = await self._reach.resolve(request.url)
        except (OSError, trio.TooSlowError) as error:
            raise httpx2.ConnectError(str(error) or "timed out", request=request) from None
        pool = self._pool_for(request.url)
        for address in others:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await pool.handle_async_request(_pinned(request, address, NEXT_ADDRESS_AFTER_S))
        return await pool.handle_async_request(_pinned(request, last, CONNECT_TIMEOUT_S))

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()

    def _pool_for(self, url: httpx2.URL) -> httpx2.AsyncBaseTransport:
        if (server := (url.scheme, url.netloc)) not in self._pools:
            if len(self._pools) == MAX_SERVERS:
                raise OutOfReach(f"it leads to more than {MAX_SERVERS} servers")
            self._pools[server] = open_transport(url)
        return self._pools[server]


def _pinned(request: httpx2.Request, address: Address, connect_s: float) -> httpx2.Request:
    """The header and the certificate keep to the name."""
    timeout = {**request.extensions.get("timeout", {}), "connect": connect_s}
    return httpx2.Request(
        request.method,
        request.url.copy_with(host=str(address)),
        headers=request.headers,
        stream=request.stream,
        extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode(), "timeout": timeout},
    )
