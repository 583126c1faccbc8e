"""Drives a job. Its new state and its run's message are one commit, so a run is neither lost nor doubled."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

import msgspec
import structlog
import trio
from msgspec.structs import replace

from actors.session.core.decision_builder import DecisionBuilder
from actors.session.core.events import TurnEnded
from actors.session.core.inputs import Send
from actors.session.core.mail import Destination, Message, Run, Settings, receipt_key
from actors.session.core.trace import TraceContext
from actors.session.labels import opening_labels
from actors.session.log import SessionLog
from actors.text import keep_ends
from gateway.config.durations import Duration
from gateway.cron import queue
from gateway.cron.jobs import PAYER
from gateway.cron.machine import JobState, JobStep, MailboxItem, RunEnded, RunNow, RunRecord, stamp
from gateway.cron.schedule import read_time
from gateway.cron.settings import Job
from gateway.ingress import Ingress
from gateway.runtime.background import BackgroundActor
from gateway.sessions.outbox_mail import JOB, DeliveryRequest, to_outbox
from gateway.sessions.past_runs import MAX_SAID_BYTES, PastRun
from gateway.sessions.remarks import ends_in_silence
from gateway.tenants.problems import OVER_AFTER, Problem, report_change
from persistence.actors import SETTINGS, Post
from persistence.address import Address
from persistence.errors import ObjectLost, UnknownActor
from persistence.store import Store

EVENTS_IN_A_COMMIT = 100
_encode = msgspec.json.encode
_decode_item = msgspec.json.Decoder(MailboxItem | queue.Event).decode


class JobActor:
    def __init__(self, store: Store, ingress: Ingress) -> None:
        self._store = store
        self._ingress = ingress
        self._serving_since = datetime.now(UTC)

    async def __call__(self, actor: BackgroundActor) -> None:
        tenant, name = actor.address.tenant, actor.address.name
        job = msgspec.json.decode(actor.settings or b"", type=Job)
        state = msgspec.json.decode(actor.state or b"{}", type=JobState)
        problem = _problem_of(name, state)
        step = JobStep(name, job, state, datetime.now(UTC), self._serving_since)
        events, items = await _sort_mail(actor.mail)
        await self._enqueue(actor, state, events)
        if (run := state.running) and not any(isinstance(item, RunEnded) for item in items.values()):
            await self._check_on(tenant, _ticket(name, job, run), run, step)
        for item in items.values():
            step.take([item])
            await trio.lowlevel.checkpoint()  # Each resumption works out a schedule.
        step.fire_if_due()
        traces = {stamp(item.at): item.trace for item in items.values() if isinstance(item, RunNow)}
        sends = [await self._opening(actor.address, job, run, traces.get(run.due)) for run in step.started]
        records: dict[str, object] = {}
        if step.is_ready_for_event:
            event, change = await queue.pop(self._store, actor.address, state.queue)
            state.queue, records, run = change.queue, change.records, step.begin_for(event)
            sends.append(await self._opening(actor.address, job, run, event.trace, event.shown_to_model()))
        sends += _notices(actor.address, job, step)
        wake_at = step.wake_at()
        await actor.commit(
            state,
            consumed=items,
            records={**records, **step.records},
            sends=[*sends, *report_change(actor.address, problem, _problem_of(name, state))],
            release=True,
            wake_after_s=(wake_at - datetime.now(UTC)).total_seconds() if wake_at else None,
        )
        for _, notice in step.notices:
            structlog.get_logger().warning("job.notice", notice=notice)

    async def _enqueue(self, actor: BackgroundActor, state: JobState, events: dict[int, queue.Event]) -> None:
        """Moves events out of the mailbox, all of which comes with each claim. Any that find no slot stay."""
        positions = list(events)[: state.queue.free_slots]
        for start in range(0, len(positions), EVENTS_IN_A_COMMIT):
            batch = positions[start : start + EVENTS_IN_A_COMMIT]
            change = await queue.push(self._store, actor.address, state.queue, [events[one] for one in batch])
            state.queue = change.queue
            await actor.commit(
                state, consumed=batch, records=change.records, expired_keys=change.expired_keys
            )

    async def _check_on(self, tenant: str, ticket: Run, run: RunRecord, step: JobStep) -> None:
        """A run whose message was dropped or erased has no turn that could report its end."""
        session = Address(tenant, run.session or "")
        with suppress(UnknownActor, ObjectLost):
            receipt = await self._ingress.receipt(session, _message_id(ticket))
            if receipt and receipt.state != "dropped":
                if receipt.turn and (ended := await SessionLog(self._store, session).ending(receipt.turn)):
                    step.take([_run_ended(ticket, ended)])
                return
        step.notices.append(
            (run, f"The run of {ticket.job} that was due at {run.due} was dropped before it began.")
        )
        step.take([RunEnded(run.due, "failed", "never_ran", delivery="pending" if ticket.deliver else None)])

    async def _opening(
        self, address: Address, job: Job, run: RunRecord, trace: TraceContext | None, context: str = ""
    ) -> tuple[Address, Post]:
        tenant, ticket = address.tenant, _ticket(address.name, job, run)
        session, agent = Address(tenant, run.session or ""), job.agent or self._ingress.default_agent(tenant)
        payer = None
        if job.session:
            with suppress(UnknownActor):
                payer = await self._store.read_record(address, PAYER)
                agent = (await self._store.head(session)).agent
        message = Message(
            _message_id(ticket),
            (job.prompt,),
            "queue",
            "job",
            run=ticket,
            context=context,
            schema=job.schema,
            trace=trace,
            on_behalf_of=payer.decode() if payer else None,
        )
        # In a session of its own, the turns that its background processes start are unattended too.
        records = {} if job.session else {SETTINGS: _encode(Settings(unattended_s=ticket.approval_timeout_s))}
        return session, Post(
            _encode(message),
            receipt_key(message.id),
            agent,
            ephemeral=not job.session,
            records=records,
            labels=opening_labels(message.content),
        )


def tell_the_job(builder: DecisionBuilder) -> None:
    """Posts a run's ending to its job, in the commit that ends the turn."""
    if builder.ended:
        turn, ended = builder.ended
        if turn.run:
            run_ended = _run_ended(turn.run, replace(ended, at=builder.state.at))
            builder.sends.append(Send(turn.run.job, run_ended, kind=JOB))


