"""The one place where the parts are wired together."""

import os
import resource
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, suppress
from functools import partial

import structlog
import trio

from actors.agent.agent import Agent
from actors.models.demo import HOW_TO_ATTACH_A_MODEL
from actors.session.actor import Node
from gateway import state_folder
from gateway.agent_cache import AgentCache
from gateway.agents import check_agents, open_agents
from gateway.api.app import Api
from gateway.api.call import Services
from gateway.api.server import HttpServer
from gateway.config.schema import Config
from gateway.dispatcher import Dispatcher
from gateway.leases import LeaseTable
from gateway.logs import configure_logging
from gateway.router import Router
from gateway.stores import open_store
from gateway.watchdogs import watch
from persistence.store import Store

log = structlog.get_logger()


class CannotStart(Exception):
    pass


class Gateway:
    """All that runs sessions, less the ways in from outside."""

    def __init__(self, name: str, config: Config, store: Store, agents: Mapping[str, Agent]) -> None:
        node = Node(name, store, agents, config.sessions.max_resumes, partial(watch, config.watchdogs))
        self._leases = LeaseTable(store, config.store.lease_ttl)
        self._cache = AgentCache()
        self.dispatcher = Dispatcher(node, self._leases, self._cache, config.server.max_running_turns)
        self.router = Router(store, config, self._cache, lambda: self.dispatcher.draining)

    async def run(self) -> None:
        async with trio.open_nursery() as tasks:
            tasks.start_soon(self._leases.keep_renewed)
            tasks.start_soon(self._cache.keep_trimmed)
            tasks.start_soon(self.dispatcher.run)


async def serve(config: Config) -> None:
    """Runs until SIGTERM or SIGINT, then drains. A second signal cuts the drain short."""
    name = config.server.node or f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
    check_agents(config)
    configure_logging(name)
    _allow_many_connections()
    async with AsyncExitStack() as stack:
        signals = stack.enter_context(trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT))
        server = await _listen(config)
        store = await stack.enter_async_context(open_store(config.store_url))
        admin_key = _announce(config, server.url)
        gateway = Gateway(name, config, store, await stack.enter_async_context(open_agents(config)))
        services = Services(store, gateway.router)

        async with trio.open_nursery() as tasks:
            tasks.start_soon(gateway.run)
            tasks.start_soon(server.serve, Api(services, admin_key))
            log.info("daemon.ready", url=server.url, state_dir=str(config.server.state_dir))
            if not config.models:
                log.warning("daemon.demo_model", notice=f"This is a scripted demo. {HOW_TO_ATTACH_A_MODEL}")

            await anext(signals)
            log.info("daemon.draining", seconds=float(config.server.drain))
            patience = trio.move_on_after(config.server.drain)
            tasks.start_soon(_cancel_on_signal, signals, patience)
            await gateway.dispatcher.drain(patience)
            await server.close(services.end_waits)
            tasks.cancel_scope.cancel()
    log.info("daemon.stopped")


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


def _allow_many_connections() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS reports no limit, but refuses to set none.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


async def _cancel_on_signal(signals: AsyncIterator[int], scope: trio.CancelScope) -> None:
    await anext(signals)
    scope.cancel()
