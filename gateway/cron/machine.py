"""A job's transitions. Like a session's, they do no I/O, and the time arrives as an input."""

import hashlib
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct, field

from actors.session.core.trace import TraceContext
from gateway.config.durations import Duration
from gateway.cron.queue import Event, Queue
from gateway.cron.schedule import latest_due, next_after, read_time
from gateway.cron.settings import Job, Schedule
from gateway.sessions.outbox_mail import Delivered
from gateway.sessions.past_runs import LAST_REPORT, LAST_RUN, PastRun

MAX_RUNS_KEPT = 100
FAILURES_BEFORE_PAUSE = 5
MAX_BACKOFF = timedelta(hours=1)
MAX_LATENESS = timedelta(minutes=1)
CHECK_ON_RUN = timedelta(seconds=15)

Delivery = Literal["pending", "sent", "failed", "uncertain", "silent"]


class Switch(Struct, frozen=True, tag="switch"):
    """The job was saved, paused or resumed."""

    at: datetime
    paused: bool


class RunNow(Struct, frozen=True, tag="run", omit_defaults=True):
    at: datetime
    trace: TraceContext | None = None


class RunEnded(Struct, frozen=True, tag="ended"):
    """From the session in which it ran."""

    due: str
    status: str
    exit_reason: str
    can_complete: bool | None = None
    delivery: Literal["pending", "silent"] | None = None
    past: PastRun | None = None


MailboxItem = Switch | RunNow | RunEnded | Delivered


class RunRecord(Struct, omit_defaults=True):
    due: str
    status: str
    session: str | None
    exit_reason: str | None = None
    can_complete: bool | None = None
    delivery: Delivery | None = None
    id: str | None = None
    """Of the event that started it."""


class JobState(Struct, omit_defaults=True):
    schedule: Schedule | None = None
    next_due: datetime | None = None
    paused: bool = False
    failures: int = 0
    backs_off_until: datetime | None = None
    runs: list[RunRecord] = field(default_factory=list)
    queue: Queue = Queue()

    @property
    def running(self) -> RunRecord | None:
        return next((run for run in self.runs if run.status == "running"), None)

    @property
    def last_run(self) -> RunRecord | None:
        """The one at work, or else the latest that was not skipped."""
        return self.running or next((run for run in reversed(self.runs) if run.status != "skipped"), None)


