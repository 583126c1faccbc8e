"""The Lua scripts, and how a batch of calls to them reaches Redis."""

import functools
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import redis

from persistence import actors, errors, ledger, logs, references
from persistence.errors import StoreUnavailable
from persistence.redis.connect import Client

ALL_TENANTS = "*"
"""In a tenant's place, for what belongs to none."""
FULL_TENANT_POLL_MS = 200
REPLICA_TIMEOUT_MS = 1000
_MARK = files(__package__).joinpath("lua", "mark.lua").read_text()
_CONSTANTS = {
    "FULL_TENANT_POLL_MS": FULL_TENANT_POLL_MS,
    "FEED_RETENTION_MS": logs.FEED_RETENTION_MS,
    "MAX_MAILBOX_BYTES": actors.MAX_MAILBOX_BYTES,
    "MAX_URGENT_CLAIMS": actors.MAX_URGENT_CLAIMS,
    "RATE_WINDOW_MS": actors.RATE_WINDOW_MS,
    "GRACE_MS": ledger.GRACE_MS,
    "RESERVATION_MS": ledger.RESERVATION_MS,
    "MAX_REFERENCE_BYTES": references.MAX_REFERENCE_BYTES,
    "MAIL_FOLDER": repr(references.MAIL_FOLDER),
}


class ScriptCall(NamedTuple):
    script: str
    prefix: str
    arguments: list[bytes | str | int]


def prefix_of(tenant: str) -> str:
    return f"turnkeeper:{{{tenant}}}:"


def flatten(values: Iterable[object]) -> Iterator[bytes | str | int]:
    """As the scripts take them: a tuple is just its items; a list or mapping has its length first."""
    for value in values:
        if isinstance(value, bytes | str):
            yield value
        elif isinstance(value, int):
            yield int(value)
        elif value is None:
            yield ""
        elif isinstance(value, tuple):
            yield from flatten(value)
        else:
            assert isinstance(value, list | Mapping)
            yield len(value)
            yield from flatten(value.items() if isinstance(value, Mapping) else value)


def perform(client: Client, version: int, replicas: int, calls: Sequence[ScriptCall]) -> list[object]:
    """One pipeline for all, and a second for those whose script this Redis does not know yet."""
    if all(call.script == "publish" for call in calls):
        replicas = 0
    replies = _pipeline(
        client,
        replicas,
        [("EVALSHA", _digest(call.script, version), 1, call.prefix, *call.arguments) for call in calls],
    )
    unknown = [
        index for index, reply in enumerate(replies) if isinstance(reply, redis.exceptions.NoScriptError)
    ]
    if unknown:
        again = [
            ("EVAL", _source(calls[i].script, version), 1, calls[i].prefix, *calls[i].arguments)
            for i in unknown
        ]
        for index, reply in zip(unknown, _pipeline(client, replicas, again), strict=True):
            replies[index] = reply
    return [_outcome(reply) for reply in replies]


def _pipeline(client: Client, replicas: int, commands: Sequence[tuple[Any, ...]]) -> list[Any]:
    if replicas and isinstance(client, redis.RedisCluster):
        replies = _pipeline(client, 0, commands)
        primaries = {client.get_node_from_key(command[3]): command[3] for command in commands}  # type: ignore[no-untyped-call]
        for primary, prefix in primaries.items():
            _pipeline(client.get_redis_connection(primary), replicas, [("EVAL", "", 1, prefix)])
        return replies
    with client.pipeline(transaction=False) as pipeline:
        for command in commands:
            pipeline.execute_command(*command)
        if replicas:
            pipeline.execute_command("EVAL", _MARK, 1, commands[0][3] + "mark")
            pipeline.execute_command("WAIT", replicas, REPLICA_TIMEOUT_MS)
        replies = pipeline.execute(raise_on_error=False)
    # A primary that a failover has demoted still answers. Only connecting anew finds the new one.
    if isinstance(client, redis.Redis) and any(isinstance(r, redis.ReadOnlyError) for r in replies):
        client.connection_pool.disconnect()
    if replicas:
        *replies, marked, confirmed = replies
        if error := next((reply for reply in (marked, confirmed) if isinstance(reply, Exception)), None):
            raise StoreUnavailable(f"Redis: {error}")
        if confirmed < replicas:
            raise StoreUnavailable(
                f"store.replicas is {replicas}, but {confirmed} of Redis's replicas confirmed in time"
            )
    return replies


def _outcome(reply: object) -> object:
    match reply:
        case Exception():
            return StoreUnavailable(f"Redis: {reply}")
        case [b"!", b"OtherAgent", bytes(agent)]:
            return errors.OtherAgent(agent.decode())
        case [b"!", b"RateLimited", int(wait_ms)]:
            return errors.RateLimited(wait_ms / 1000)
        case [b"!", bytes(name), *details]:
            return getattr(errors, name.decode())(*details)
    return reply


@functools.cache
def _source(script: str, version: int) -> str:
    constants = "".join(
        f"local {name} = {value}\n" for name, value in (_CONSTANTS | {"FORMAT": version}).items()
    )
    return constants + _read("_prelude") + _read(script)


def _read(name: str) -> str:
    source = files(__package__).joinpath("lua", f"{name}.lua").read_text()
    return re.sub(r"--#include (\w+)", lambda match: _read(match[1]), source)


@functools.cache
def _digest(script: str, version: int) -> str:
    return hashlib.sha1(_source(script, version).encode(), usedforsecurity=False).hexdigest()
