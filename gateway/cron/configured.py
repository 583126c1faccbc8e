"""Keeps the jobs of the configuration file in the store."""

from contextlib import suppress

import structlog

from gateway.config.schema import Config
from gateway.cron.jobs import CONFIGURED, definition, erase, save, state_of
from gateway.cron.schedule import step_problem
from gateway.cron.settings import ConfiguredJob
from gateway.sessions.outbox_mail import JOB
from persistence.actors import SETTINGS, Actors
from persistence.address import Address
from persistence.errors import OtherAgent, Outdated, UnknownActor
from persistence.store import Store
from persistence.walk import all_heads


async def sync_configured(store: Store, config: Config) -> None:
    """Makes the store's configured jobs those of `config`. One that is unchanged is left as it is."""
    wanted = {
        Address(job.tenant, name, JOB): job.as_job().without_secret()
        for name, job in config.tables(ConfiguredJob).items()
    }
    for tenant in await store.tenants():
        async for head in all_heads(store, tenant, JOB):
            if head.agent == CONFIGURED and (address := Address(tenant, head.name, JOB)) not in wanted:
                structlog.get_logger().warning(
                    "job.removed", tenant=tenant, job=head.name, queued=state_of(head).queue.length
                )
                with suppress(UnknownActor):
                    await erase(store, address)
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
