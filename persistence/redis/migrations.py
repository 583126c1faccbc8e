"""Brings a Redis to this release's format.

A Cluster has no transaction across tenants, so a step is many scripts. Each leaves alone what has been
done already: a step that was killed is run again from its start, and several nodes may run it at once.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from persistence.address import SYSTEM_TENANT
from persistence.errors import IncompatibleStore, StoreInUse
from persistence.formats import (
    DOCUMENTS_IN_FORMAT_1,
    FINISHED,
    FORMAT_VERSION,
    MigrationProgress,
    require_known_format,
)
from persistence.redis import connect
from persistence.redis.scripts import ALL_TENANTS, ScriptCall, flatten, perform, prefix_of

NODE_SILENCE_MS = 15_000
"""Three of a node's reports."""
ACTORS_PER_SCRIPT = 1000

RunScript = Callable[..., Any]


def _fence_and_add_documents(run: RunScript) -> Iterator[str]:
    [tenants] = run("to_2_tenants", ALL_TENANTS)
    for number, tenant in enumerate(sorted(map(bytes.decode, tenants)), 1):
        [kinds], actors = run("to_2_fence", tenant), 0
        for kind in sorted(map(bytes.decode, kinds)):
            collection, after = DOCUMENTS_IN_FORMAT_1.get(kind), b""
            while names := run("to_2_actors", tenant, kind, collection, after, ACTORS_PER_SCRIPT)[0]:
                after, actors = names[-1], actors + len(names)
                yield f"tenant {number} of {len(tenants)}: {actors} actors"


STEPS: dict[int, list[Callable[[RunScript], Iterator[str]]]] = {2: [_fence_and_add_documents]}
"""By the format that they lead to. Each part yields what it has done."""


def stored_format(client: connect.Client) -> int:
    version, is_migrating = _read_stamp(client)
    if is_migrating:
        raise IncompatibleStore(
            f"this Redis is half migrated from format {version}. 'turnkeeper serve' finishes it"
        )
    return version


def migrate_if_older(client: connect.Client, progress: MigrationProgress) -> None:
    stored, is_migrating = _read_stamp(client)
    if stored < FORMAT_VERSION and not is_migrating and (nodes := _live_nodes(client)):
        raise StoreInUse(f"nodes of an older release are using this Redis ({', '.join(nodes)})")
    for version in range(stored + 1, FORMAT_VERSION + 1):
        run = partial(_run, client, version)
        run("begin_migration", ALL_TENANTS)
        for part in STEPS[version]:
            for done in part(run):
                progress(version, done)
        run("end_migration", ALL_TENANTS)
        progress(version, FINISHED)


def _read_stamp(client: connect.Client) -> tuple[int, bool]:
    """The last format that the store has had in whole, and whether a migration from it has begun."""
    stamp, migrating_from = _run(client, FORMAT_VERSION, "format", ALL_TENANTS)
    require_known_format(version := int(stamp or FORMAT_VERSION), "this Redis")
    return int(migrating_from or version), migrating_from is not None


def _live_nodes(client: connect.Client) -> list[str]:
    """A node that was killed has a recent report but no connection. A frozen one has only the connection."""
    channel = connect.channel_prefix(client) + "due"
    if not any(server.pubsub_numsub(channel)[0][1] for server in connect.servers(client)):
        return []
    [names] = _run(client, FORMAT_VERSION, "live_nodes", SYSTEM_TENANT, NODE_SILENCE_MS)
    return [name.decode() for name in names]


def _run(client: connect.Client, version: int, script: str, tenant: str, *arguments: object) -> Any:
    [outcome] = perform(
        client, version, 0, [ScriptCall(script, prefix_of(tenant), ["", *flatten(arguments)])]
    )
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
