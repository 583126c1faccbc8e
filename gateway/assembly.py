"""Builds a node from the core's parts and the leaves' services."""

import hashlib
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from typing import NoReturn

import structlog
import trio

from actors.files.storage import FILE
from actors.session.node import Node
from gateway.api import (
    calls,
    events,
    feed,
    files,
    health,
    listing,
    messages,
    sessions,
    status,
    tenants,
    tokens,
    transcript,
    turns,
    usage,
)
from gateway.config.build.agents import check_agents
from gateway.config.build.setup import OpenSetup, open_setup
from gateway.config.reload import Configuration
from gateway.config.schema import Config
from gateway.files.keeper import keep_file
from gateway.http.openapi import describe
from gateway.http.routes import Route
from gateway.ingress import Ingress
from gateway.leaf import Core, Service
from gateway.runtime.agent_cache import AgentCache
from gateway.runtime.background import BackgroundWork
from gateway.runtime.dispatcher import Dispatcher
from gateway.runtime.leases import LeaseTable
from gateway.runtime.nodes import REPORT_INTERVAL_S, NodeReport, Roster
from gateway.runtime.store_loss import LossDetector
from gateway.runtime.watchdogs import Watchdog
from gateway.sessions.erasure import Eraser
from gateway.sessions.retention import Retention
from gateway.telemetry.metrics import (
    STORE_LOSSES,
    ask_the_store,
    keep_measuring_lag,
    measure_load,
    own_metrics,
)
from gateway.tenants import directory
from gateway.tenants.budget_warnings import BUDGET, BudgetWatcher, put_in_feed
from gateway.tenants.health import Examiner
from gateway.tenants.problems import HEALTH
from gateway.tenants.removal import REMOVAL, remove_tenant
from gateway.tenants.vault import Vault
from gateway.wiring import LEAVES, TOOLS, VOCABULARY
from persistence.address import Address
from persistence.errors import StoreUnavailable
from persistence.housekeeping import keep_house
from persistence.retry import retry_store
from persistence.store import Store

_DATA_LOST = (
    "Data was lost: the store is empty, or has gone back to an earlier state. The configuration's jobs"
    " and channels are put back. Sessions, and what the API has made, can come only from a backup."
)

log = structlog.get_logger()


