"""When a job is due. Times are in UTC, except where they are read or shown."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile

from cronsim import CronSim, CronSimError

from gateway.config.durations import Duration
from gateway.config.table import BadSetting
from gateway.config.timezones import zone_named
from gateway.cron.settings import Schedule

SHORTEST_INTERVAL_S = 1
_LATEST_YEAR = 9000
_MAX_DUES = 20
_LONG_NAME = re.compile(
    r"(MON|TUES|WEDNES|THURS|FRI|SATUR|SUN)DAY|(JAN|FEBR)UARY|MARCH|APRIL|JUNE|JULY|AUGUST"
    r"|(SEPTEM|OCTO|NOVEM|DECEM)BER"
)
_FIELD_SIZES = {"minute": 60, "hour": 24, "day": 31, "month": 12, "weekday": 7}
_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def check_schedule(schedule: Schedule, now: datetime | None) -> None:
    """Raises `BadSetting`. Given `now`, it is a new one: it must fire after that, and as it reads."""
    if sum(part is not None for part in (schedule.cron, schedule.every, schedule.at)) != 1:
        raise BadSetting("schedule", "give exactly one of cron, every and at")
    zone_named(schedule.timezone, "schedule.timezone")
    if schedule.every is not None and read_duration("schedule.every", schedule.every) < SHORTEST_INTERVAL_S:
        raise BadSetting("schedule.every", f"must be at least {SHORTEST_INTERVAL_S} s")
    if schedule.at is not None and read_time("schedule.at", schedule.at) <= (
        now or datetime.min.replace(tzinfo=UTC)
    ):
        raise BadSetting("schedule.at", "that time is in the past, so it would never fire")
    if schedule.cron is not None and not next_after(schedule, now or datetime.now(UTC)):
        raise BadSetting("schedule.cron", f"{schedule.cron!r} never fires")
    if now and (problem := step_problem(schedule)):
        raise BadSetting("schedule.cron", problem)


def step_problem(schedule: Schedule) -> str | None:
    """A step starts again with each hour, day and so on, so `*/90` minutes would fire hourly."""
    for written, (field, size) in zip((schedule.cron or "").split(), _FIELD_SIZES.items(), strict=False):
        for step in map(int, re.findall(r"/(\d+)", written)):
            if step > size:
                return (
                    f"the step in {written!r} is more than the {field} field's {size} values, so it does not"
                    ' mean what it says. For an interval use `every`, as in every = "90m" or "45d"'
                )
    return None


def next_after(schedule: Schedule, after: datetime) -> datetime | None:
    """An interval counts from `after`."""
    if schedule.every is not None:
        return after + timedelta(seconds=Duration.parse(schedule.every))
    if schedule.at is not None:
        return at if (at := read_time("schedule.at", schedule.at)) > after else None
    # Started inside a repeated hour, cronsim can give a time of that hour's first round.
    return next((time for time in _cron_times(schedule, after) if time > after), None)


def coming_times(schedule: Schedule, after: datetime) -> Iterator[datetime]:
    """In the schedule's own zone."""
    zone, time = zone_named(schedule.timezone), after
    while time.year < _LATEST_YEAR and (following := next_after(schedule, time)):
        yield (time := following).astimezone(zone)


def latest_due(schedule: Schedule, first: datetime, now: datetime) -> list[datetime]:
    """The last few due times from `first` up to `now`, at a cost that does not grow with the gap."""
    if schedule.every is not None:
        step = timedelta(seconds=Duration.parse(schedule.every))
        passed = (now - first) // step
        return [first + step * number for number in range(passed + 1)[-_MAX_DUES:]]
    if schedule.cron is None:
        return [first]
    # Going back only finds where to start, so that `next_after` alone says what a change of clocks does.
    backwards = takewhile(lambda time: time > first, _cron_times(schedule, now, reverse=True))
    found = [next(islice(backwards, _MAX_DUES, None), first)]
    while (following := next_after(schedule, found[-1])) and following <= now:
        found.append(following)
    return found[-_MAX_DUES:]


def read_time(key: str, text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise BadSetting(key, 'must be a time such as "2027-01-04T09:00:00+01:00"') from None
    if time.tzinfo is None:
        raise BadSetting(key, "the time needs an offset, such as +01:00 or Z")
    if not 1970 < time.year < _LATEST_YEAR:
        raise BadSetting(key, f"the year must be after 1970 and before {_LATEST_YEAR}")
    return time.astimezone(UTC)


def read_duration(key: str, value: float | str) -> float:
    try:
        return float(Duration.parse(value))
    except ValueError as error:
        raise BadSetting(key, str(error)) from None


def _cron_times(schedule: Schedule, start: datetime, *, reverse: bool = False) -> Iterator[datetime]:
    written = " ".join((schedule.cron or "").split())
    # cronsim knows only short names, and takes a Sunday at a range's end for the one before its start.
    expression = _NICKNAMES.get(written.lower()) or _LONG_NAME.sub(lambda name: name[0][:3], written.upper())
    expression = re.sub(r"(?<!SUN)(?<!\b0)-SUN\b", "-7", expression)
    if len(expression.split()) != 5:
        raise BadSetting(
            "schedule.cron", "needs five fields (minute, hour, day, month, weekday), or @daily and its kin"
        )
    try:
        times = CronSim(expression, start.astimezone(zone_named(schedule.timezone)), reverse)
    except CronSimError as error:
        raise BadSetting("schedule.cron", f"{error} in {written!r}, or it never fires") from None
    return (time.astimezone(UTC) for time in times)
