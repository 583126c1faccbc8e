"""Reads the JSON in a model's answer, and validates it.

One `pattern`, or a few `anyOf` around a `$ref`, can take years, and no thread can be stopped. So validation
runs in other processes, which are started when first needed and then kept.
"""

import atexit
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import msgspec
import regex
import trio

from actors.conversation import MAX_JSON_DEPTH, Json, is_too_deep
from actors.json_values import TOO_MANY_VALUES, has_too_many_values
from actors.offload import offload

MAX_CPU_S: float = 3
MAX_WORKERS = 4
_WORKER = str(Path(__file__).with_name("worker.py"))
_FENCE = regex.compile(r"^[ \t]*+`{3,}+[\w-]*+|(?<!`)`{3,}+[\w-]*+[ \t\r]*+$", regex.MULTILINE)

_places = trio.CapacityLimiter(MAX_WORKERS)
_idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()


class InvalidAnswer(Exception):
    """Its message is meant for the model."""


async def read_answer(text: str, schema: Json) -> tuple[str, Any]:
    """The bare JSON, and its value."""
    bare, value = await offload(_parse, text)
    request = msgspec.json.encode([schema, value]) + b"\n"
    if problems := await trio.to_thread.run_sync(_validate, request, limiter=_places, abandon_on_cancel=True):
        raise InvalidAnswer("; ".join(problems))
    return bare, value


def _parse(text: str) -> tuple[str, Any]:
    """With two code fences, there is no telling which one is the answer."""
    pieces = _FENCE.split(text, maxsplit=3, concurrent=True)  # Unlike `re`, it frees the GIL.
    bare = (pieces[1] if len(pieces) == 3 else text).strip()
    if has_too_many_values(bare):
        raise InvalidAnswer(f"it has {TOO_MANY_VALUES}")
    try:
        value = msgspec.json.decode(bare)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidAnswer(f"it is not one JSON value ({error})") from None
    if is_too_deep(value):
        raise InvalidAnswer(f"it is nested more than {MAX_JSON_DEPTH} deep")
    return bare, value


def _validate(request: bytes) -> list[str]:
    worker = _idle_worker() or subprocess.Popen(
        [sys.executable, "-P", _WORKER, str(MAX_CPU_S)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # A Ctrl-C is for the daemon, which still has turns to finish.
    )
    assert worker.stdin and worker.stdout
    with suppress(BrokenPipeError):
        worker.stdin.write(request)
        worker.stdin.flush()
    if not (line := worker.stdout.readline()):
        worker.communicate()
        return [f"it could not be checked in {MAX_CPU_S:g} s"]
    _idle.put(worker)
    return msgspec.json.decode(line, type=list[str])


def _idle_worker() -> subprocess.Popen[bytes] | None:
    with suppress(Empty):
        while (worker := _idle.get_nowait()).poll() is not None:
            worker.communicate()
        return worker
    return None


@atexit.register
def close_workers() -> None:
    while worker := _idle_worker():
        worker.communicate()
