"""Brings a Redis to this release's format.

A Cluster has no transaction across tenants, so a step is many scripts. Each leaves alone what has been
done already: a step that was killed is run again from its start, and several nodes may run it at once.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from persistence.address import SESSION, SYSTEM_TENANT
from persistence.errors import IncompatibleStore, StoreInUse
from persistence.formats import (
    DOCUMENTS_IN_FORMAT_1,
    ENDING,
    FINISHED,
    FORMAT_VERSION,
    OPENING,
    MigrationProgress,
    labels_in_format_1,
    require_known_format,
)
from persistence.redis import connect
from persistence.redis.agenda import Update, shard_of
from persistence.redis.pipeline import Pipeline
from persistence.redis.primaries import Primaries
from persistence.redis.scripts import ALL_TENANTS, Scripts

NODE_SILENCE_MS = 15_000
"""Three of a node's reports."""
ACTORS_PER_SCRIPT = 1000
LOGS_PER_SCRIPT = 100

RunScript = Callable[..., Any]


def _to_format_2(run: RunScript, primaries: Primaries) -> Iterator[str]:
    [tenants] = run("to_2_tenants", ALL_TENANTS)
    for number, tenant in enumerate(sorted(map(bytes.decode, tenants)), 1):
        [kinds], actors = run("to_2_fence", tenant), 0
        for kind in sorted(map(bytes.decode, kinds)):
            collection, after = DOCUMENTS_IN_FORMAT_1.get(kind), b""
            while names := run(
                "to_2_actors", tenant, kind, collection, after, ACTORS_PER_SCRIPT, about=[kind]
            )[0]:
                after, actors = names[-1], actors + len(names)
                if kind == SESSION:
                    _add_labels(run, tenant, [f"{kind}:{name.decode()}" for name in names])
                yield f"tenant {number} of {len(tenants)}: {actors} actors"
        run(
            "agenda_update",
            shard_of(primaries, tenant),
            [Update(tenant, times=run("look", tenant, 0)).fields()],
        )


def _add_labels(run: RunScript, tenant: str, sessions: list[str]) -> None:
    for start in range(0, len(sessions), LOGS_PER_SCRIPT):
        some = sessions[start : start + LOGS_PER_SCRIPT]
        [sources] = run("to_2_label_sources", tenant, OPENING, ENDING, some, about=some)
        labels = {
            id: labels_in_format_1(id.partition(":")[2], *source)
            for id, source in zip(some, sources, strict=True)
        }
        run("to_2_labels", tenant, labels, about=some)


STEPS: dict[int, list[Callable[[RunScript, Primaries], Iterator[str]]]] = {2: [_to_format_2]}
"""By the format that they lead to. Each part yields what it has done."""


class Migrations:
    def __init__(self, primaries: Primaries, replicas: int) -> None:
        self._primaries = primaries
        self._replicas = replicas

    def stored_format(self) -> int:
        version, is_migrating = self._read_stamp()
        if is_migrating:
            raise IncompatibleStore(
                f"this Redis is half migrated from format {version}. 'turnkeeper serve' finishes it"
            )
        return version

    def migrate_if_older(self, progress: MigrationProgress) -> None:
        stored, is_migrating = self._read_stamp()
        if stored < FORMAT_VERSION and not is_migrating and (nodes := self._live_nodes()):
            raise StoreInUse(f"nodes of an older release are using this Redis ({', '.join(nodes)})")
        for version in range(stored + 1, FORMAT_VERSION + 1):
            run = partial(self._run, version)
            run("begin_migration", ALL_TENANTS)
            for part in STEPS[version]:
                for done in part(run, self._primaries):
                    progress(version, done)
            run("end_migration", ALL_TENANTS)
            progress(version, FINISHED)

    def _read_stamp(self) -> tuple[int, bool]:
        """The last format that the store has had in whole, and whether a migration from it has begun."""
        stamp, migrating_from = self._run(FORMAT_VERSION, "format", ALL_TENANTS)
        require_known_format(version := int(stamp or FORMAT_VERSION), "this Redis")
        return int(migrating_from or version), migrating_from is not None

    def _live_nodes(self) -> list[str]:
        """A killed node has a recent report but no connection. A frozen one has only the connection."""
        channel = connect.channel_prefix(self._primaries) + "due"
        if not any(server.pubsub_numsub(channel)[0][1] for server in self._primaries.all):
            return []
        [names] = self._run(FORMAT_VERSION, "live_nodes", SYSTEM_TENANT, NODE_SILENCE_MS)
        return [name.decode() for name in names]

    def _run(
        self, version: int, script: str, tenant: str, *arguments: object, about: Sequence[str] = ()
    ) -> Any:
        pipeline = Pipeline(self._primaries, Scripts(version), self._replicas)
        call = pipeline.scripts.call(script, tenant, *arguments, about=about)
        [outcome] = pipeline.perform(self._primaries.of(tenant), [call])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome
