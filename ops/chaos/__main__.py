"""Runs three nodes and a Redis under mixed load and faults, then checks the promises."""

import argparse
import asyncio
import json
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path

import aiohttp
from aiohttp import web

from ops.chaos.checker import MAX_RESUMES, check
from ops.chaos.clients import Clients
from ops.chaos.faults import KINDS, LEASE_TTL_S, strike
from ops.chaos.model import ChaosModel
from ops.chaos.record import Json, Record
from ops.rig.processes import HEADERS, Node
from ops.rig.proxy import Proxy
from ops.rig.redis_server import RedisServer
from ops.rig.stand_in import serve

MESSAGES_A_SECOND = 70
SETTLE_S = 90
TOOL = """
import time
from pathlib import Path

def act(effect: str) -> str:
    with Path(__file__).with_name("effects").open("a") as effects:
        effects.write(effect + "\\n")
    time.sleep(0.2)
    return "done"
"""
SETTINGS = {
    "store.lease_ttl": LEASE_TTL_S,
    "server.drain": 0.3,
    "sessions.max_resumes": MAX_RESUMES,
    "watchdogs.liveness": 8,
    "channels.hook.type": "webhook",
    "channels.hook.secret": "whsec_c2VjcmV0",
    "agents.default.tools": ["chaos_tool:act"],
}


async def run(options: argparse.Namespace, folder: Path) -> Record:
    record, dice = Record(), random.Random(options.seed)
    model = ChaosModel(record, options.seed)
    (folder / "chaos_tool.py").write_text(TOOL)
    (folder / "effects").touch()
    async with AsyncExitStack() as stack:
        port = await stack.enter_async_context(
            serve([web.post("/v1/chat/completions", model.complete), web.post("/in", model.receive_webhook)])
        )
        redis = stack.enter_context(RedisServer(folder, "--appendonly", "yes", "--appendfsync", "always"))
        nodes = []
        for name in "abc":
            proxy = Proxy(redis.port)
            settings = SETTINGS | {"store.url": f"redis://127.0.0.1:{await proxy.start()}/0"}
            settings |= {"channels.hook.url": f"http://127.0.0.1:{port}/in"}
            node = Node(folder, name, f"http://127.0.0.1:{port}/v1", settings)
            if options.no_fencing:
                node.program = [sys.executable, "-m", "ops.chaos.unfenced"]
            stack.push(await asyncio.to_thread(node.__enter__))
            nodes.append((node, proxy))
        http = aiohttp.ClientSession(headers=HEADERS, connector=aiohttp.TCPConnector(limit=0))
        clients = Clients(
            await stack.enter_async_context(http), [node for node, _ in nodes], record, options.seed
        )

        names, enough = [f"s{number}" for number in range(options.sessions)], asyncio.Event()
        pause_s = max(1, options.sessions / MESSAGES_A_SECOND)
        await clients.set_jobs(options.sessions // 10, span_s=2.5 * options.faults)
        async with asyncio.TaskGroup() as users:
            for number, name in enumerate(names):
                users.create_task(clients.converse(name, pause_s, enough, gentle=number % 2 == 0))
            give_up_at = time.monotonic() + 15 * options.faults + options.messages / 10
            while record.faults.total() < options.faults or clients.accepted < options.messages:
                if time.monotonic() > give_up_at:
                    raise RuntimeError("the nodes take too few messages")
                for kind in [options.only] if options.only else dice.sample(KINDS, len(KINDS)):
                    await asyncio.sleep(dice.uniform(0.3, 1))
                    await strike(kind, nodes, redis, dice)
                    record.faults[kind] += 1
                print(f"{clients.accepted} messages, {record.faults.total()} faults", file=sys.stderr)
            enough.set()

        model.calm, give_up_at = True, time.monotonic() + (10 if options.no_fencing else SETTLE_S)
        while await clients.any_busy() and time.monotonic() < give_up_at:  # noqa: ASYNC110
            await asyncio.sleep(0.5)
        await clients.collect_jobs(give_up_at)
        for start in range(0, len(names), 20):
            await asyncio.gather(*map(clients.collect, names[start : start + 20]))
    record.side_effects = Counter((folder / "effects").read_text().split())
    record.log = [_log_line(line) for node, _ in nodes for line in node.log.read_text().splitlines()]
    return record


def _log_line(line: str) -> Json:
    return json.loads(line) if line.startswith("{") else {"event": "output.crashed", "exception": line}


def main() -> int:
    parser = argparse.ArgumentParser("ops/chaos/run", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sessions", type=int, default=200)
    parser.add_argument("--messages", type=int, default=20_000, help="at least this many are accepted")
    parser.add_argument("--faults", type=int, default=100, help="at least this many are caused")
    parser.add_argument("--only", choices=KINDS, help="one kind of fault")
    parser.add_argument("--no-fencing", action="store_true", help="break the nodes, to try the checker")
    with tempfile.TemporaryDirectory() as folder:
        record = asyncio.run(run(parser.parse_args(), Path(folder)))
    events = [event for session in record.sessions.values() for event in session.events]
    kinds = Counter(event["type"] for event in events)
    print(f"messages accepted: {sum(len(session.accepted) for session in record.sessions.values())}")
    print(f"faults: {record.faults.total()} {dict(record.faults)}")
    print(f"turns: {kinds['turn.ended']}, resumed {kinds['turn.resumed']} times")
    sources = Counter(event.get("source") for event in events if event["type"] == "turn.ended")
    print(f"interrupts: { {source: count for source, count in sources.items() if source} }")
    print(f"tool calls: {dict(Counter(e['status'] for e in events if e['type'] == 'tool.finished'))}")
    print(f"job runs: {dict(Counter(run['status'] for runs in record.runs.values() for run in runs))}")
    print(f"webhooks received: {len(record.deliveries)}, with {len(dict(record.deliveries))} ids")
    found = check(record)
    for kind, count in found.items():
        print(f"{count:6} {kind}")
    for line in [line for line in record.log if line["event"].endswith(".crashed")][:40]:
        print(line.get("exception"), file=sys.stderr)
    return 1 if found.total() else 0


sys.exit(main())
