"""The process: its start, its signals and its end."""

import fcntl
import gc
import os
import resource
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path

import structlog
import trio

from actors.models.demo import HOW_TO_ATTACH_A_MODEL
from gateway.assembly import Gateway
from gateway.config import state_folder
from gateway.config.build.agents import check_agents
from gateway.config.build.store import open_store, sqlite_path
from gateway.config.schema import Config
from gateway.http.app import Api
from gateway.http.call import Services
from gateway.http.server import HttpServer
from gateway.runtime import nodes
from gateway.telemetry.logs import configure_logging
from gateway.wiring import TOOLS
from persistence.backup.restore import has_unfinished_restore

log = structlog.get_logger()


class CannotStart(Exception):
    pass


async def serve(config: Config, config_path: Path | None) -> None:
    """Runs until SIGTERM or SIGINT, then drains. A second signal cuts the drain short."""
    name = config.server.node or f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
    check_agents(config, TOOLS)
    configure_logging(name)
    _allow_many_connections()
    async with AsyncExitStack() as stack:
        hangups = stack.enter_context(trio.open_signal_receiver(signal.SIGHUP))
        server = await _listen(config)
        store = await stack.enter_async_context(open_store(config.store_url))
        # Only now, so that a signal ends a migration, or the wait for one, at once.
        stops = stack.enter_context(trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT))
        if await has_unfinished_restore(store):
            raise CannotStart("a restore into this store was cut short. Run 'turnkeeper restore' again")
        for warning in store.warnings:
            log.warning("store.risk", notice=warning)
        if database := sqlite_path(config.store_url):
            stack.enter_context(_warn_if_shared(database))
        address = f"{socket.gethostname()}:{server.url.rpartition(':')[2]}"
        gateway = Gateway(name, config, store, _announce(config, server.url), address)
        await gateway.directory.refresh()
        await gateway.configure_leaves()
        services = Services(store, gateway.ingress, gateway.directory, gateway.configuration)
        gateway.directory.on_change = services.end_revoked_waits

        async with trio.open_nursery() as tasks:
            await tasks.start(gateway.run)
            tasks.start_soon(server.serve, Api(services, gateway.routes()))
            tasks.start_soon(_reload_on_signal, hangups, gateway, config_path)
            tasks.start_soon(nodes.keep_reporting, store, gateway.report)
            _collect_garbage_less_often()
            if not config_path:
                for line in gateway.welcome(server.url):
                    print(line, flush=True)  # It may hold a secret, and stderr is the log.
            log.info("daemon.ready", url=server.url, state_dir=str(config.server.state_dir))
            if not config.models:
                log.warning("daemon.demo_model", notice=f"This is a scripted demo. {HOW_TO_ATTACH_A_MODEL}")

            await anext(stops)
            log.info("daemon.draining", seconds=float(config.server.drain))
            patience = trio.move_on_after(config.server.drain)
            tasks.start_soon(_cancel_on_signal, stops, patience)
            await gateway.dispatcher.drain(patience)
            await server.close(services.end_waits)
            tasks.cancel_scope.cancel()
        await nodes.sign_off(store, name)
    log.info("daemon.stopped")


async def _reload_on_signal(signals: AsyncIterator[int], gateway: Gateway, config_path: Path | None) -> None:
    async for _ in signals:
        await gateway.reload(config_path)


async def _listen(config: Config) -> HttpServer:
    try:
        return await HttpServer.listen(config.server.host, config.server.port)
    except OSError as error:
        raise CannotStart(f"cannot listen on {config.server.listen}: {error.strerror}") from None


def _announce(config: Config, url: str) -> str:
    """Leaves in the state folder what local commands need, and returns the admin key."""
    state_dir = config.server.state_dir
    try:
        state_folder.write(state_dir, state_folder.URL_FILE, url)
        return config.server.admin_key or state_folder.generated_admin_key(state_dir)
    except OSError as error:
        raise CannotStart(f"cannot write to the state folder {state_dir}: {error.strerror}") from None


@contextmanager
def _warn_if_shared(database: Path) -> Iterator[None]:
    """Not a refusal: leases keep it safe, and a restart may overlap with a drain."""
    with Path(f"{database}-daemon").open("a") as mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            notice = (
                f"Another daemon uses {database}. Either can run any turn, with its own configuration."
                " Give each its own server.state_dir and store, or use Redis for several nodes."
            )
            log.warning("store.shared", notice=notice)
        yield


def _allow_many_connections() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS reports no limit, but refuses to set none.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _collect_garbage_less_often() -> None:
    """Reference counting frees nearly all. With thousands of open turns, a collection is a long pause."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)


async def _cancel_on_signal(signals: AsyncIterator[int], scope: trio.CancelScope) -> None:
    await anext(signals)
    scope.cancel()
