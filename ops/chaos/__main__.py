"""Runs three nodes, Redis under Sentinel and an S3 under mixed load and faults, and checks the promises."""

import argparse
import asyncio
import gc
import resource
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from ops.chaos.faults import KINDS
from ops.chaos.record import Record
from ops.chaos.trial import COLLECTION_S, run


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ops/chaos/run", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--seed", type=int, default=1, help="fixes the order of the faults")
    add("--sessions", type=int, default=300, help="this many are in use at once")
    add("--messages", type=int, default=20_000, help="at least this many are accepted")
    add("--rate", type=float, default=100, help="messages a second, on average and at most")
    add("--faults", type=int, default=100, help="this many are spread over the messages")
    add("--only", choices=KINDS, help="one kind of fault")
    objects = "s3" if shutil.which("weed") else "folder"
    add("--objects", choices=("s3", "folder", "none"), default=objects, help="s3 needs SeaweedFS")
    add(
        "--collection-wait",
        type=float,
        default=COLLECTION_S,
        help="seconds for the erased objects to go; with less, those that stay are counted but are no fault",
    )
    add("--replicas", type=int, choices=(0, 1), default=1, help="0 lets failovers lose, to try the checker")
    add("--no-fencing", action="store_true", help="break the nodes, to try the checker")
    add("--keep", action="store_true", help="keep the logs even if nothing is found")
    options = parser.parse_args()
    if min(options.sessions, options.messages, options.rate, options.faults) <= 0:
        parser.error("--sessions, --messages, --rate and --faults must be above 0")
    if (options.only or "").startswith("s3") and options.objects != "s3":
        parser.error(f"--only {options.only} needs --objects s3")
    return options


def report(record: Record, seconds: float) -> str:
    own, others = (
        sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    totals = defaultdict(list)
    for name, count in sorted(record.totals.items()):
        heading, _, kind = name.partition(": ")
        totals[heading].append(f"{count} {kind}".strip())
    return "\n".join(
        [
            f"took: {seconds:.0f} s, with {own:.0f} s of CPU here and {others:.0f} s in nodes and stores",
            f"messages accepted: {record.accepted}",
            f"faults: {record.faults.total()} {dict(record.faults)}",
            *(f"{heading}: {', '.join(counts)}" for heading, counts in totals.items()),
            *(f"{count:6} {kind}" for kind, count in sorted(record.found.items())),
        ]
    )


def main() -> int:
    options, started = parse_options(), time.monotonic()
    record = Record(Path(tempfile.mkdtemp(prefix="turnkeeper-chaos-")))
    print(heading := f"{vars(options)} in {record.folder}", flush=True)
    record.note(heading)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gc.set_threshold(50_000)
    with record.carrying_on("the run"):
        try:
            asyncio.run(run(options, record))
        except asyncio.CancelledError:
            raise RuntimeError("it was interrupted before its last checks") from None
    print(summary := report(record, time.monotonic() - started))
    if record.found.total() or options.keep:
        (record.folder / "summary.txt").write_text(f"{heading}\n{summary}\n")
        print(f"The logs and the evidence are in {record.folder}")
    else:
        shutil.rmtree(record.folder)
    return 1 if record.found.total() else 0


sys.exit(main())
