"""`schedule`: lets an agent set jobs that run in, and so report to, its own session."""

import secrets
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta, Struct

from actors.call_profile import CallProfile
from actors.session.running_turn import RunningTurn
from actors.tools.tool import Invocation, Result, Tool, ToolError, schema_of
from gateway.config.table import BadSetting
from gateway.config.timezones import zone_named
from gateway.cron import jobs
from gateway.cron.schedule import check_schedule, next_after, read_duration
from gateway.cron.settings import Job, Schedule
from gateway.sessions.outbox_mail import JOB
from gateway.sessions.reminders import reminders_prefix
from persistence.address import Address
from persistence.errors import UnknownActor
from persistence.store import Store
from persistence.walk import all_heads

MAX_OWN_JOBS = 20
SHORTEST_INTERVAL_S = 60


async def erase_jobs_of(store: Store, session: Address) -> None:
    async for job in all_heads(store, session.tenant, JOB, reminders_prefix(session.name)):
        with suppress(UnknownActor):
            await jobs.erase(store, Address(session.tenant, job.name, JOB))


async def sessions_with_a_job_due(store: Store, tenant: str, sessions: Collection[str]) -> set[str]:
    return {
        session
        for session in sessions
        async for job in all_heads(store, tenant, JOB, reminders_prefix(session))
        if jobs.state_of(job).next_due
    }


class ScheduleArguments(Struct):
    """Has `prompt` sent to you later, in this conversation. To `add` a job, give exactly one of `after`,
    `at`, `every` and `cron`. `list` shows the jobs and the time now, and `remove` takes an `id`.
    """

    action: Literal["add", "list", "remove"] = "add"
    prompt: Annotated[str, Meta(pattern=r"\S", max_length=10_000)] | None = None
    after: Annotated[str, Meta(description='Once, after a time such as "20m".', min_length=1)] | None = None
    at: Annotated[str, Meta(description="Once, at a time in ISO 8601.", min_length=1)] | None = None
    every: Annotated[str, Meta(description='An interval such as "1h30m".', min_length=1)] | None = None
    cron: Annotated[str, Meta(description="Five fields.", min_length=1, max_length=1000)] | None = None
    timezone: Annotated[str, Meta(description='Such as "Europe/Berlin". By default, the user\'s.')] = ""
    id: str | None = None

    def __post_init__(self) -> None:
        # Models also fill an unused one with words.
        for field in ("after", "at", "every", "cron", "timezone"):
            if (getattr(self, field) or "").strip().lower() in ("", "null", "none"):
                setattr(self, field, None)


class ScheduleTool(Tool[ScheduleArguments]):
    schema, arguments_type = schema_of("schedule", ScheduleArguments), ScheduleArguments

    def is_offered(self, turn: RunningTurn) -> bool:
        # A scheduled run that could schedule more would never stop, and a short-lived session has no reader.
        return turn.unattended_s is None and not turn.settings.short_lived

    def profile(self, arguments: ScheduleArguments, workspace: Path) -> CallProfile:
        return (
            CallProfile("read", "low", read_only=True)
            if arguments.action == "list"
            else CallProfile("other", "medium")
        )

    async def run(self, arguments: ScheduleArguments, invocation: Invocation) -> Result:
        store, session, now = invocation.turn.log.store, invocation.turn.address, datetime.now(UTC)
        own, zone = await _own_jobs(store, session), _zone(arguments.timezone or invocation.timezone)
        if arguments.action == "list":
            lines = [
                f"{name}: {msgspec.json.encode(await jobs.definition(store, own[name])).decode()}"
                for name in own
            ]
            return Result("\n".join([f"It is {_shown(now, zone)}.", *lines]))
        if arguments.action == "remove":
            if arguments.id not in own:
                raise ToolError(f"This conversation has no job {arguments.id!r}.")
            await jobs.erase(store, own[arguments.id])
            return Result("Removed.")
        if len(own) >= MAX_OWN_JOBS:
            raise ToolError(f"A conversation has at most {MAX_OWN_JOBS} jobs. Remove one first.")
        if not arguments.prompt:
            raise ToolError("A job needs a prompt.")
        name, schedule = secrets.token_hex(4), _schedule(arguments, now, zone)
        job = Job(schedule=schedule, prompt=arguments.prompt, session=session.name)
        address = Address(session.tenant, reminders_prefix(session.name) + name, JOB)
        if not await jobs.has_room_for(store, address):
            raise ToolError(f"The tenant has {jobs.MAX_JOBS} jobs, which is the limit. Tell the operator.")
        await jobs.save(
            store, address, job, asked_by=invocation.context.sender, payer=invocation.turn.state.payer
        )
        return Result(f"The job {name} first runs at {_shown(next_after(schedule, now) or now, zone)}.")


async def _own_jobs(store: Store, session: Address) -> dict[str, Address]:
    """Those that have had their one run do not count, and only the latest of them are kept."""
    own, finished, prefix = {}, [], reminders_prefix(session.name)
    async for head in all_heads(store, session.tenant, JOB, prefix):
        state = jobs.state_of(head)
        if head.pending or state.next_due or state.running or state.paused:
            own[head.name.removeprefix(prefix)] = Address(session.tenant, head.name, JOB)
        else:
            finished.append((head.created_ms, head.name))
    for _, name in sorted(finished)[:-MAX_OWN_JOBS]:
        await jobs.erase(store, Address(session.tenant, name, JOB))
    return own


def _zone(name: str) -> ZoneInfo:
    try:
        return zone_named(name)
    except BadSetting as error:
        raise ToolError(str(error)) from None


def _shown(time: datetime, zone: ZoneInfo) -> str:
    return time.astimezone(zone).isoformat(timespec="seconds").replace("+00:00", "Z")


def _schedule(arguments: ScheduleArguments, now: datetime, zone: ZoneInfo) -> Schedule:
    at = arguments.at
    with suppress(ValueError):  # `check_schedule` says what is wrong with it.
        if at and not (local := datetime.fromisoformat(at.strip())).tzinfo:
            at = local.replace(tzinfo=zone).isoformat()
    try:
        if arguments.after and not at:
            at = (now + timedelta(seconds=max(1, read_duration("after", arguments.after)))).isoformat()
        check_schedule(schedule := Schedule(arguments.cron, zone.key, arguments.every, at), now)
        if arguments.every and read_duration("every", arguments.every) < SHORTEST_INTERVAL_S:
            raise BadSetting("every", f"must be at least {SHORTEST_INTERVAL_S} s")
    except BadSetting as error:
        raise ToolError(str(error)) from None
    return schedule