async def _sort_mail(mail: Mapping[int, bytes]) -> tuple[dict[int, queue.Event], dict[int, MailboxItem]]:
    events, items = dict[int, queue.Event](), dict[int, MailboxItem]()
    for position, payload in mail.items():
        if isinstance(item := _decode_item(payload), queue.Event):
            events[position] = item
            await trio.lowlevel.checkpoint()  # After an outage there may be 64 MiB of them.
        else:
            items[position] = item
    return events, items


def _notices(address: Address, job: Job, step: JobStep) -> Iterator[tuple[Address, Post]]:
    for run, notice in step.notices:
        if to := (ticket := _ticket(address.name, job, run)).deliver:
            # A notice of its own must not be taken for the delivery of that run's result.
            about = ticket if run.exit_reason == "never_ran" else replace(ticket, due="")
            yield to_outbox(address.tenant, to, DeliveryRequest(run=about, notice=notice))


def _problem_of(name: str, state: JobState) -> Problem | None:
    if not state.failures:
        return None
    runs = "its last run" if state.failures == 1 else f"its last {state.failures} runs"
    cause = f"{runs} did not complete" + (", so it is paused" if state.paused else "")
    if state.schedule and (at := state.schedule.at):  # No later run can end it.
        return Problem("warning", "job", name, cause, until=read_time("at", at) + OVER_AFTER)
    return Problem("failing", "job", name, cause)


def _run_ended(run: Run, ended: TurnEnded) -> RunEnded:
    silent = ends_in_silence(ended)
    delivery: Literal["pending", "silent"] | None = "silent" if silent else "pending" if run.deliver else None
    past = PastRun(ended.at, ended.status, "" if silent else keep_ends(ended.text, MAX_SAID_BYTES))
    return RunEnded(run.due, ended.status, ended.exit_reason, ended.can_complete, delivery, past)


def _ticket(name: str, job: Job, run: RunRecord) -> Run:
    deliver = Destination(job.deliver.channel, job.deliver.to) if job.deliver else None
    timeout_s = None if job.timeout is None else float(Duration.parse(job.timeout))
    return Run(name, run.due, deliver, timeout_s, float(Duration.parse(job.approval_timeout)))


def _message_id(run: Run) -> str:
    return f"{run.job}@{run.due}"
