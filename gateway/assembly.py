"""Builds a node from the core's parts and the leaves' services."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import trio

from actors.session.node import Node, Setup
from gateway.api import calls, events, feed, sessions, status, tenants, turns
from gateway.config.build.agents import check_agents, open_agents
from gateway.config.reload import Configuration
from gateway.config.schema import Config
from gateway.http.openapi import describe
from gateway.http.routes import Route
from gateway.ingress import Ingress
from gateway.leaf import Core
from gateway.runtime.agent_cache import AgentCache
from gateway.runtime.background import BackgroundWork
from gateway.runtime.dispatcher import Dispatcher
from gateway.runtime.leases import LeaseTable
from gateway.runtime.nodes import NodeReport
from gateway.runtime.watchdogs import watch
from gateway.sessions.erasure import Eraser
from gateway.telemetry.metrics import keep_measuring_lag, scrape
from gateway.tenants import directory
from gateway.tenants.removal import REMOVAL, remove_tenant
from gateway.wiring import LEAVES, TOOLS, load_config
from persistence.address import Address
from persistence.retry import retry_store
from persistence.store import Store


class Gateway:
    def __init__(self, name: str, config: Config, store: Store, admin_key: str, address: str = "") -> None:
        self.name = name
        self._address = address
        self.store = store
        self._started_at = datetime.now(UTC)
        self._version = version("turnkeeper")
        self.configuration = Configuration(config, _open_setup)
        self.directory = directory.Directory(store, self.configuration, admin_key)
        self._leases = LeaseTable(store, config.store.lease_ttl)
        self._cache = AgentCache()
        self.ingress = Ingress(store, self.configuration, self.directory, lambda: self.dispatcher.draining)

        core = Core(
            node=name,
            admin_key=admin_key,
            store=store,
            ingress=self.ingress,
            runs_here=self._runs_here,
        )
        self._services = services = [leaf.attach(core) for leaf in LEAVES if leaf.attach]
        self.eraser = Eraser(
            store,
            self.configuration,
            self._cache,
            [service.erase_belongings for service in services if service.erase_belongings],
            [service.sessions_to_keep for service in services if service.sessions_to_keep],
        )
        node = Node(
            name,
            store,
            config.sessions.max_resumes,
            self.configuration.borrow_setup,
            self.directory.tenant_limits,
            [notifier for service in services for notifier in service.notifiers],
        )
        background_actors: dict[str, BackgroundWork] = {
            REMOVAL: partial(remove_tenant, store, self.directory, self.eraser.erase_tenant)
        }
        for service in services:
            background_actors |= service.background_actors
        self.dispatcher: Dispatcher = Dispatcher(
            node,
            self._leases,
            self._cache,
            background_actors,
            lambda: self.directory.slots,
            config.server.max_running_turns,
        )

    def routes(self) -> list[Route]:
        routes: list[Route] = [
            *sessions.routes.given(eraser=self.eraser),
            *calls.routes,
            *events.routes,
            *turns.routes.given(configuration=self.configuration),
            *feed.routes,
            *tenants.routes,
            *status.routes.given(
                scrape=self._scrape, report=self.report, document=cache(lambda: describe(routes))
            ),
            *(route for service in self._services for route in service.routes),
        ]
        return routes

    def welcome(self, url: str) -> list[str]:
        return [service.welcome(url) for service in self._services if service.welcome]

    async def configure_leaves(self) -> None:
        for service in self._services:
            if service.configure:
                await service.configure(self.configuration.current)

    async def reload(self, path: Path | None) -> None:
        def load() -> Config:
            check_agents(config := load_config(path), TOOLS)
            return config

        await self.configuration.reload(load, then=self.directory.rebuild)
        await retry_store(self.configure_leaves)

    async def _runs_here(self, address: Address) -> bool:
        return await self.dispatcher.runs_here(address)

    def report(self) -> NodeReport:
        return NodeReport(
            name=self.name,
            address=self._address,
            state="draining" if self.dispatcher.draining else "up",
            version=self._version,
            started_at=self._started_at,
            seen_at=datetime.now(UTC),
            running_turns=self.dispatcher.running_turns,
            max_running_turns=self.configuration.current.server.max_running_turns,
        )

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """The directory must have been refreshed."""
        async with trio.open_nursery() as tasks:
            await tasks.start(self.configuration.run)
            tasks.start_soon(self.directory.keep_fresh)
            tasks.start_soon(self._leases.run)
            tasks.start_soon(self._cache.keep_trimmed)
            tasks.start_soon(self.eraser.keep_sweeping, self.directory.retentions)
            tasks.start_soon(keep_measuring_lag)
            tasks.start_soon(self.dispatcher.run)
            task_status.started()

    async def _scrape(self) -> str:
        updates = [service.update_metrics for service in self._services if service.update_metrics]
        slots = self.configuration.current.server.max_running_turns
        return await scrape(self.store, self.dispatcher.running_turns, slots, updates)


@asynccontextmanager
async def _open_setup(config: Config) -> AsyncIterator[Setup]:
    async with open_agents(config, TOOLS) as agents:
        yield Setup(agents, partial(watch, config.watchdogs))
