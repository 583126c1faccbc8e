"""An agent's process, and JSON-RPC on its standard input and output.

There is no reading task. Whoever holds the process reads, so an agent that floods us is only slowed down.
"""

import fcntl
import math
import os
import secrets
import string
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import trio
from msgspec import UNSET, Raw, Struct, UnsetType

from actors.conversation import Json
from actors.engines.external.errors import RunFailed, broke_protocol
from actors.json_values import TOO_MANY_VALUES, has_too_many_values
from actors.process import MARK, kill_marked, kill_session, open_guarded

ASKS_PERMISSION = "session/request_permission"
MAX_LINE_BYTES = 16 * 2**20
MAX_UNREAD_MESSAGES = 1000
_STDERR_BYTES = 2**16
_QUOTED_BYTES = 200
_EXIT_WAIT_S = 2
_LAST_WORDS_WAIT_S = 0.5
_LOGIN_REQUIRED, _METHOD_NOT_FOUND, _INTERNAL_ERROR = -32000, -32601, -32603
T = TypeVar("T")
RequestId = int | str | None


class RpcError(Struct):
    code: int
    message: str = ""
    data: Any = None


class RpcMessage(Struct):
    jsonrpc: str
    id: RequestId | UnsetType = UNSET
    method: str | None = None
    params: Raw = Raw(b"{}")
    result: Raw = Raw(b"{}")
    error: RpcError | None = None


class RequestRefused(RunFailed):
    """The agent answered a request with an error, and lives on."""

    def __init__(self, error: RpcError) -> None:
        detail = f" {msgspec.json.encode(error.data).decode()}" if error.data else ""
        lead = "it wants a login. Give it a key in `env`, or log in with its own command. It said: "
        self.wants_login = error.code == _LOGIN_REQUIRED
        super().__init__(
            lead * self.wants_login + error.message + detail, retryable=error.code == _INTERNAL_ERROR
        )


