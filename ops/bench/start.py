"""How long a command and a daemon take to start. `OTHER_TURNKEEPER` names a program to compare with."""

import asyncio
import os
import resource
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import aiohttp
import psutil

from ops.bench.bed import Bed
from ops.rig.processes import Node

TRIES = 9
SETTLE_S = 1
MODELS = {"a local model": "http://127.0.0.1:1/v1", "a model over TLS": "https://127.0.0.1:1/v1"}
"""Neither is called. For the second, the authorities and the price list are loaded."""


async def help_and_serve(bed: Bed) -> str:
    programs = [str(Path(sys.executable).with_name("turnkeeper"))]
    programs += filter(None, [os.environ.get("OTHER_TURNKEEPER")])
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(bed.folder / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    figures: dict[tuple[str, str], list[tuple[float, ...]]] = defaultdict(list)
    for _ in range(1 + TRIES):  # The first compiles the bytecode, and makes the store.
        for number, program in enumerate(programs):
            figures["--help", program].append(_help(program, environment))
            store = (
                f"{bed.redis.url.removesuffix('/0')}/{number}" if bed.redis else f"{bed.store_url}{number}"
            )
            for name, url in MODELS.items():
                node = Node(bed.folder, "a", url, {"store.url": store})
                figures[f"serve with {name}", program].append(await _serve(program, environment, node))
    lines = []
    for (what, program), tries in sorted(figures.items(), key=lambda item: item[0][0]):
        medians = map(statistics.median, zip(*tries[1:], strict=True))
        units = ("ms", "ms of CPU", "MB when idle")
        lines.append(f"\n  {what}, {program}: " + ", ".join(map("{:.0f} {}".format, medians, units)))
    return f"medians of {TRIES}" + "".join(lines)


def _help(program: str, environment: dict[str, str]) -> tuple[float, float]:
    started, cpu_s = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([program, "--help"], env=environment, stdout=subprocess.DEVNULL, check=True)
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_s
    return (time.monotonic() - started) * 1000, cpu_s * 1000


async def _serve(program: str, environment: dict[str, str], node: Node) -> tuple[float, float, float]:
    started, command = time.monotonic(), [program, "serve", "--config", str(node.config)]
    node.process = psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL)
    try:
        async with asyncio.timeout(60):
            while not await _is_ready(node):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        ready = (time.monotonic() - started) * 1000, node.cpu_s() * 1000
        await asyncio.sleep(SETTLE_S)
        return *ready, node.memory_mb()
    finally:
        node.kill()


async def _is_ready(node: Node) -> bool:
    with suppress(aiohttp.ClientError):
        async with aiohttp.request("GET", f"{node.url}/readyz") as response:
            return response.ok
    return False
