"""Keeps the jobs of the configuration file in the store."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import filterfalse

import structlog
import trio

from gateway.config.schema import Config
from gateway.config.table import DEFAULT_TENANT
from gateway.cron.jobs import CONFIGURED, definition, erase, save, state_of
from gateway.cron.schedule import step_problem
from gateway.cron.settings import ConfiguredJob, Job
from gateway.sessions.outbox_mail import JOB
from gateway.tenants.directory import Directory
from persistence.actors import SETTINGS, Actors
from persistence.address import Address
from persistence.errors import OtherAgent, Outdated, UnknownActor
from persistence.retry import retry_store
from persistence.store import Store
from persistence.walk import all_heads

_SWEEP_PAUSE_S = 0.01


class ConfiguredJobs:
    def __init__(self, store: Store, directory: Directory) -> None:
        self._store = store
        self._directory = directory
        self._ever_configured = {DEFAULT_TENANT}
        self._wanted: dict[Address, Job] = {}

    async def sync(self, config: Config) -> None:
        """Makes the store's configured jobs those of `config`. One that is unchanged is left as it is."""
        jobs = config.tables(ConfiguredJob).items()
        self._wanted = {Address(job.tenant, name, JOB): job.as_job().without_secret() for name, job in jobs}
        self._ever_configured.update(config.tenants)
        for tenant in filterfalse(self._is_from_api, await self._store.tenants()):
            await self._erase_unwanted(tenant)
        await _save_wanted(self._store, self._wanted)

    async def sweep(self) -> None:
        """A tenant of the API's may once have been in the file. There are thousands, so no start waits."""
        for tenant in filter(self._is_from_api, self._directory.tenants):
            await retry_store(partial(self._erase_unwanted, tenant))
            await trio.sleep(_SWEEP_PAUSE_S)

    def _is_from_api(self, tenant: str) -> bool:
        return tenant in self._directory.tenants and tenant not in self._ever_configured

    async def _erase_unwanted(self, tenant: str) -> None:
        async for head in all_heads(self._store, tenant, JOB):
            if head.agent == CONFIGURED and (address := Address(tenant, head.name, JOB)) not in self._wanted:
                structlog.get_logger().warning(
                    "job.removed", tenant=tenant, job=head.name, queued=state_of(head).queue.length
                )
                with suppress(UnknownActor):
                    await erase(self._store, address)


async def _save_wanted(store: Store, wanted: Mapping[Address, Job]) -> None:
    for address, job in wanted.items():
        if job.schedule and (problem := step_problem(job.schedule)):
            structlog.get_logger().warning(
                "job.misleading_step", tenant=address.tenant, job=address.name, notice=problem
            )
        with suppress(UnknownActor):
            if (await store.head(address)).agent != CONFIGURED:
                await _take_over(store, address)
            elif await definition(store, address) == job:
                continue
        with suppress(OtherAgent):
            await save(store, address, job, CONFIGURED)


async def _take_over(store: Actors, address: Address) -> None:
    """A job that moves from the API into the file keeps its runs and its queue."""
    while True:
        if (settings := await store.read_record(address, SETTINGS)) is None:
            raise UnknownActor
        with suppress(Outdated):
            return await store.configure(address, CONFIGURED, settings, replacing=settings)
