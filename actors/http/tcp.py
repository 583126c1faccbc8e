"""A TCP stream that switches tasks only when it must wait, which trio's own does at every call."""

import socket
from contextlib import suppress

import trio

Data = bytes | bytearray | memoryview


class TcpStream(trio.abc.Stream):
    def __init__(self, connected: trio.SocketStream) -> None:
        """It takes over the socket."""
        was = connected.socket
        self._raw = socket.socket(was.family, was.type, was.proto, was.detach())
        self.socket = trio.socket.from_stdlib_socket(self._raw)

    def send_at_once(self, data: Data) -> memoryview:
        """Gives what the socket has no room for."""
        try:
            return memoryview(data)[self._raw.send(data) :]
        except BlockingIOError:
            return memoryview(data)
        except OSError as error:
            raise trio.BrokenResourceError from error

    async def send_all(self, data: Data) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        while data := self.send_at_once(data):
            await self.wait_send_all_might_not_block()

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.wait_writable(self._descriptor())

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        """It waits before it tries, since a streamed answer's next bytes have seldom come already."""
        while True:
            await trio.lowlevel.wait_readable(self._descriptor())
            try:
                return self._raw.recv(max_bytes or 2**16)
            except BlockingIOError:
                pass
            except OSError as error:
                raise trio.BrokenResourceError from error

    def shut_down(self, how: int) -> None:
        with suppress(OSError):
            self._raw.shutdown(how)

    async def aclose(self) -> None:
        self.socket.close()
        await trio.lowlevel.checkpoint()

    def _descriptor(self) -> int:
        if (descriptor := self._raw.fileno()) < 0:
            raise trio.ClosedResourceError
        return descriptor
