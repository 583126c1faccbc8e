"""A loopback TCP proxy that can hold its traffic back, or drop its connections."""

import asyncio
from collections.abc import Mapping
from typing import cast


class Proxy:
    """One network link, to any number of ports."""

    def __init__(self) -> None:
        self.is_cut = False
        self.ends: set[_End] = set()
        self._servers: list[asyncio.Server] = []

    async def forward(self, target_port: int, rewrite: Mapping[bytes, bytes] | None = None) -> int:
        """Gives the port that leads there. `rewrite` changes the target's answers."""
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: _Entrance(self, target_port, rewrite or {}), "127.0.0.1", 0)
        self._servers.append(server)
        return int(server.sockets[0].getsockname()[1])

    async def cut(self, seconds: float, *, drop: bool) -> None:
        """Without `drop`, what was held back arrives afterwards, as it does when a partition heals."""
        self.is_cut = True
        try:
            await asyncio.sleep(seconds)
        finally:
            self.is_cut = False
            for end in list(self.ends):
                if drop:
                    end.held.clear()
                    end.transport.abort()
                end.pass_on()

    def close(self) -> None:
        for server in self._servers:
            server.close()
        for end in self.ends:
            end.transport.abort()


class _End(asyncio.Protocol):
    """Not a stream, which would cost twice the CPU."""

    def __init__(self, proxy: Proxy, rewrite: Mapping[bytes, bytes], other: "_End | None" = None) -> None:
        self.held: list[bytes] = []
        self._proxy = proxy
        self._rewrite = rewrite
        self._other = other
        self._is_closed = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._proxy.ends.add(self)

    def data_received(self, data: bytes) -> None:
        for old, new in self._rewrite.items():
            data = data.replace(old, new)
        self.held.append(data)
        self.pass_on()

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_closed = True
        self.pass_on()

    def pass_on(self) -> None:
        if self._proxy.is_cut or not self._other:
            return
        if self.held and not self._other.transport.is_closing():
            self._other.transport.write(b"".join(self.held))
        self.held.clear()
        if self._is_closed:
            self._other.transport.close()
            self._proxy.ends.discard(self)


class _Entrance(_End):
    def __init__(self, proxy: Proxy, target_port: int, rewrite: Mapping[bytes, bytes]) -> None:
        super().__init__(proxy, {})
        self._connecting = asyncio.create_task(self._connect(target_port, _End(proxy, rewrite, self)))

    async def _connect(self, port: int, far_end: _End) -> None:
        await asyncio.sleep(0)  # Until this end has its transport.
        try:
            await asyncio.get_running_loop().create_connection(lambda: far_end, "127.0.0.1", port)
        except OSError:
            self.transport.abort()
            self._proxy.ends.discard(self)
        else:
            self._other = far_end
            self.pass_on()
