"""Routes for scheduled agents."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

import msgspec
import trio
from msgspec import Meta, Struct

from gateway.config.table import BadSetting
from gateway.cron import jobs
from gateway.cron.checks import check_job
from gateway.cron.hooks import enqueue
from gateway.cron.jobs import JobView
from gateway.cron.machine import MAX_RUNS_KEPT, RunNow, RunRecord, Switch, event_stamp, stamp
from gateway.cron.queue import Event
from gateway.cron.schedule import check_schedule, coming_times
from gateway.cron.settings import Job, Schedule, Trigger
from gateway.http.call import Call
from gateway.http.errors import ApiError, bad_request, not_found
from gateway.http.routes import Routes
from gateway.http.shapes import MAX_PAGE, Done, Label, NamesQuery, PageSize
from gateway.sessions.outbox_mail import JOB
from gateway.tenants.vault import Vault
from persistence.address import Address
from persistence.errors import ActorExists, OtherAgent, UnknownActor
from persistence.logs import MAX_PAGE_BYTES

MAX_PREVIEWED = 100

routes = Routes(patterns={"job": jobs.NAME})


class NewJob(Job, frozen=True, kw_only=True):
    name: str


class JobPage(Struct):
    jobs: list[JobView]
    next: str | None


class RunsQuery(Struct):
    limit: PageSize = MAX_RUNS_KEPT


class RunRequest(Struct):
    input: Any = None
    """Text, or any JSON. The model is shown it as data."""
    id: Label | None = None
    """A second request with this id adds nothing."""


class Runs(Struct):
    runs: list[RunRecord]


class PreviewRequest(Struct):
    schedule: Schedule
    count: Annotated[int, Meta(ge=1, le=MAX_PREVIEWED)] = 5


class SchedulePreview(Struct):
    times: list[datetime]
    """Each with the offset that the schedule's zone has then."""


@routes.add("GET", "/v1/jobs", callers="tenant", on_unknown="warn")
async def list_jobs(call: Call, query: NamesQuery) -> JobPage:
    """Jobs in order of name. Pass `next` as `after` for the following page."""
    limit, views, size = min(query.limit, MAX_PAGE), list[JobView](), 0
    heads = await call.store.heads(call.tenant, JOB, query.after, limit + 1)
    for count, head in enumerate(heads):
        if count == limit or size >= MAX_PAGE_BYTES:
            return JobPage(views, heads[count - 1].name)
        with suppress(UnknownActor):
            views.append(await jobs.describe(call.store, call.tenant, head))
            size += len(msgspec.json.encode(views[-1]))
    return JobPage(views, None)


@routes.add("POST", "/v1/jobs", 201, callers="tenant")
async def create_job(call: Call, body: NewJob, vault: Vault) -> JobView:
    """Makes a job, unless there is one of that name."""
    _check_name("name", body.name)
    try:
        return await _save(call, vault, body.name, body.as_job(), only_if_new=True)
    except ActorExists:
        raise ApiError(409, "exists", "name: there is a job with that name already") from None


@routes.add("PUT", "/v1/jobs/{job}", callers="tenant", on_unknown="warn")
async def put_job(call: Call, body: Job, vault: Vault) -> JobView:
    """Makes or replaces a job. Its runs are kept and, if its schedule is the same, its next time.

    So are its queue and, if `trigger` has none, its secret.
    """
    return await _save(call, vault, call.path["job"], body)


@routes.add("GET", "/v1/jobs/{job}", callers="tenant", on_unknown="warn")
async def get_job(call: Call) -> JobView:
    """A job as saved, less its secret, and how it stands now."""
    with _job(call) as address:
        return await jobs.describe(call.store, call.tenant, await jobs.settled_head(call.store, address))


@routes.add("DELETE", "/v1/jobs/{job}", callers="tenant", on_unknown="warn")
async def remove_job(call: Call) -> Done:
    """Removes a job, its list of runs and its queue. A run that has begun goes on."""
    with _job(call) as address:
        if (await call.store.head(address)).agent == jobs.CONFIGURED:
            raise OtherAgent(jobs.CONFIGURED)
        await jobs.erase(call.store, address)
    return Done()


@routes.add("POST", "/v1/jobs/{job}/pause", callers="tenant", on_unknown="warn")
async def pause_job(call: Call) -> JobView:
    """Stops a job from firing. Its events wait."""
    return await _switch(call, paused=True)


@routes.add("POST", "/v1/jobs/{job}/resume", callers="tenant", on_unknown="warn")
async def resume_job(call: Call) -> JobView:
    """Lets a job fire again, from its next time on, and forgets its failures."""
    return await _switch(call, paused=False)


