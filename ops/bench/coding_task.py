"""A coding agent's task: a client that sends its whole history at each of many steps.

With LITELLM set to a `litellm` command, its proxy gets the same task in the same run.
"""

import json
import os
import sqlite3
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import aiohttp
import psutil

from ops.bench.bed import Bed
from ops.rig.processes import HEADERS, free_port, wait_for_port

STEPS, TASKS = 100, 3
_OUTPUT = ("src/module.py:12: a line that a search has found\n" * 78) + " run:ls"
_TOOL = {"type": "function", "function": {"name": "shell", "parameters": {"type": "object"}}}
_SETTINGS = {
    "agents.default.system": "",
    "agents.default.max_steps": 2 * STEPS,
    "models.main.context_tokens": 10**6,
}


async def hundred_steps(bed: Bed) -> str:
    async with bed.node(_SETTINGS) as client, aiohttp.ClientSession(headers=HEADERS) as http:
        direct_ms, _, size = await _measure(http, bed.model_url, lambda: 0)
        stored_before = _stored_bytes(bed)
        through_ms, cpu_ms, _ = await _measure(http, f"{client.node.url}/v1", client.node.cpu_s)
        growth = (_stored_bytes(bed) - stored_before) / (1 + TASKS) / size
        sessions = (await client.ask("GET", "/v1/sessions"))["sessions"]
        if len(sessions) != 1 + TASKS:
            raise RuntimeError(f"{1 + TASKS} tasks made {len(sessions)} sessions")
        result = (
            f"{STEPS} steps to {size / 1000:.0f} KB: {through_ms - direct_ms:.1f} ms added to the first"
            f" token, {cpu_ms:.1f} ms of CPU a request; the store grew by {growth:.1f} times the conversation"
        )
        if command := os.environ.get("LITELLM"):
            with _litellm(command, bed) as (url, cpu_s):
                through_ms, cpu_ms, _ = await _measure(http, url, cpu_s)
            result += f"; LiteLLM added {through_ms - direct_ms:.1f} ms, with {cpu_ms:.1f} ms of CPU"
    return result


async def _measure(
    http: aiohttp.ClientSession, url: str, cpu_s: Callable[[], float]
) -> tuple[float, float, int]:
    """The median time to the first token and the CPU for a request, in ms, and the last request's size."""
    await _task(http, url)
    before = cpu_s()
    tasks = [await _task(http, url) for _ in range(TASKS)]
    cpu_ms = (cpu_s() - before) * 1000 / (TASKS * STEPS)
    return statistics.median(delay for delays, _ in tasks for delay in delays) * 1000, cpu_ms, tasks[-1][1]


async def _task(http: aiohttp.ClientSession, url: str) -> tuple[list[float], int]:
    messages: list[dict[str, Any]] = [{"role": "user", "content": "run:ls"}]
    delays = []
    for _ in range(STEPS):
        body = json.dumps(
            {"model": "default", "stream": True, "tools": [_TOOL], "messages": messages}
        ).encode()
        started = time.monotonic()
        headers = {"content-type": "application/json"}
        async with http.post(
            f"{url}/chat/completions", data=body, headers=headers, raise_for_status=True
        ) as response:
            stream = await response.content.readuntil(b"word00")
            delays.append(time.monotonic() - started)
            stream += await response.content.read()
        reply = _reply_in(stream)
        messages += [
            reply,
            {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": _OUTPUT},
        ]
    return delays, len(body)


def _reply_in(stream: bytes) -> dict[str, Any]:
    chunks = [json.loads(line[6:]) for line in stream.splitlines() if line.startswith(b"data: {")]
    deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
    [call] = [call for delta in deltas for call in delta.get("tool_calls") or ()]
    text = "".join(delta.get("content") or "" for delta in deltas)
    return {
        "role": "assistant",
        "content": text,
        "tool_calls": [{"id": call["id"], "type": "function", "function": call["function"]}],
    }


def _stored_bytes(bed: Bed) -> float:
    if bed.redis:
        return bed.redis_info("used_memory")
    with closing(sqlite3.connect(bed.folder / "store.db")) as db:
        [(size,)] = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    return float(size)


@contextmanager
def _litellm(command: str, bed: Bed) -> Iterator[tuple[str, Callable[[], float]]]:
    upstream = {"model": "openai/stand-in", "api_base": bed.model_url, "api_key": "none"}
    key = HEADERS["authorization"].removeprefix("Bearer ")
    settings = {
        "model_list": [{"model_name": "default", "litellm_params": upstream}],
        "general_settings": {"master_key": key},
    }
    (config := bed.folder / "litellm.yaml").write_text(json.dumps(settings))
    arguments = ["--config", str(config), "--host", "127.0.0.1", "--port", str(port := free_port())]
    environment = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR"}
    with subprocess.Popen([command, *arguments], env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for_port(port, process)
            yield (
                f"http://127.0.0.1:{port}/v1",
                lambda: float(sum(psutil.Process(process.pid).cpu_times()[:2])),
            )
        finally:
            process.kill()