def decode(data: Raw | bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise broke_protocol(f"{error}, in {_start_of(bytes(data))}") from None


def _start_of(line: bytes) -> str:
    """It ends at a whole word, since half of a secret would not be recognised and hidden."""
    start = line[:_QUOTED_BYTES].decode(errors="replace")
    if len(line) > _QUOTED_BYTES:
        start = start.rstrip(string.ascii_letters + string.digits + "+/=_.-") + "…"
    return f"'{start}'"


class RpcConnection:
    def __init__(self, child: trio.Process) -> None:
        self._child = child
        self._outgoing, self._to_write = trio.open_memory_channel[bytes](math.inf)
        self._unread = bytearray()
        self._searched = 0
        self._ids = count(1)
        self._stderr = bytearray()
        self._stderr_closed = trio.Event()

    @property
    def stderr(self) -> str:
        """The end of it."""
        return self._stderr.decode(errors="replace").strip()

    def request(self, method: str, params: Json) -> int:
        self._send(id=(request_id := next(self._ids)), method=method, params=params)
        return request_id

    def notify(self, method: str, params: Json) -> None:
        self._send(method=method, params=params)

    def answer(self, request: RpcMessage, result: Json) -> None:
        self._send(id=request.id, result=result)

    def turn_down(self, message: RpcMessage) -> None:
        """For what nobody waits for. We offer no files or terminal, so permission is all it may ask."""
        if message.method == ASKS_PERMISSION:
            self.answer(message, {"outcome": {"outcome": "cancelled"}})
        elif message.method and message.id is not UNSET:
            self._send(id=message.id, error=RpcError(_METHOD_NOT_FOUND, "Method not found"))

    async def call(self, method: str, params: Json) -> Raw:
        """Passes over all that comes first, such as the history that a loaded session replays."""
        request_id = self.request(method, params)
        while (message := await self.receive()).method or message.id != request_id:
            self.turn_down(message)
        if message.error:
            raise RequestRefused(message.error)
        return message.result

    async def receive(self) -> RpcMessage:
        """Cancellation loses nothing."""
        assert self._child.stdout
        await trio.lowlevel.checkpoint()
        if self._outgoing.statistics().current_buffer_used > MAX_UNREAD_MESSAGES:
            raise broke_protocol("it does not read its standard input")
        while True:
            if (end := self._unread.find(b"\n", self._searched)) >= 0:
                line, self._searched = bytes(self._unread[:end]), 0
                del self._unread[: end + 1]
                if line.strip():
                    if has_too_many_values(line):
                        raise broke_protocol(f"it sent a line of {TOO_MANY_VALUES}")
                    return decode(line, RpcMessage)
            elif len(self._unread) > MAX_LINE_BYTES:
                raise broke_protocol(f"it sent a line of more than {MAX_LINE_BYTES // 2**20} MiB")
            elif data := await self._child.stdout.receive_some():
                self._searched = len(self._unread)
                self._unread += data
            else:
                raise await self._death()

    async def hang_up(self) -> None:
        """Closes its standard input, which asks it to exit."""
        self._outgoing.close()
        with trio.move_on_after(_EXIT_WAIT_S):
            await self._child.wait()

    async def _death(self) -> RunFailed:
        with trio.move_on_after(_LAST_WORDS_WAIT_S):
            await self._child.wait()
            await self._stderr_closed.wait()
        if (code := self._child.returncode) is None:
            return RunFailed("it closed its standard output")
        return RunFailed(f"it exited with code {code}" if code >= 0 else f"it was killed by signal {-code}")

    def _send(self, **fields: object) -> None:
        self._outgoing.send_nowait(msgspec.json.encode({"jsonrpc": "2.0", **fields}) + b"\n")

    async def _write(self, stdin: trio.abc.SendStream) -> None:
        with suppress(trio.BrokenResourceError):  # The reader finds out why.
            async for line in self._to_write:
                await stdin.send_all(line)
            await stdin.aclose()

    async def _keep_stderr(self) -> None:
        assert self._child.stderr
        async for data in self._child.stderr:
            self._stderr += data
            del self._stderr[:-_STDERR_BYTES]
            await trio.sleep(0.001)  # A flood slows the agent, and not the daemon.
        self._stderr_closed.set()

    async def _kill_what_it_leaves(self) -> None:
        """Its children may hold its output open, and we would never see the end."""
        await self._child.wait()
        kill_session(self._child.pid)


@asynccontextmanager
async def launch(
    command_line: Sequence[str], folder: Path, env: Mapping[str, str]
) -> AsyncIterator[RpcConnection]:
    """Leaving kills the agent and all that it has started. So does the daemon's death."""
    env = {**env, MARK: secrets.token_hex(8)}
    lowest, writing = os.pipe()
    reading = fcntl.fcntl(lowest, fcntl.F_DUPFD_CLOEXEC, 4)  # The guard takes descriptor 3.
    os.close(lowest)
    async with trio.lowlevel.FdStream(writing) as stdin:
        try:
            # The guard has the real standard input.
            line = ["/bin/sh", "-c", f'exec "$@" </dev/fd/{reading}', "sh", *command_line]
            child = await open_guarded(line, folder, env, stderr=subprocess.PIPE, pass_fds=[reading])
        except (OSError, ValueError) as error:
            raise RunFailed(f"it could not be started: {error}") from None
        finally:
            os.close(reading)
        assert child.stdin and child.stdout and child.stderr
        connection = RpcConnection(child)
        async with child.stdin, child.stdout, child.stderr, trio.open_nursery() as tasks:
            tasks.start_soon(connection._write, stdin)
            tasks.start_soon(connection._keep_stderr)
            tasks.start_soon(connection._kill_what_it_leaves)
            try:
                yield connection
            finally:
                tasks.cancel_scope.cancel()
                if child.returncode is None:
                    kill_session(child.pid)
                kill_marked(env[MARK])
                with trio.move_on_after(5, shield=True):
                    await child.wait()