class JobStep:
    """One activation. It changes `state`, and lists the runs to start and the notices to send."""

    def __init__(self, name: str, job: Job, state: JobState, now: datetime, serving_since: datetime) -> None:
        self.state = state
        self.started: list[RunRecord] = []
        self.notices: list[tuple[RunRecord, str]] = []
        self.records: dict[str, PastRun] = {}
        self._name = name
        self._job = job
        self._now = now
        self._serving_since = serving_since

    def take(self, items: Iterable[MailboxItem]) -> None:
        for item in items:
            match item:
                case Switch():
                    self._switch(item)
                case RunNow():
                    self._begin(item.at)
                case RunEnded():
                    self._end(item)
                case Delivered():
                    for run in self._runs_due_at(item.due):
                        run.delivery = item.state

    def fire_if_due(self) -> None:
        state, job = self.state, self._job
        if not (job.schedule and state.next_due) or self._fire_time(state.next_due) > self._now:
            return
        dues = latest_due(job.schedule, state.next_due, self._now)
        *earlier, latest = dues if self._fire_time(dues[-1]) <= self._now else dues[:-1] or dues
        state.next_due = next_after(job.schedule, latest)
        # A busy store may hand a job over some seconds late. That is no miss; having been down is.
        fire_time = self._fire_time(latest)
        missed = fire_time < max(self._now - MAX_LATENESS, self._serving_since)
        if job.catch_up == "skip":
            for due in [*earlier, latest] if missed else earlier:
                self._record(RunRecord(stamp(due), "missed", None))
        if missed and job.catch_up == "skip":
            return
        if state.backs_off_until and self._now < state.backs_off_until:
            self._record(RunRecord(stamp(latest), "skipped", None, "backing_off"))
        else:
            self._begin(latest)

    @property
    def is_ready_for_event(self) -> bool:
        return bool(self.state.queue.length) and not (self.state.running or self.state.paused)

    def begin_for(self, event: Event) -> RunRecord:
        due = event.at
        while self._runs_due_at(event_stamp(due)):  # Two nodes took events in the same microsecond.
            due += timedelta(microseconds=1)
        session = self._job.session or f"job-{self._name}-{due:%Y%m%dT%H%M%S.%f}"
        self._record(run := RunRecord(event_stamp(due), "running", session, id=event.id))
        self.started.append(run)
        return run

    def wake_at(self) -> datetime | None:
        times = [self._fire_time(self.state.next_due)] if self.state.next_due else []
        return min([*times, self._now + CHECK_ON_RUN] if self.state.running else times, default=None)

    def _switch(self, switch: Switch) -> None:
        state, schedule = self.state, self._job.schedule
        if switch.paused or not schedule:
            state.next_due = None
        elif state.paused or state.schedule != schedule:
            state.next_due = next_after(schedule, switch.at)
            # A one-shot whose time passed while it was paused is late, like one that met an outage.
            if schedule.at and not self._runs_due_at(stamp(at := read_time("at", schedule.at))):
                state.next_due = at
        state.schedule, state.paused, state.failures, state.backs_off_until = schedule, switch.paused, 0, None

    def _begin(self, due: datetime) -> None:
        if self._runs_due_at(stamp(due)):
            return
        if self.state.running:
            self._record(RunRecord(stamp(due), "skipped", None))
            return
        session = self._job.session or f"job-{self._name}-{due:%Y%m%dT%H%M%S.%f}"[:-3]
        self._record(run := RunRecord(stamp(due), "running", session))
        self.started.append(run)

    def _end(self, ended: RunEnded) -> None:
        for run in self._runs_due_at(ended.due):
            was_running = run.status == "running"
            run.status, run.exit_reason = ended.status, ended.exit_reason
            run.can_complete = ended.can_complete
            if was_running and ended.past:
                self.records[LAST_RUN] = ended.past
                if ended.past.said:
                    self.records[LAST_REPORT] = ended.past
            run.delivery = run.delivery or ended.delivery
            if ended.status == "completed" and ended.can_complete is not False:
                self.state.failures, self.state.backs_off_until = 0, None
            elif was_running and not self.state.paused:
                self._count_failure(run)

    def _count_failure(self, run: RunRecord) -> None:
        state = self.state
        state.failures += 1
        if state.failures >= FAILURES_BEFORE_PAUSE:
            state.paused, state.next_due = True, None
            notice = f"The job {self._name} is paused, after {state.failures} failed runs in a row."
            if self._job.trigger or state.queue.length:
                notice += " Its events wait until it is resumed."
            self.notices.append((run, notice))
        elif state.next_due and (following := self._following(state.next_due)):
            pause = (following - state.next_due) * (2 ** (state.failures - 1) - 1)
            state.backs_off_until = self._now + min(pause, MAX_BACKOFF)

    def _record(self, run: RunRecord) -> None:
        runs = self.state.runs
        runs.append(run)
        if len(runs) > MAX_RUNS_KEPT:
            # A long run is followed by many skipped ones, which must not push its result out.
            idle = [old for old in runs if old.session is None]
            settled = [old for old in runs if old.status != "running" and old.delivery != "pending"]
            runs.remove(idle[0] if len(idle) > MAX_RUNS_KEPT // 2 else (settled or runs)[0])

    def _runs_due_at(self, due: str) -> list[RunRecord]:
        return [run for run in self.state.runs if run.due == due]

    def _following(self, due: datetime) -> datetime | None:
        return next_after(self._job.schedule, due) if self._job.schedule else None

    def _fire_time(self, due: datetime) -> datetime:
        """The jitter is drawn from a hash, so that every node agrees on it."""
        if not (jitter := timedelta(seconds=Duration.parse(self._job.jitter))):
            return due
        # It must not carry a run past the next one.
        jitter = min(jitter, (self._following(due) or due + jitter) - due)
        draw = int.from_bytes(hashlib.blake2b(f"{self._name} {due}".encode(), digest_size=4).digest()) / 2**32
        return due + draw * jitter


def stamp(due: datetime) -> str:
    return due.isoformat(timespec="milliseconds" if due.microsecond else "seconds")


def event_stamp(at: datetime) -> str:
    """Longer than any `stamp`, so that an event's run is never taken for a scheduled one."""
    return at.isoformat(timespec="microseconds")
