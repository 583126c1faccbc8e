"""Jobs in an export, and in a person's erasure."""

from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec

from gateway.cron import jobs, queue
from gateway.sessions.holdings import ExportLine, Person
from gateway.sessions.outbox_mail import JOB
from gateway.sessions.past_runs import LAST_REPORT, LAST_RUN, PastRun
from gateway.sessions.reminders import REMINDER, reminders_prefix
from persistence.address import Address
from persistence.catalog import OWNER
from persistence.errors import ObjectLost, UnknownActor
from persistence.store import Store
from persistence.walk import all_heads


async def trace_person(store: Store, person: Person) -> None:
    """Theirs are the reminders that they asked for, and all that run in a private session of theirs."""
    for session in person.sessions | person.visited_sessions:
        async for head in all_heads(store, person.tenant, JOB, reminders_prefix(session)):
            is_theirs = session in person.private_sessions or person.is_called(head.labels.get(OWNER))
            if is_theirs and head.created_ms <= person.until_ms:
                person.jobs.add(head.name)
    if not person.private_sessions:
        return
    async for head in all_heads(store, person.tenant, JOB):
        if head.agent == jobs.SAVED and head.created_ms <= person.until_ms and not REMINDER.match(head.name):
            with suppress(UnknownActor, ObjectLost):
                job = await jobs.definition(store, Address(person.tenant, head.name, JOB))
                if job.session in person.private_sessions:
                    person.jobs.add(head.name)


async def export_tenant(store: Store, tenant: str) -> AsyncIterator[ExportLine]:
    async for head in all_heads(store, tenant, JOB):
        async for entry in _entries(store, Address(tenant, head.name, JOB)):
            yield entry


async def export_person(store: Store, person: Person) -> AsyncIterator[ExportLine]:
    for name in sorted(person.jobs):
        async for entry in _entries(store, Address(person.tenant, name, JOB)):
            yield entry


async def erase_person(store: Store, person: Person) -> None:
    for name in person.jobs:
        with suppress(UnknownActor):
            if (await store.head(job := Address(person.tenant, name, JOB))).created_ms <= person.until_ms:
                await jobs.erase(store, job)


async def _entries(store: Store, job: Address) -> AsyncIterator[ExportLine]:
    with suppress(UnknownActor):
        head = await store.head(job)
        past = {
            name: msgspec.json.decode(stored, type=PastRun)
            for name in (LAST_RUN, LAST_REPORT)
            if (stored := await store.read_record(job, name))
        }
        yield ExportLine("job", msgspec.to_builtins(await jobs.describe(store, job.tenant, head)) | past)
        state = jobs.state_of(head)
        for run in state.runs:
            yield ExportLine("job_run", {"job": job.name, **msgspec.to_builtins(run)})
        for number in range(state.queue.first, state.queue.end):
            event = await queue.read(store, job, number)
            yield ExportLine(
                "job_event", {"job": job.name, "id": event.id, "at": event.at, "input": event.input}
            )
