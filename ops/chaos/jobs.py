"""Scheduled jobs that deliver to a webhook, beside the users' load."""

import asyncio
import random
import time
from datetime import UTC, datetime, timedelta

from ops.chaos.api import Api
from ops.chaos.record import Json, Record

RUNS_OF_A_JOB = 40
"""If the run takes as long as was planned. The daemon lists the last 100."""


async def set_jobs(api: Api, record: Record, count: int, span_s: float, dice: random.Random) -> None:
    """Some repeat. The others fire once each, spread over the run."""
    for number in range(count):
        at = datetime.now(UTC) + timedelta(seconds=dice.uniform(3, max(3, span_s)))
        job = {
            "schedule": {"at": at.isoformat()} if number % 10 else {"every": max(7, span_s // RUNS_OF_A_JOB)},
            "prompt": f"<j{number}/run>",
            "deliver": {"channel": "hook", "to": f"c{number % 7}"},
        }
        await api.insist("PUT", f"/v1/jobs/j{number}", job, expect=(200, 201))
        record.runs[f"j{number}"] = []


async def collect_jobs(api: Api, record: Record, patience_s: float) -> None:
    give_up_at = time.monotonic() + patience_s
    for name in record.runs:
        if "every" in (await api.read(f"/v1/jobs/{name}")).get("schedule", ()):
            await api.insist("POST", f"/v1/jobs/{name}/pause", expect=(200, 202))
    for name in record.runs:
        while True:
            runs = record.runs[name] = (await api.read(f"/v1/jobs/{name}/runs")).get("runs", [])
            if (runs and not any(map(_is_at_work, runs))) or time.monotonic() > give_up_at:
                break
            await asyncio.sleep(0.2)
        for run in filter(lambda run: run["session"], runs):
            run["events"] = await api.events(run["session"])
            record.take_events(run["events"])
        record.totals.update(f"job runs: {run['status']}" for run in runs)
    record.totals["webhooks: received"] = len(record.deliveries)
    record.totals["webhooks: ids"] = len(dict(record.deliveries))


def _is_at_work(run: Json) -> bool:
    return bool(run["status"] == "running" or run.get("delivery") == "pending")
