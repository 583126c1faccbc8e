"""One run: the load and the faults, then the checks that need all of it."""

import argparse
import asyncio
import json
import random
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from itertools import count, repeat

import aiohttp
from aiohttp import web

from ops.chaos.api import ARCHIVED, GIVE_UP_S, Api
from ops.chaos.chat import Telegram
from ops.chaos.checker import check_jobs, wrong_effects, wrong_log_lines
from ops.chaos.cluster import Cluster, open_cluster
from ops.chaos.faults import Faults, shuffled_kinds
from ops.chaos.jobs import collect_jobs, set_jobs
from ops.chaos.model import ChaosModel
from ops.chaos.record import Json, Record
from ops.chaos.users import Users
from ops.rig.processes import HEADERS
from ops.rig.stand_in import serve

COLLECTION_S = 660
"""By then the nodes have removed even an upload whose commit never came."""
PROGRESS_S = 15
FAULTS_AT_ONCE = 5


async def run(options: argparse.Namespace, record: Record) -> None:
    task = asyncio.current_task()
    assert task
    _on_interrupt(task.cancel)
    model, telegram = ChaosModel(record, options.seed), Telegram(record, options.seed)
    routes = [
        web.post("/v1/chat/completions", model.complete),
        web.post("/in", model.receive_webhook),
        web.post("/bot{token}/{method}", telegram.call),
    ]
    async with AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(
            open_cluster(
                record.folder,
                f"http://127.0.0.1:{await stack.enter_async_context(serve(routes))}",
                objects=options.objects,
                replicas=options.replicas,
                fencing=not options.no_fencing,
            )
        )
        http = aiohttp.ClientSession(
            headers=HEADERS, connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )
        api = Api(await stack.enter_async_context(http), cluster.nodes, record)
        stack.callback(asyncio.create_task(_show_progress(record)).cancel)
        # Where faults are expected, it is not worth waiting long for what has been lost.
        patience_s = 15 if options.no_fencing or not options.replicas else 120

        span_s = options.messages / options.rate
        await set_jobs(api, record, min(options.sessions, 200), span_s, random.Random(options.seed))
        users = Users(api, telegram, record, options.rate, patience_s)
        async with asyncio.TaskGroup() as tasks:
            for user in range(options.sessions):
                tasks.create_task(users.keep_talking(user, random.Random(f"{options.seed} {user}")))
            with record.carrying_on("the faults"):
                await _cause_faults(options, cluster, api, record)
            users.enough = model.calm = True
            record.note("calm")
            _on_interrupt(task.cancel)

        with record.carrying_on("the jobs"):
            await collect_jobs(api, record, patience_s)
            record.find(check_jobs(record), "the jobs", [record.runs, record.deliveries])
        with record.carrying_on("the erasure"):
            await _erase_all(api)
            await check_objects(cluster.objects, record, options.collection_wait)
        for node in cluster.nodes:
            await api.count_archived(node)
        if cluster.s3:
            record.totals.update({f"S3 requests: {method}": n for method, n in cluster.s3.requests.items()})
    if options.objects != "none" and not record.totals[ARCHIVED]:
        record.find({"steps of the run that failed": 1}, "the archiving", "no session was archived")
    _find_each(record, wrong_effects(record, Counter((record.folder / "effects").read_text().split())))
    _find_each(record, wrong_log_lines(record, _log_lines(cluster)))


async def _cause_faults(options: argparse.Namespace, cluster: Cluster, api: Api, record: Record) -> None:
    """They keep step with the messages. Ctrl-C or SIGTERM ends them early, and the checks follow."""
    dice, faults = random.Random(options.seed), Faults(cluster, api, record)
    kinds = repeat(options.only) if options.only else shuffled_kinds(dice, with_s3=bool(cluster.s3))
    room, told_to_stop = asyncio.Semaphore(FAULTS_AT_ONCE), asyncio.Event()
    _on_interrupt(told_to_stop.set)

    async def wait_for_messages(wanted: float) -> None:
        give_up_at = time.monotonic() + GIVE_UP_S + options.messages / options.faults
        while record.accepted < wanted and not told_to_stop.is_set():
            if time.monotonic() > give_up_at:
                record.find(
                    {"steps of the run that failed": 1}, "the load", "the nodes take too few messages"
                )
                told_to_stop.set()
            await asyncio.sleep(0.1)

    async with asyncio.TaskGroup() as strikes:
        for number in count(1):
            await wait_for_messages(options.messages * min(1, number / (options.faults + 1)))
            if number > options.faults or told_to_stop.is_set():
                break
            await room.acquire()
            strike = strikes.create_task(faults.strike(next(kinds), random.Random(dice.random())))
            strike.add_done_callback(lambda _: room.release())
    for node in cluster.nodes:
        await faults.examine(node)


def _on_interrupt(act: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, act)


async def _show_progress(record: Record) -> None:
    started = time.monotonic()
    while True:
        await asyncio.sleep(PROGRESS_S)
        print(
            f"{time.monotonic() - started:5.0f} s: {record.accepted} messages,"
            f" {record.totals['messages checked']} checked, {record.faults.total()} faults,"
            f" found {dict(+record.found) or 'nothing'}",
            file=sys.stderr,
        )


async def _erase_all(api: Api) -> None:
    """What is left: the jobs' sessions, and any that a late request has made anew."""
    while sessions := (await api.read("/v1/sessions?limit=20"))["sessions"]:
        paths = [f"/v1/sessions/{session['id']}" for session in sessions]
        answers = await asyncio.gather(*(api.insist("DELETE", path, expect=(200, 404)) for path in paths))
        if all(status != 200 for status, _, _ in answers):
            raise RuntimeError(f"these are listed, and cannot be erased: {paths}")


async def check_objects(objects: Callable[[], list[str]], record: Record, wait_s: float) -> None:
    give_up_at = time.monotonic() + wait_s
    while (left := await asyncio.to_thread(objects)) and time.monotonic() < give_up_at:
        print(f"waiting for {len(left)} objects to be collected", file=sys.stderr)
        await asyncio.sleep(min(PROGRESS_S, wait_s / 4))
    if left and wait_s < COLLECTION_S:
        record.totals["objects whose collection was not waited for"] = len(left)
    else:
        _find_each(record, {"objects that outlive their sessions": left})


def _find_each(record: Record, wrong: Mapping[str, Sequence[object]]) -> None:
    for kind, cases in wrong.items():
        record.find({kind: len(cases)}, "the whole run", cases[:1000])


def _log_lines(cluster: Cluster) -> Iterator[Json]:
    for node in cluster.nodes:
        with node.log.open(errors="replace") as log:
            for line in log:
                if not line.startswith("{"):
                    yield {"event": "output.crashed", "node": node.log.stem, "text": line}
                elif ".crashed" in line or "turn.interrupted" in line:
                    with suppress(ValueError):  # A kill can cut a line short.
                        yield json.loads(line)