class Gateway:
    def __init__(
        self,
        name: str,
        config: Config,
        store: Store,
        admin_key: str,
        address: str = "",
        worker: int | None = None,
        metrics: Callable[[], Awaitable[str]] = own_metrics,
    ) -> None:
        self.name = name
        self._address = address
        self._id = secrets.token_hex(8)
        installation = (
            address.rpartition(":")[0],
            config.server.state_dir,
            config.server.listen,
            config.server.node,
        )
        self._installation = hashlib.sha256(repr(installation).encode()).hexdigest()[:16]
        self._worker = worker
        self._metrics = metrics
        self.store = store
        self.roster = Roster(store, self.report)
        self._losses = LossDetector(store)
        self._leaves_outdated = trio.Event()
        self._started_at = datetime.now(UTC)
        self._version = version("turnkeeper")
        self.configuration = Configuration(config, _open_setup)
        self.directory = directory.Directory(store, self.configuration, admin_key)
        self._vault = Vault(store, config)
        self._leases = LeaseTable(store, config.store.lease_ttl)
        self._cache = AgentCache()
        self.ingress = Ingress(store, self.configuration, self.directory, lambda: self.dispatcher.draining)
        self._examiner = Examiner(
            store, self.directory, lambda: (one.find_problems for one in self._services if one.find_problems)
        )

        core = Core(
            node=name,
            admin_key=admin_key,
            store=store,
            ingress=self.ingress,
            configuration=self.configuration,
            directory=self.directory,
            vault=self._vault,
            examiner=self._examiner,
            vocabulary=VOCABULARY,
            tenant_limits=self.directory.tenant_limits,
            runs_here=self._runs_here,
            eraser=lambda: self.eraser,
            services=lambda: self._services,
        )
        services = [leaf.attach(core) for leaf in LEAVES if leaf.attach]
        self._services: list[Service] = services
        self.configuration.overlay = next((one.overlay for one in services if one.overlay), None)
        self.ingress.late_readers = {
            kind: takes for one in services for kind, takes in one.late_readers.items()
        }
        self.eraser: Eraser = Eraser(
            store,
            self.configuration,
            self._cache,
            [service.erase_belongings for service in services if service.erase_belongings],
        )
        keepers = [service.sessions_to_keep for service in services if service.sessions_to_keep]
        self._retention = Retention(store, self.eraser, keepers)
        self._budgets = BudgetWatcher(store, self.directory.tenant_limits, self._examiner.suspect)
        node = Node(
            name,
            store,
            config.sessions.max_resumes,
            self.directory.catch_up,
            self.configuration.borrow_setup,
            self.directory.tenant_limits,
            [notifier for service in services for notifier in service.notifiers],
            [self._examiner.observe_turn, *(observer for one in services for observer in one.turn_observers)],
            on_use=self._budgets.note_use,
        )
        background_actors: dict[str, BackgroundWork] = {
            REMOVAL: partial(remove_tenant, store, self.directory, self.eraser.erase_tenant),
            BUDGET: partial(put_in_feed, store),
            HEALTH: self._examiner.work,
            FILE: partial(keep_file, store, self.configuration),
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
            self._keep_configured,
        )

    def routes(self) -> list[Route]:
        formats = {name: read for one in self._services for name, read in one.transcript_formats.items()}
        routes: list[Route] = [
            *messages.routes,
            *sessions.routes.given(eraser=self.eraser),
            *listing.routes,
            *calls.routes,
            *events.routes,
            *transcript.routes.given(formats=formats),
            *turns.routes.given(configuration=self.configuration),
            *feed.routes,
            *usage.routes,
            *health.routes.given(examiner=self._examiner),
            *files.routes,
            *tenants.routes.given(configuration=self.configuration),
            *tokens.routes,
            *status.routes.given(
                scrape=self._scrape, roster=self.roster, document=cache(lambda: describe(routes))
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

    async def reload(self, load: Callable[[], Config]) -> bool:
        """Whether the configuration was valid, and is now in force."""

        def load_and_check() -> Config:
            check_agents(config := load(), TOOLS)
            return config

        def apply() -> None:
            self.directory.rebuild()
            self._leaves_outdated.set()

        return await self.configuration.reload(load_and_check, then=apply)

    async def leave_word(self) -> None:
        """Reports to the store, if it takes writes, and finds out whether it has lost any."""
        with suppress(StoreUnavailable):
            if await self._losses.has_lost_data():
                log.error("store.data_lost", notice=_DATA_LOST)
                STORE_LOSSES.inc()
                await self._cache.clear()
                self._leaves_outdated.set()
            await self.roster.report()

    async def keep_reporting(self) -> NoReturn:
        with suppress(StoreUnavailable):
            await self.roster.read()  # Forgets those long gone, even if nobody ever asks.
        while True:
            await trio.sleep(REPORT_INTERVAL_S)
            await self.leave_word()

    async def _keep_leaves_configured(self) -> NoReturn:
        while True:
            await self._leaves_outdated.wait()
            self._leaves_outdated = trio.Event()
            await retry_store(self.configure_leaves)

    @asynccontextmanager
    async def _keep_configured(self, tenant: str) -> AsyncIterator[None]:
        with self.configuration.keeping(tenant):
            await self.directory.catch_up(tenant)
            yield

    async def _runs_here(self, address: Address) -> bool:
        return await self.dispatcher.runs_here(address)

    def report(self) -> NodeReport:
        return NodeReport(
            id=self._id,
            name=self.name,
            address=self._address,
            worker=self._worker,
            installation=self._installation,
            state="draining" if self.dispatcher.draining else "up",
            version=self._version,
            started_at=self._started_at,
            seen_at=datetime.now(UTC),
            running_turns=self.dispatcher.running_turns,
            max_running_turns=self.configuration.current.server.max_running_turns,
        )

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """The directory must have been refreshed."""
        measure_load(
            lambda: self.dispatcher.running_turns, self.configuration.current.server.max_running_turns
        )
        async with trio.open_nursery() as tasks:
            await tasks.start(self.configuration.run)
            tasks.start_soon(self.directory.keep_fresh)
            tasks.start_soon(self._keep_leaves_configured)
            tasks.start_soon(self._vault.rotate, list(self.directory.tenants))
            tasks.start_soon(self._leases.run)
            tasks.start_soon(self._cache.keep_trimmed)
            tasks.start_soon(
                self._retention.keep_sweeping,
                self.directory.retentions,
                lambda: self.configuration.current.sessions.scratch_retention,
            )
            tasks.start_soon(self._examiner.keep_calling)
            tasks.start_soon(keep_measuring_lag)
            for run in (service.run for service in self._services if service.run):
                tasks.start_soon(run)
            tasks.start_soon(self._budgets.keep_watching)
            if self.store.chores:
                tasks.start_soon(keep_house, self.store)
            tasks.start_soon(self.dispatcher.run)
            task_status.started()

    async def _scrape(self) -> str:
        updates = [service.update_metrics for service in self._services if service.update_metrics]
        await ask_the_store(self.store, updates)
        return await self._metrics()


def _open_setup(config: Config, operators: OpenSetup | None) -> AbstractAsyncContextManager[OpenSetup]:
    return open_setup(config, TOOLS, partial(Watchdog, config.watchdogs), operators)
