"""What scheduled agents add to the gateway."""

from functools import partial
from typing import TYPE_CHECKING

from gateway.config.load import Section
from gateway.cron.checks import check_configured
from gateway.cron.commands import cron
from gateway.cron.settings import ConfiguredJob
from gateway.leaf import Core, Leaf, Service
from gateway.sessions.outbox_mail import JOB

if TYPE_CHECKING:
    from gateway.cron.tool import ScheduleTool


def _schedule_tool() -> "ScheduleTool":
    from gateway.cron.tool import ScheduleTool

    return ScheduleTool()


def _attach(core: Core) -> Service:
    from gateway.cron import holdings, hooks, jobs
    from gateway.cron.actor import JobActor, tell_the_job
    from gateway.cron.configured import ConfiguredJobs
    from gateway.cron.routes import routes
    from gateway.cron.tool import erase_jobs_of, sessions_with_a_job_due

    configured = ConfiguredJobs(core.store, core.directory)
    return Service(
        routes=[*routes.given(vault=core.vault), *hooks.routes.given(vault=core.vault)],
        user_of_definition=partial(jobs.user_of_definition, core.store, core.ingress.default_agent),
        background_actors={JOB: JobActor(core.store, core.ingress)},
        notifiers=[tell_the_job],
        configure=configured.sync,
        run=configured.sweep,
        erase_belongings=partial(erase_jobs_of, core.store),
        export_tenant=partial(holdings.export_tenant, core.store),
        trace_person=partial(holdings.trace_person, core.store),
        export_person=partial(holdings.export_person, core.store),
        erase_person=partial(holdings.erase_person, core.store),
        sessions_to_keep=partial(sessions_with_a_job_due, core.store),
    )


LEAF = Leaf(
    sections=[Section("jobs", ConfiguredJob, check_configured)],
    commands=[cron],
    tools={"schedule": _schedule_tool},
    attach=_attach,
)
