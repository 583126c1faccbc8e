import random
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import msgspec
import pytest

from gateway.config.table import BadSetting
from gateway.cron import schedule as schedules
from gateway.cron.machine import JobState, JobStep, RunEnded, Switch
from gateway.cron.schedule import check_schedule, next_after
from gateway.cron.settings import Job, Schedule

START, END = datetime(2027, 1, 1, tzinfo=UTC), datetime(2028, 1, 1, tzinfo=UTC)


def first_moment_at_or_after(day, wall_time, zone):
    """By brute force, with no cron library: walks UTC until the wall clock has got that far."""
    wanted = datetime.combine(day, wall_time)
    moment = wanted.replace(tzinfo=UTC) - timedelta(hours=13)
    while moment.astimezone(zone).replace(tzinfo=None) < wanted:
        moment += timedelta(minutes=15)
    return moment


def simulate(job, outages):
    """The runs of one year. The state goes through its stored form at every step."""
    stored, now, serving_since, items, runs = b"{}", START, START, [Switch(START, False)], {}
    while now < END:
        step = JobStep("j", job, msgspec.json.decode(stored, type=JobState), now, serving_since)
        step.take(items)
        step.fire_if_due()
        step.take([RunEnded(run.due, "completed", "answered") for run in step.started])
        assert not runs.keys() & {datetime.fromisoformat(run.due) for run in step.started}
        runs |= {datetime.fromisoformat(run.due): run.status for run in step.state.runs[-25:]}
        stored, items, now = msgspec.json.encode(step.state), [], step.wake_at()
        for down, up in outages:
            if down <= now < up:
                now = serving_since = up
    return runs


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"])
@pytest.mark.parametrize("wall_time", [time(1, 45), time(2, 15), time(9, 0)], ids=str)
@pytest.mark.parametrize("catch_up", ["once", "skip"])
def test_a_year_with_restarts_has_exactly_the_expected_runs(zone, wall_time, catch_up):
    days = [date(2026, 12, 31) + timedelta(number) for number in range(368)]
    due = [
        moment
        for day in days
        if START < (moment := first_moment_at_or_after(day, wall_time, ZoneInfo(zone))) < END
    ]
    dice, outages = random.Random(f"{zone} {wall_time}"), []
    for week in range(50):
        down = START + timedelta(weeks=week, days=dice.uniform(0, 3))
        outages.append((down, down + timedelta(hours=dice.choice([0.01, 5, 30, 80]))))
    expected = dict.fromkeys(due, "completed")
    for down, up in outages:
        missed = [moment for moment in due if down <= moment < up]
        if catch_up == "skip":
            expected |= dict.fromkeys(missed, "missed")
        else:
            expected = {moment: status for moment, status in expected.items() if moment not in missed[:-1]}
    schedule = Schedule(cron=f"{wall_time.minute} {wall_time.hour} * * *", timezone=zone)
    runs = simulate(Job(schedule=schedule, prompt="p", catch_up=catch_up), outages)
    # After a long outage, only the latest of the missed times need be on record.
    assert runs.items() <= expected.items() and set(expected.values()) == set(runs.values())
    assert [moment for moment in expected if moment not in runs and expected[moment] == "completed"] == []


@pytest.mark.parametrize("cron", ["*/7 * * * *", "0-59/9 2 * * *", "* 2 * * *", "30 1-3 * * *", "0 9 * * 1"])
@pytest.mark.parametrize("change", ["2027-03-28T01:00Z", "2027-10-31T01:00Z"])
def test_the_latest_due_times_are_those_of_a_walk_through_the_whole_outage(cron, change):
    schedule, change = Schedule(cron=cron, timezone="Europe/Berlin"), datetime.fromisoformat(change)
    walk = [next_after(schedule, change - timedelta(days=8))]
    for minutes in range(-70, 200, 13):
        now = change + timedelta(minutes=minutes)
        while (following := next_after(schedule, walk[-1])) <= now:
            walk.append(following)
        found = schedules.latest_due(schedule, walk[0], now)
        assert found and found == walk[-len(found) :]


def test_the_end_of_an_outage_is_found_without_a_walk_through_it(monkeypatch):
    steps = []
    monkeypatch.setattr(schedules, "next_after", lambda *given: steps.append(1) or next_after(*given))
    found = schedules.latest_due(Schedule(cron="* * * 1 *"), START, START + timedelta(days=180))
    assert (len(found), f"{found[-1]:%m-%d %H:%M}") == (20, "01-31 23:59") and len(steps) < 30


