"""Keeps the jobs of the configuration file in the store."""

from contextlib import suppress

import structlog

from gateway.config.schema import Config
from gateway.cron.jobs import CONFIGURED, definition, save
from gateway.cron.schedule import step_problem
from gateway.cron.settings import ConfiguredJob
from gateway.sessions.outbox_mail import JOB
from persistence.actors import Actors
from persistence.address import Address
from persistence.errors import OtherAgent, UnknownActor
from persistence.walk import all_heads


async def sync_configured(store: Actors, config: Config) -> None:
    """Makes the store's configured jobs those of `config`. One that is unchanged is left as it is."""
    wanted = {
        Address(job.tenant, name, JOB): job.as_job() for name, job in config.tables(ConfiguredJob).items()
    }
    for tenant in await store.tenants():
        async for head in all_heads(store, tenant, JOB):
            if head.agent == CONFIGURED and (address := Address(tenant, head.name, JOB)) not in wanted:
                structlog.get_logger().warning("job.removed", tenant=tenant, job=head.name)
                with suppress(UnknownActor):
                    await store.erase(address)
    for address, job in wanted.items():
        if problem := step_problem(job.schedule):
            structlog.get_logger().warning(
                "job.misleading_step", tenant=address.tenant, job=address.name, notice=problem
            )
        with suppress(UnknownActor):
            if (await store.head(address)).agent != CONFIGURED:
                await store.erase(address)
            elif await definition(store, address) == job:
                continue
        with suppress(OtherAgent):
            await save(store, address, job, CONFIGURED)
