"""The one place where the parts that run sessions are wired together."""

from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version

import trio

from actors.session.node import Node
from gateway.channels.inbound import health
from gateway.channels.inbound.listener import listen, wake_listeners
from gateway.channels.open_channels import Channels
from gateway.channels.outbound.chat_news import tell_the_chat
from gateway.channels.outbound.outbox import Outbox
from gateway.config.reload import Configuration
from gateway.config.schema import Config
from gateway.console.sign_in import SignIn
from gateway.cron.actor import JobActor
from gateway.cron.jobs import sync_configured
from gateway.ingress import Ingress
from gateway.runtime.agent_cache import AgentCache
from gateway.runtime.dispatcher import Dispatcher
from gateway.runtime.leases import LeaseTable
from gateway.runtime.nodes import NodeReport
from gateway.sessions.erasure import Eraser
from gateway.sessions.outbox_mail import JOB, OUTBOX, announce_ending
from gateway.telemetry.metrics import keep_measuring_lag
from gateway.tenants import directory
from gateway.tenants.removal import REMOVAL, remove_tenant
from persistence.store import Store


class Gateway:
    def __init__(self, name: str, config: Config, store: Store, admin_key: str, address: str = "") -> None:
        self.name = name
        self._address = address
        self.store = store
        self.sign_in = SignIn(admin_key)
        self._started_at = datetime.now(UTC)
        self._version = version("turnkeeper")
        self.configuration = Configuration(config)
        self.directory = directory.Directory(store, self.configuration, admin_key)
        self._leases = LeaseTable(store, config.store.lease_ttl)
        self._cache = AgentCache()
        self._channels = Channels()
        node = Node(
            name,
            store,
            config.sessions.max_resumes,
            self.configuration.borrow_setup,
            self.directory.tenant_limits,
            [
                partial(announce_ending, lambda tenant: self.directory.tenant_limits(tenant).listeners),
                tell_the_chat,
            ],
        )
        self.dispatcher = Dispatcher(
            node, self._leases, self._cache, self.directory, config.server.max_running_turns
        )
        self.ingress = Ingress(store, self.configuration, self.directory, lambda: self.dispatcher.draining)
        self.eraser = Eraser(store, self.configuration, self._cache)
        self.dispatcher.background_actors[REMOVAL] = partial(
            remove_tenant, store, self.directory, self.eraser
        )
        self.dispatcher.background_actors[JOB] = JobActor(store, self.ingress)
        self.dispatcher.background_actors[OUTBOX] = lambda actor: Outbox(store, self._channels, actor).work(
            self._leases.holds
        )
        self.dispatcher.background_actors[health.KIND] = partial(
            listen, store, self.ingress, self._channels, name
        )

    async def apply_configuration(self) -> None:
        """Brings jobs and channels into line with the configuration in force."""
        self._channels.configure(self.configuration.current.channels)
        await sync_configured(self.store, self.configuration.current)
        await wake_listeners(self.store, self._channels)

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
