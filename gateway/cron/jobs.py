"""Saves, finds and changes jobs."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import trio
from msgspec.structs import asdict, replace

from gateway.config.schema import Config
from gateway.cron.machine import JobState, MailboxItem, RunRecord, Switch
from gateway.cron.queue import MAX_QUEUED
from gateway.cron.settings import ConfiguredJob, Job, Scheme, Trigger
from gateway.sessions.belongings import Owner, erase_belongings
from gateway.sessions.outbox_mail import JOB
from gateway.sessions.reminders import REMINDER
from gateway.tenants.problems import erase_reporter
from gateway.tenants.vault import Vault
from persistence.actors import SETTINGS, Actors, ActorSummary, Post
from persistence.address import Address
from persistence.catalog import OWNER
from persistence.concurrently import map_concurrently
from persistence.errors import UnknownActor
from persistence.store import Store
from persistence.walk import all_heads

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
CONFIGURED, SAVED = "configuration", "api"
"""A job's label says who defined it, and the store keeps the one from overwriting the other."""
MAX_JOBS = 100_000
MAILBOX_LIMIT = 256
SETTLE_S = 3
PAYER = "payer"
"""The record of the sender who had the model make the job, and whose usage its runs are."""
_TRIGGER = "trigger"
"""The one record that holds a job's secret. That of a configured job stays in the file."""
_SWITCH_LIMIT = MAILBOX_LIMIT + MAX_QUEUED
"""A flood of events must not keep a job from being paused or changed."""


class StoredTrigger(msgspec.Struct, frozen=True, omit_defaults=True):
    scheme: Scheme
    sealed: str | None = None
    secret: str | None = None
    """In the clear, where nodes share a store and have no `server.secret_key`."""


class JobView(Job, frozen=True, kw_only=True, forbid_unknown_fields=False):
    """A job as saved, less its secret, and how it stands now."""

    name: str
    paused: bool
    next_due: datetime | None
    failures: int
    queued: int
    last_run: RunRecord | None
    configured: bool


_decode_trigger = msgspec.json.Decoder[StoredTrigger | None](StoredTrigger | None).decode


async def has_room_for(store: Actors, address: Address) -> bool:
    """Jobs that are saved at the same moment can together pass the limit by a few."""
    with suppress(UnknownActor):
        return bool(await store.head(address))
    return await store.count(address.tenant, JOB) < MAX_JOBS


async def save(
    store: Actors,
    address: Address,
    job: Job,
    label: str = SAVED,
    asked_by: str | None = None,
    trigger: StoredTrigger | None = None,
    payer: str | None = None,
    *,
    only_if_new: bool = False,
) -> None:
    item = msgspec.json.encode(Switch(now_to_the_millisecond(), job.paused))
    records = {
        SETTINGS: msgspec.json.encode(job.without_secret()),
        _TRIGGER: msgspec.json.encode(trigger),
    }
    if payer:
        records[PAYER] = payer.encode()
    labels = {OWNER: asked_by} if asked_by else {}
    post = Post(
        item, agent=label, limit=_SWITCH_LIMIT, records=records, labels=labels, only_if_new=only_if_new
    )
    await store.post(address, post)


async def seal_trigger(vault: Vault, tenant: str, trigger: Trigger | None) -> StoredTrigger | None:
    if not (trigger and trigger.secret):
        return None
    if not vault.can_seal:
        return StoredTrigger(trigger.scheme, secret=trigger.secret)
    return StoredTrigger(trigger.scheme, (await vault.keyring_to_seal_with(tenant)).seal(trigger.secret))


async def trigger_of(store: Actors, vault: Vault, config: Config, address: Address) -> Trigger | None:
    """With its secret. Raises `WrongSecretKey`."""
    if (job := config.tables(ConfiguredJob).get(address.name)) and job.tenant == address.tenant:
        return job.trigger
    with suppress(UnknownActor):
        stored = await store.read_record(address, _TRIGGER)
        if kept := _decode_trigger(stored or b"null"):
            secret = (await vault.keyring(address.tenant)).open(kept.sealed) if kept.sealed else kept.secret
            return Trigger(scheme=kept.scheme, secret=secret)
    return None


async def user_of_definition(
    store: Store, default_agent: Callable[[str], str], tenant: str, kind: str, name: str
) -> str | None:
    """Reminders, which may be many, name no agent and no channel."""
    if kind not in ("agents", "channels"):
        return None

    async def as_user(job_name: str) -> str | None:
        with suppress(UnknownActor):
            job = await definition(store, Address(tenant, job_name, JOB))
            agent = job.agent or (None if job.session else default_agent(tenant))
            if name == (agent if kind == "agents" else job.deliver and job.deliver.channel):
                return f"the job {job_name!r}"
        return None

    names = [head.name async for head in all_heads(store, tenant, JOB) if not REMINDER.match(head.name)]
    return next(filter(None, await map_concurrently(as_user, names)), None)


async def erase(store: Store, address: Address) -> None:
    """Its belongings go first, so that an erasure that was cut short can be asked for again."""
    await erase_belongings(store, address.tenant, Owner("job", address.name))
    await erase_reporter(store, address)


async def tell(store: Actors, address: Address, item: MailboxItem, per_minute: int | None = None) -> None:
    limit = _SWITCH_LIMIT if isinstance(item, Switch) else MAILBOX_LIMIT
    await store.post(address, Post(msgspec.json.encode(item), limit=limit, per_minute=per_minute))


async def settled_head(store: Actors, address: Address) -> ActorSummary:
    """Waits a little for the job to read its mail, so that a caller sees the effect of its own change."""
    head, pause_s = await store.head(address), 0.002
    with trio.move_on_after(SETTLE_S):
        while head.pending:
            await trio.sleep(pause_s := min(2 * pause_s, 0.1))
            head = await store.head(address)
    return head


async def definition(store: Actors, address: Address) -> Job:
    return msgspec.json.decode(await store.read_record(address, SETTINGS) or b"", type=Job)


async def describe(store: Actors, tenant: str, head: ActorSummary) -> JobView:
    job, state = await definition(store, Address(tenant, head.name, JOB)), state_of(head)
    return JobView(
        **asdict(replace(job, paused=state.paused)),
        name=head.name,
        next_due=state.next_due,
        failures=state.failures,
        queued=state.queue.length,
        last_run=state.last_run,
        configured=head.agent == CONFIGURED,
    )


def state_of(head: ActorSummary) -> JobState:
    return msgspec.json.decode(head.state or b"{}", type=JobState)


def now_to_the_millisecond() -> datetime:
    now = datetime.now(UTC)
    return now.replace(microsecond=now.microsecond // 1000 * 1000)
