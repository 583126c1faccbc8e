"""A node under a supervisor."""

import ctypes
import itertools
import math
import os
import signal
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import structlog
import trio

from gateway.assembly import Gateway
from gateway.config.convert import ConfigError
from gateway.config.schema import Config
from gateway.daemon import run_node
from gateway.http.errors import ApiError
from gateway.http.server import HttpServer, Port
from gateway.startup.errors import CannotStart
from gateway.wiring import load_config
from gateway.workers import messages
from gateway.workers.balance import UNAVAILABLE, BalancedListener, Loads
from gateway.workers.totals import take_snapshot
from persistence.errors import IncompatibleStore, StoreUnavailable

SCRAPE_TIMEOUT_S = 3
MOVE_CLIENTS_S = 0.5
"""Before a worker drains alone: time for busy clients to be told to connect anew, to its siblings."""
_PR_SET_PDEATHSIG = 1

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """What a worker inherits."""

    number: int
    name: str
    config: Config
    config_path: Path
    admin_key: str = field(repr=False)
    port: Port
    loads: Loads
    link: socket.socket


def work(assignment: Assignment) -> int:
    """Returns the exit status. The supervisor tells of a failure, once for all workers."""
    if sys.platform == "linux":  # Elsewhere the link's end does it, but not to a worker that is stuck.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    structlog.contextvars.bind_contextvars(node=assignment.name)
    worker = _Worker(assignment)
    try:
        run_node(assignment.config, worker)
    except (CannotStart, ConfigError, IncompatibleStore, StoreUnavailable, OSError) as error:
        worker.say_last(messages.Failed(str(error)))
        return 1
    worker.say_last(messages.Measured(take_snapshot()))
    return 0


class _Worker:
    def __init__(self, assignment: Assignment) -> None:
        self.name = assignment.name
        self.worker: int | None = assignment.number
        self.port = assignment.port
        self.stopping = trio.Event()
        self.patience = trio.CancelScope()
        self._assignment = assignment
        self._server: HttpServer | None = None
        self._is_leaving = False
        self._unsent = bytearray()
        self._has_unsent = trio.Event()
        self._reload, self._reloads = trio.open_memory_channel[messages.Reload](math.inf)
        self._scrapes: dict[int, trio.MemorySendChannel[str]] = {}
        self._scrape_numbers = itertools.count()

    async def take_orders(self, task_status: trio.TaskStatus[None]) -> None:
        with (
            trio.socket.from_stdlib_socket(self._assignment.link.dup()) as link,
            trio.open_signal_receiver(signal.SIGTERM) as signals,
        ):
            async with trio.open_nursery() as tasks:
                tasks.start_soon(self._listen, link)
                tasks.start_soon(self._keep_sending)
                task_status.started()
                async for _ in signals:
                    self._stop_taking_clients()
                    await trio.sleep(MOVE_CLIENTS_S)
                    self.stopping.set()

    def new_server(self) -> HttpServer:
        loads, number = self._assignment.loads, self._assignment.number
        return HttpServer(
            [BalancedListener(one, loads, number) for one in self.port.listeners()], self.port.url
        )

    def announce(self) -> str:
        return self._assignment.admin_key

    async def serve(self, gateway: Gateway, server: HttpServer) -> None:
        self._server, server.on_load = server, self._show_load
        self._show_load(0)
        log.info("worker.ready", pid=os.getpid())
        self._say(messages.Ready())
        async for order in self._reloads:
            accepted = await gateway.reload(partial(load_config, self._assignment.config_path, order.text))
            self._say(messages.Reloaded(order.number, accepted))

    def begin_draining(self) -> None:
        self._stop_taking_clients()
        if self._server:
            self._server.close_idle()
        log.info("worker.draining")

    async def metrics(self) -> str:
        number = next(self._scrape_numbers)
        self._scrapes[number], answer = trio.open_memory_channel[str](1)
        try:
            self._say(messages.Scrape(number))
            with trio.move_on_after(SCRAPE_TIMEOUT_S):
                return await answer.receive()
        finally:
            del self._scrapes[number]
        raise ApiError(503, "supervisor_unavailable", "the workers' supervisor does not answer")

    def say_last(self, report: messages.Report) -> None:
        """After the event loop has ended."""
        self._assignment.link.settimeout(1)
        with suppress(OSError):
            self._assignment.link.sendall(self._unsent + messages.frame(report))

    def _stop_taking_clients(self) -> None:
        self._is_leaving = True
        self._show_load(UNAVAILABLE)
        if self._server:
            self._server.end_keep_alive()

    def _show_load(self, connections: int) -> None:
        self._assignment.loads.set(self._assignment.number, UNAVAILABLE if self._is_leaving else connections)

    def _say(self, report: messages.Report) -> None:
        self._unsent += messages.frame(report)
        self._has_unsent.set()

    async def _keep_sending(self) -> None:
        link = self._assignment.link
        while True:
            await self._has_unsent.wait()
            while self._unsent:
                await trio.lowlevel.wait_writable(link)
                with suppress(BlockingIOError, ConnectionError):
                    del self._unsent[: link.send(self._unsent)]
            self._has_unsent = trio.Event()

    async def _listen(self, link: trio.socket.SocketType) -> None:
        received = bytearray()
        with suppress(ConnectionError):
            while data := await link.recv(2**16):
                received += data
                for order in messages.take_messages(received):
                    self._obey(order)
        os.kill(os.getpid(), signal.SIGKILL)  # The supervisor was killed, and that means the daemon.

    def _obey(self, order: object) -> None:
        match order:
            case messages.Stop(hurry):
                self.stopping.set()
                if hurry:
                    self.patience.cancel()
            case messages.Reload():
                self._reload.send_nowait(order)
            case messages.Measure():
                self._say(messages.Measured(take_snapshot()))
            case messages.Scraped(number, text) if number in self._scrapes:
                self._scrapes[number].send_nowait(text)