@routes.add("GET", "/v1/jobs/{job}/runs", callers="tenant", on_unknown="warn")
async def list_runs(call: Call, query: RunsQuery) -> Runs:
    """The latest runs, oldest first."""
    with _job(call) as address:
        return Runs(jobs.state_of(await jobs.settled_head(call.store, address)).runs[-query.limit :])


@routes.add("POST", "/v1/jobs/{job}/runs", 202, callers="tenant", on_unknown="warn", body_is_new=True)
async def run_job(call: Call, body: RunRequest) -> RunRecord:
    """Runs it now, even if it is paused. While the last run still works, this one is `skipped`.

    With `input` or `id` it is an event instead, which waits for its turn and is never skipped.
    """
    if body != RunRequest():
        return await _queue_run(call, body)
    per_minute = call.directory.tenant_limits(call.tenant).messages_per_minute
    with _job(call) as address:
        await jobs.tell(
            call.store, address, RunNow(now := jobs.now_to_the_millisecond(), call.trace), per_minute
        )
    runs = (await list_runs(call, RunsQuery())).runs
    return next((run for run in runs if run.due == stamp(now)), RunRecord(stamp(now), "pending", None))


@routes.add("POST", "/v1/schedules/preview", callers="tenant")
async def preview_schedule(call: Call, body: PreviewRequest) -> SchedulePreview:
    """When a job with this schedule would be due, were it made now. Nothing is stored."""
    now = datetime.now(UTC)
    try:
        check_schedule(body.schedule, now)
    except BadSetting as error:
        raise bad_request(str(error)) from None
    return SchedulePreview(
        await trio.to_thread.run_sync(list, islice(coming_times(body.schedule, now), body.count))
    )


async def _save(call: Call, vault: Vault, name: str, job: Job, *, only_if_new: bool = False) -> JobView:
    try:
        check_job(call.config, call.tenant, job, datetime.now(UTC))
    except BadSetting as error:
        raise bad_request(str(error)) from None
    call.ingress.require_agent(call.tenant, job.agent or call.ingress.default_agent(call.tenant))
    if job.session is not None:
        session = call.session_named(job.session)
        with suppress(UnknownActor):
            if job.agent not in (None, (head := await call.store.head(session)).agent):
                raise OtherAgent(head.agent)
    with _job(call, name) as address:
        if not await jobs.has_room_for(call.store, address):
            raise ApiError(
                409, "too_many_jobs", f"a tenant has at most {jobs.MAX_JOBS} jobs; remove one first"
            )
        trigger = await jobs.seal_trigger(
            vault, call.tenant, await _with_secret(call, vault, address, job.trigger)
        )
        await jobs.save(call.store, address, job, trigger=trigger, only_if_new=only_if_new)
        return await jobs.describe(call.store, call.tenant, await jobs.settled_head(call.store, address))


async def _queue_run(call: Call, request: RunRequest) -> RunRecord:
    is_text = isinstance(request.input, str | None)
    event = Event.arriving(
        request.id, request.input or "" if is_text else msgspec.json.encode(request.input).decode()
    )
    with _job(call) as address:
        state = await enqueue(call, address, event)
    earlier = (run for run in state.runs if event.id and run.id == event.id)
    return next(earlier, RunRecord(event_stamp(event.at), "pending", None, id=event.id))


async def _with_secret(call: Call, vault: Vault, address: Address, trigger: Trigger | None) -> Trigger | None:
    """No route gives a secret back, so a job that was read and is saved again comes without one."""
    if not trigger or trigger.secret:
        return trigger
    kept = await jobs.trigger_of(call.store, vault, call.config, address)
    if not kept or kept.scheme != trigger.scheme:
        raise bad_request("trigger.secret: the job has none for this scheme yet, so give one")
    return kept


async def _switch(call: Call, *, paused: bool) -> JobView:
    with _job(call) as address:
        await jobs.tell(call.store, address, Switch(jobs.now_to_the_millisecond(), paused))
    return await get_job(call)


def _check_name(field: str, name: str) -> None:
    if not jobs.NAME.fullmatch(name):
        raise bad_request(
            f"{field}: a name is 1 to 100 letters, digits, '.', '_' and '-', a letter or digit first"
        )


@contextmanager
def _job(call: Call, name: str | None = None) -> Iterator[Address]:
    """By default, the one in the call's path."""
    _check_name("job", name := name or call.path["job"])
    try:
        yield Address(call.tenant, name, JOB)
    except UnknownActor:
        raise not_found("job") from None
    except OtherAgent:
        raise ApiError(
            409, "configured", "the job is defined in the configuration; change it there"
        ) from None
