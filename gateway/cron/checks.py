"""Whether a job's definition can run, given the rest of the configuration."""

from datetime import datetime

from gateway.config.convert import ConfigError
from gateway.config.schema import Config, DestinationSettings
from gateway.config.table import DEFAULT_TENANT, BadSetting
from gateway.cron.schedule import check_schedule, read_duration
from gateway.cron.settings import ConfiguredJob, Job


def check_job(config: Config, tenant: str, job: Job, now: datetime | None) -> None:
    """Raises `BadSetting`."""
    if job.schedule:
        check_schedule(job.schedule, now)
    read_duration("jitter", job.jitter)
    read_duration("approval_timeout", job.approval_timeout)
    if job.timeout is not None and not read_duration("timeout", job.timeout):
        raise BadSetting("timeout", "must be more than 0")
    if job.schema is not None:
        _check_schema(job.schema)
    if not job.deliver:
        return
    own = {name: one for name, one in config.tables(DestinationSettings).items() if one.tenant == tenant}
    if job.deliver.channel not in own:
        raise BadSetting(
            "deliver.channel",
            f"the tenant has no channel {job.deliver.channel!r}. It has: {', '.join(own) or 'none'}",
        )
    if objection := own[job.deliver.channel].objection_to_recipient(job.deliver.to):
        raise BadSetting("deliver.to", objection)


def _check_schema(schema: object) -> None:
    from actors.structured_output.schema import BadSchema, check_schema

    try:
        check_schema(schema)
    except BadSchema as error:
        raise BadSetting("schema", str(error)) from None


def check_configured(config: Config) -> None:
    for name, job in config.tables(ConfiguredJob).items():
        try:
            # A one-shot whose time has passed must not keep the daemon from starting again.
            check_job(config, job.tenant, job, now=None)
            if job.trigger and not job.trigger.secret:
                raise BadSetting("trigger.secret", "this setting is required")
            if job.tenant not in (DEFAULT_TENANT, *config.tenants):
                raise BadSetting("tenant", f"there is no [tenants.{job.tenant}]")
            usable = config.agents if job.tenant == DEFAULT_TENANT else config.tenants[job.tenant].agents
            if job.agent is not None and job.agent not in usable:
                raise BadSetting("agent", f"the tenant has no agent {job.agent!r}")
        except BadSetting as error:
            raise ConfigError(f"jobs.{name}.{error}") from None
