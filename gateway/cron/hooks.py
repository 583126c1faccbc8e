"""The route by which other services start a job's runs. It takes a signature in place of a key."""

import secrets
import time

import msgspec
import structlog
from msgspec.structs import replace

from gateway.config.convert import NAME as TENANT_NAME
from gateway.cron import jobs
from gateway.cron.machine import JobState
from gateway.cron.queue import MAX_QUEUED, MAX_QUEUED_BYTES, Event
from gateway.cron.settings import Trigger
from gateway.cron.signatures import BadSignature, StaleSignature, read_event
from gateway.http.call import Call
from gateway.http.errors import ApiError
from gateway.http.routes import Routes
from gateway.http.shapes import Done
from gateway.sessions.outbox_mail import JOB
from gateway.tenants.vault import Vault, WrongSecretKey
from persistence.actors import Post
from persistence.address import Address
from persistence.errors import MailboxFull, RateLimited, UnknownActor

RETRY_AFTER_S = 30
_DECOY = Trigger(scheme="github", secret=secrets.token_hex(32))
"""Checked where there is no trigger, so that the refusal takes as long as any other."""

routes = Routes(patterns={"tenant": TENANT_NAME, "job": jobs.NAME})


@routes.add("POST", "/hooks/{tenant}/{job}", 202, callers="public", on_unknown="ignore")
async def trigger_job(call: Call, vault: Vault) -> Done:
    """Queues a run with the body as its input. The request is signed as the job's `trigger` says."""
    address = Address(call.path["tenant"], call.path["job"], JOB)
    is_named = TENANT_NAME.fullmatch(address.tenant) and jobs.NAME.fullmatch(address.name)
    try:
        trigger = await jobs.trigger_of(call.store, vault, call.config, address) if is_named else None
    except WrongSecretKey as error:  # Not a 401, after which a sender would give the event up.
        _log_refusal(address, f"its secret cannot be read: {error}")
        raise ApiError(503, "secret_key", "the trigger's secret cannot be read now") from None
    try:
        event = read_event(trigger or _DECOY, call.headers, call.body, time.time())
    except (BadSignature, StaleSignature) as error:
        if trigger:
            _log_refusal(address, str(error))
        raise _unauthorized(error if isinstance(error, StaleSignature) else None) from None
    if address.tenant not in call.directory.tenants:
        await call.directory.refresh_tenant(address.tenant)
    if not (tenant := call.directory.tenants.get(address.tenant)) or tenant.erasing:
        raise _unauthorized()
    try:
        if event:
            await enqueue(call, address, event)
    except UnknownActor:
        raise _unauthorized() from None
    return Done()


async def enqueue(call: Call, address: Address, event: Event) -> JobState:
    """Returns once the event is durable, with the job's state from before it."""
    state = jobs.state_of(await call.store.head(address))
    post = Post(
        msgspec.json.encode(replace(event, trace=call.trace)),
        limit=state.queue.room,
        per_minute=call.directory.tenant_limits(address.tenant).messages_per_minute,
        dedup_keys=event.dedup_keys,
    )
    try:
        await call.store.post(address, post)
    except RateLimited:
        _log_refusal(address, "the tenant has reached its messages_per_minute")
        raise
    except MailboxFull:
        problem = f"the job's queue is full: it holds {MAX_QUEUED} events, or {MAX_QUEUED_BYTES // 2**20} MiB"
        problem += ". The job is paused" if state.paused else ""
        _log_refusal(address, problem)
        raise ApiError(429, "queue_full", problem, {"retry-after": str(RETRY_AFTER_S)}) from None
    return state


def _unauthorized(cause: Exception | None = None) -> ApiError:
    return ApiError(401, "unauthorized", str(cause or "the signature fits no job's trigger at this address"))


def _log_refusal(job: Address, cause: str) -> None:
    structlog.get_logger().warning("trigger.refused", tenant=job.tenant, job=job.name, cause=cause)
