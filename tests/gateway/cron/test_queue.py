"""A job's queue on a real store, with the ring made small."""

from types import SimpleNamespace

import pytest

from actors.session.core.mail import decode_item
from gateway.cron import jobs, queue
from gateway.cron.actor import JobActor
from gateway.cron.hooks import enqueue
from gateway.cron.machine import JobState, JobStep, RunEnded, Switch
from gateway.cron.queue import Event, Queue
from gateway.cron.settings import Job
from gateway.http.errors import ApiError
from gateway.runtime.background import BackgroundActor
from persistence.address import Address

ADDRESS, JOB = Address("acme", "j", "job"), Job(prompt="p", agent="default")


class Driver:
    """Plays the route, the dispatcher and the runs' sessions."""

    def __init__(self, store):
        self.store = store
        limits = SimpleNamespace(messages_per_minute=None)
        self.call = SimpleNamespace(
            trace=None, store=store, directory=SimpleNamespace(tenant_limits=lambda _: limits)
        )

    async def send(self, *names):
        for name in names:
            await enqueue(self.call, ADDRESS, Event.arriving(name, f"about {name}"))

    async def activate(self):
        for claim in await self.store.claim(0, 60, {}):
            await JobActor(self.store, None)(BackgroundActor(self.store, claim))
        return jobs.state_of(await self.store.head(ADDRESS))

    async def run_all(self):
        shown = []
        while run := (await self.activate()).running:
            [mail] = await self.store.read_mail(Address("acme", run.session))
            shown.append(decode_item(mail.payload).context.splitlines()[1].removeprefix("about "))
            await jobs.tell(self.store, ADDRESS, RunEnded(run.due, "completed", "answered"))
        return "".join(shown)


@pytest.fixture
async def job(store, monkeypatch):
    monkeypatch.setattr(queue, "MAX_QUEUED", 3)
    monkeypatch.setattr(queue, "SLOTS", 4)
    await jobs.save(store, ADDRESS, JOB)
    await (driver := Driver(store)).activate()
    return driver


async def test_a_full_queue_refuses_only_what_is_new_and_loses_nothing(job):
    await jobs.tell(job.store, ADDRESS, Switch(jobs.now_to_the_millisecond(), paused=True))
    await job.send("a", "b")
    await job.activate()
    await job.send("c", "a", "c")
    with pytest.raises(ApiError) as refusal:
        await job.send("d")
    assert refusal.value.status == 429 and "paused" in refusal.value.body.error.message
    assert await job.run_all() == "" and await job.store.read_mail(ADDRESS) == []
    await jobs.save(job.store, ADDRESS, JOB)
    assert await job.run_all() == "abc"
    await job.send("d")
    assert await job.run_all() == "d"


async def test_an_id_is_remembered_for_one_round_of_the_ring(job):
    for names, ran in [("abc", "abc"), ("dab", "d"), ("e", "e"), ("ba", "a")]:
        await job.send(*names)
        assert await job.run_all() == ran


async def test_events_that_passed_the_limit_together_overwrite_none(job, monkeypatch):
    monkeypatch.setattr(queue, "MAX_QUEUED", 7)
    await job.send(*"abcdefg")
    assert await job.run_all() == "abcdefg"


def test_a_queue_is_also_full_by_its_bytes():
    assert Queue(0, 1, queue.MAX_QUEUED_BYTES - 1).room and not Queue(0, 1, queue.MAX_QUEUED_BYTES).room


def test_failures_pause_a_job_before_they_use_up_its_events_and_no_two_runs_share_a_session():
    event, state = Event.arriving(None, "a"), JobState(queue=Queue(0, 100))
    step = JobStep("j", JOB, state, event.at, event.at)
    while step.is_ready_for_event:
        step.begin_for(event)
        step.take([RunEnded(state.running.due, "failed", "provider_error")])
    assert len({run.session for run in state.runs}) == 5 and "events wait" in step.notices[0][1]