def test_a_repeated_time_does_not_run_again_for_one_who_starts_inside_the_repeat():
    schedule = Schedule(cron="30 2 * * *", timezone="Europe/Berlin")
    after = datetime.fromisoformat("2027-10-31T02:10:00+01:00")
    assert next_after(schedule, after) == datetime.fromisoformat("2027-11-01T02:30:00+01:00")


@pytest.mark.parametrize(
    "cron", ["@Daily", " 0  0 * *\t* ", "0 0 * jan-DEC Sun-sat", "0 0 * January Saturday-sun"]
)
def test_ways_to_write_midnight(cron):
    assert next_after(Schedule(cron=cron), START) == START + timedelta(days=1)


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        (Schedule(), "exactly one"),
        (Schedule(cron="61 * * * *"), "minute"),
        (Schedule(cron="* * * *"), "five fields"),
        (Schedule(cron="0 0 30 2 *"), "never fires"),
        (Schedule(cron="@daily", timezone="Europe/Berln"), "Did you mean 'Europe/Berlin'"),
        (Schedule(cron="@daily", timezone="../etc"), "no time zone"),
        (Schedule(every="500ms"), "at least 1 s"),
        (Schedule(every="1s" * 51), "at most 100 characters"),
        (Schedule(at="2030-01-01T09:00:00"), "offset"),
        (Schedule(at="2020-01-01T09:00:00Z"), "in the past"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(schedule, cause):
    with pytest.raises(BadSetting, match=cause):
        check_schedule(schedule, START)


def test_failures_back_off_and_then_pause_with_one_notice():
    job, state, now = Job(schedule=Schedule(every="1m"), prompt="p", jitter=5), JobState(), START
    items, notices = [Switch(START, False)], []
    while now:
        step = JobStep("j", job, state, now, START)
        step.take(items)
        step.fire_if_due()
        items, now = [RunEnded(run.due, "failed", "provider_error") for run in step.started], step.wake_at()
        notices += step.notices
    assert "".join(run.status[0] for run in state.runs) == "ffsfsssfsssssssf"
    assert state.paused and len(notices) == 1


def run_for(job, minutes, *, runs_end):
    state, now, items = JobState(), START, [Switch(START, False)]
    while now < START + timedelta(minutes=minutes):
        step = JobStep("j", job, state, now, START)
        step.take(items)
        step.fire_if_due()
        items, now = (
            [RunEnded(run.due, "completed", "answered") for run in step.started if runs_end],
            step.wake_at(),
        )
    return state


def test_jitter_longer_than_the_interval_loses_no_run():
    job = Job(schedule=Schedule(every="1m"), prompt="p", jitter="10m", catch_up="skip")
    assert [run.due[14:16] for run in run_for(job, 31, runs_end=True).runs if run.session] == [
        f"{n:02}" for n in range(1, 31)
    ]


def test_skipped_runs_do_not_push_a_long_runs_result_out():
    state = run_for(job := Job(schedule=Schedule(every="1m"), prompt="p"), 300, runs_end=False)
    step = JobStep("j", job, state, START + timedelta(minutes=301), START)
    step.take([RunEnded(state.running.due, "completed", "answered")])
    step.fire_if_due()
    assert (len(state.runs), state.runs[0].status, state.runs[-1].status) == (100, "completed", "running")


def test_a_one_shot_that_was_paused_across_its_time_runs_late_and_once():
    job, state = Job(schedule=Schedule(at="2027-01-02T00:00:00Z"), prompt="p"), JobState()
    for now, paused in [(START, True), (END, False), (END, True), (END, False)]:
        step = JobStep("j", job, state, now, START)
        step.take([Switch(now, paused)])
        step.fire_if_due()
    assert [run.status for run in state.runs] == ["running"]


@pytest.mark.parametrize(
    "cron",
    ["*/90 * * * *", "5,0-59/61 * * * *", "0 */36 * * *", "0 0 */45 * *", "0 0 1 */18 *", "0 0 * * */14"],
)
def test_a_step_beyond_its_field_is_refused_only_in_a_new_job(cron):
    with pytest.raises(BadSetting, match="`every`"):
        check_schedule(Schedule(cron=cron), START)
    check_schedule(Schedule(cron=cron), None)
    assert next_after(Schedule(cron=cron), START)


@pytest.mark.parametrize(
    ("cron", "hours"), [("*/60 * * * *", 1), ("0 */24 * * *", 24), ("0 0 1 */12 *", 8760)]
)
def test_a_step_as_long_as_its_field_means_what_it_says(cron, hours):
    check_schedule(Schedule(cron=cron), START)
    assert next_after(Schedule(cron=cron), START) == START + timedelta(hours=hours)
