"""Prints the figures of docs/performance.md. Name some of them to run only those."""

import argparse
import asyncio
import resource
import tempfile
from contextlib import ExitStack
from pathlib import Path

from ops.bench import (
    acp,
    ag_ui,
    archive,
    coding_task,
    console,
    cost,
    files,
    hosting,
    jobs,
    latency,
    many_tenants,
    memory,
    pages,
    policies,
    scale,
    spending,
    start,
    storage,
    tenants,
    tracing,
    workers,
)
from ops.bench.bed import Bed
from ops.bench.holds.measure import longest_holds
from ops.rig.processes import stand_in
from ops.rig.redis_server import RedisServer

ON_A_STORE = {
    "cpu": cost.cpu_for_a_turn,
    "spending": spending.cpu_for_a_turn,
    "workers": workers.cpu_for_a_turn,
    "ag-ui-cpu": ag_ui.cpu_for_a_turn,
    "start": start.help_and_serve,
    "first-token": latency.first_token,
    "acp-first-token": acp.first_token,
    "abort": latency.abort,
    "open-turns": scale.open_turns,
    "page-streams": pages.open_streams,
    "idle-sessions": scale.idle_sessions,
    "long-session": cost.long_session,
    "turn-bytes": storage.bytes_for_a_turn,
    "coding-task": coding_task.hundred_steps,
    "archive-size": archive.size,
    "archive-wake": archive.wake,
    "memory-cpu": memory.cpu_for_a_turn,
    "memory-search": memory.search,
    "tracing-cpu": tracing.cpu_for_a_turn,
    "upload": files.upload,
    "soak": scale.soak,
    "takeover": latency.takeover,
    "many-tenants": many_tenants.idle_and_takeover,
    "many-definitions": hosting.many_definitions,
    "fairness": tenants.fairness,
    "listing": tenants.listing,
    "console": console.open_pages,
    "full-mailbox": storage.full_mailbox,
    "idle-claim": storage.claim_among_tenants,
    "idle-jobs": jobs.idle,
    "due-jobs": jobs.due_together,
    "triggers": jobs.triggers,
    "loop-holds": lambda bed: longest_holds(bed, options.only),
}
IN_PROCESS = {"routing": policies.routing, "gate": policies.gate}

parser = argparse.ArgumentParser("ops/bench/run", description=__doc__)
parser.add_argument("names", nargs="*", metavar="|".join([*ON_A_STORE, *IN_PROCESS]))
parser.add_argument("--store", choices=["sqlite", "redis"])
parser.add_argument("--only", default="", metavar="REGEX", help="of loop-holds, the cases so named")
options = parser.parse_args()
_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (min(2**15, most_files), most_files))

for name in options.names or [*ON_A_STORE, *IN_PROCESS]:
    if name in IN_PROCESS:
        print(f"{name}: {IN_PROCESS[name]()}", flush=True)
        continue
    if name not in ON_A_STORE:
        parser.error(f"there is no measure {name!r}")
    for store in [options.store] if options.store else ["sqlite", "redis"]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            redis = None
            if store == "redis":
                redis = stack.enter_context(
                    RedisServer(folder, "--appendonly", "yes", "--appendfsync", "always")
                )
            bed = Bed(folder, stack.enter_context(stand_in()), redis)
            print(f"{name}, {store}: {asyncio.run(ON_A_STORE[name](bed))}", flush=True)
