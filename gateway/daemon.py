"""A node's life: its start, its serving and its end. Its `Role` says who gives the orders."""

import gc
import os
import resource
import secrets
import signal
import socket
from contextlib import AsyncExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Protocol

import structlog
import trio

from actors.models.demo import HOW_TO_ATTACH_A_MODEL
from gateway.assembly import Gateway
from gateway.config import state_folder
from gateway.config.build.agents import check_agents
from gateway.config.build.store import open_store
from gateway.config.schema import Config
from gateway.http.app import Api
from gateway.http.call import Services
from gateway.http.server import HttpServer, Port
from gateway.startup.errors import CannotStart
from gateway.startup.sqlite_lock import SqliteLock
from gateway.startup.waiting_room import WaitingRoom
from gateway.telemetry.logs import configure_logging
from gateway.telemetry.metrics import own_metrics
from gateway.wiring import TOOLS, load_config
from persistence.backup.restore import has_unfinished_restore
from persistence.store import Store

log = structlog.get_logger()


class Role(Protocol):
    """What differs between a node that is the whole daemon and one that is a worker."""

    name: str
    worker: int | None
    port: Port
    stopping: trio.Event
    patience: trio.CancelScope
    """Cancelling it cuts the drain short."""

    async def take_orders(self, task_status: trio.TaskStatus[None]) -> None: ...

    def new_server(self) -> HttpServer: ...

    def announce(self) -> str:
        """Returns the admin key."""

    async def serve(self, gateway: Gateway, server: HttpServer) -> None:
        """Says that the node is ready, and then reloads it when asked."""

    def begin_draining(self) -> None: ...

    async def metrics(self) -> str:
        """The whole daemon's."""


class Standalone:
    """A daemon of one process. SIGTERM or SIGINT drains it, and a second one cuts the drain short."""

    worker: int | None = None

    def __init__(self, config: Config, config_path: Path | None, port: Port) -> None:
        self.name = daemon_name(config)
        self.port = port
        self.stopping = trio.Event()
        self.patience = trio.CancelScope()
        self._config = config
        self._config_path = config_path
        self._hangup = trio.Event()

    async def take_orders(self, task_status: trio.TaskStatus[None]) -> None:
        with trio.open_signal_receiver(signal.SIGHUP, signal.SIGTERM, signal.SIGINT) as signals:
            task_status.started()
            async for number in signals:
                if number == signal.SIGHUP:
                    self._hangup.set()
                elif self.stopping.is_set():
                    self.patience.cancel()
                else:
                    self.stopping.set()

    def new_server(self) -> HttpServer:
        return HttpServer(self.port.listeners(), self.port.url)

    def announce(self) -> str:
        return announce(self._config, self.port.url)

    async def serve(self, gateway: Gateway, server: HttpServer) -> None:
        if not self._config_path:
            for line in gateway.welcome(server.url):
                print(line, flush=True)  # It may hold a secret, and stderr is the log.
        log.info("daemon.ready", url=server.url, state_dir=str(self._config.server.state_dir))
        if not self._config.models:
            log.warning("daemon.demo_model", notice=f"This is a scripted demo. {HOW_TO_ATTACH_A_MODEL}")
        while True:
            await self._hangup.wait()
            self._hangup = trio.Event()
            await gateway.reload(partial(load_config, self._config_path))

    def begin_draining(self) -> None:
        log.info("daemon.draining", seconds=float(self._config.server.drain))

    async def metrics(self) -> str:
        return await own_metrics()


def serve(config: Config, config_path: Path | None) -> None:
    with closing(listen(config)) as port:
        configure_logging((role := Standalone(config, config_path, port)).name)
        run_node(config, role)
    log.info("daemon.stopped")


def daemon_name(config: Config) -> str:
    return config.server.node or f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"


def listen(config: Config) -> Port:
    try:
        return Port(config.server.host, config.server.port)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise CannotStart(f"cannot listen on {config.server.listen}: {cause}") from None


def announce(config: Config, url: str) -> str:
    """Leaves in the state folder what local commands need, and returns the admin key."""
    state_dir = config.server.state_dir
    try:
        state_folder.write(state_dir, state_folder.URL_FILE, url)
        return config.server.admin_key or state_folder.generated_admin_key(state_dir)
    except OSError as error:
        raise CannotStart(f"cannot write to the state folder {state_dir}: {error.strerror}") from None


def run_node(config: Config, role: Role) -> None:
    """Returns once it has been told to stop, and has drained."""
    check_agents(config, TOOLS)
    _allow_many_connections()
    try:
        trio.run(_live, config, role)
    except ExceptionGroup as group:
        raise group.exceptions[0] if len(group.exceptions) == 1 else group from None


async def _live(config: Config, role: Role) -> None:
    async def give_up_the_start() -> None:
        await role.stopping.wait()
        if not room.is_closed:
            life.cancel_scope.cancel()

    room = WaitingRoom()
    async with trio.open_nursery() as life, AsyncExitStack() as stack:
        await life.start(role.take_orders)
        life.start_soon(give_up_the_start)
        life.start_soon(room.serve, role.new_server())

        if database := config.store_settings.sqlite_path:
            await _prepare_store(config)  # First, since an older release's daemon is waited for longer.
            lock = stack.enter_context(closing(await SqliteLock.acquire(database)))
        admin_key = role.announce()
        store = await room.until_available(partial(_open_store, config, stack))
        address = f"{socket.gethostname()}:{role.port.url.rpartition(':')[2]}"
        gateway = Gateway(role.name, config, store, admin_key, address, role.worker, role.metrics)
        await room.until_available(partial(_prepare_node, gateway))
        room.close()

        services = Services(store, gateway.ingress, gateway.directory, gateway.configuration)
        gateway.directory.on_change = services.end_revoked_waits
        server = role.new_server()
        role.port.close()  # The server's own copy is the last, so the port is free once that closes.
        async with trio.open_nursery() as tasks:
            await tasks.start(gateway.run)
            tasks.start_soon(server.serve, Api(services, gateway.routes()))
            tasks.start_soon(gateway.keep_reporting)
            gc.freeze()  # What the start has made stays, so no collection need look at it.
            tasks.start_soon(role.serve, gateway, server)

            await role.stopping.wait()
            if database:
                lock.close()  # A successor need not wait for the drain. Leases keep the two apart.
            role.begin_draining()
            role.patience.relative_deadline = config.server.drain
            await gateway.dispatcher.drain(role.patience)
            await server.close(services.end_waits)
            tasks.cancel_scope.cancel()
        await gateway.roster.sign_off()
        await stack.aclose()
        life.cancel_scope.cancel()


async def _prepare_store(config: Config) -> None:
    """Reaches and migrates it. That blocks, so a thread does it: probes and signals are still answered."""

    async def open_and_close() -> None:
        async with open_store(config.store_settings):
            pass

    await trio.to_thread.run_sync(trio.run, open_and_close, abandon_on_cancel=True)


async def _open_store(config: Config, stack: AsyncExitStack) -> Store:
    if not config.store_settings.sqlite_path:
        await _prepare_store(config)
    store = await stack.enter_async_context(open_store(config.store_settings))
    for warning in store.warnings:
        log.warning("store.risk", notice=warning)
    return store


async def _prepare_node(gateway: Gateway) -> None:
    if await has_unfinished_restore(gateway.store):
        raise CannotStart("a restore into this store was cut short. Run 'turnkeeper restore' again")
    await gateway.directory.refresh()
    await gateway.leave_word()
    await gateway.configure_leaves()


def _allow_many_connections() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS reports no limit, but refuses to set none.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
