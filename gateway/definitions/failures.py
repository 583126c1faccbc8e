"""Which of a tenant's own models and MCP servers fail, and which definitions are not in force.

A node hears how each call went, and looks at the store apart from the turn, at most once a second for a
tenant. It writes only what has changed. A failure is of one version, so an edit ends it.
"""

from contextlib import suppress
from datetime import UTC, datetime
from typing import NoReturn

import msgspec
import trio
from msgspec import Struct

from gateway.config.ownership import Key
from gateway.definitions.stored import read_definitions
from gateway.leaf import Core
from gateway.tenants.problems import MAX_CAUSE_CHARACTERS, Problem
from persistence.concurrently import map_concurrently
from persistence.documents import ABSENT, DocumentKey
from persistence.errors import Outdated, StoreUnavailable

INTERVAL_S = 1
PROBLEM_KINDS = {"agents": "agent", "models": "model", "mcp": "mcp", "channels": "channel"}


class _Outcome(Struct, frozen=True):
    key: Key
    version: int
    cause: str | None
    """None for a success."""
    at: datetime


class Failures:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._heard: dict[str, dict[Key, _Outcome]] = {}
        self._has_heard = trio.Event()

    def hear(self, tenant: str, key: Key, version: int, cause: str | None) -> None:
        heard = self._heard.setdefault(tenant, {})
        if key not in heard or heard[key].version <= version:
            heard[key] = _Outcome(key, version, cause and cause[:MAX_CAUSE_CHARACTERS], datetime.now(UTC))
            self._has_heard.set()

    async def keep_recording(self) -> NoReturn:
        while True:
            await self._has_heard.wait()
            self._has_heard = trio.Event()
            await map_concurrently(self._record_or_put_off, list(self._heard))
            await trio.sleep(INTERVAL_S)

    async def find_problems(self, tenant: str) -> list[Problem]:
        own, store = self._core.configuration.of(tenant).own, self._core.store
        if not own.reach:
            defined = (await read_definitions(store, tenant))[0].by_key
            return [
                _problem(key, f"the operator does not let this tenant define {key.kind}") for key in defined
            ]
        failures, _ = await self._read(tenant)
        return [
            *(_problem(key, cause) for key, cause in own.problems.items()),
            *(
                _problem(one.key, one.cause, one.at)
                for one in failures.values()
                if one.cause and one.version == own.versions.get(one.key)
            ),
        ]

    async def _record_or_put_off(self, tenant: str) -> None:
        heard = self._heard.pop(tenant)
        with suppress(StoreUnavailable, Outdated):
            return await self._record(tenant, heard)
        self._heard[tenant] = heard | self._heard.get(tenant, {})
        return self._has_heard.set()

    async def _record(self, tenant: str, heard: dict[Key, _Outcome]) -> None:
        before, document_version = await self._read(tenant)
        if not any(_is_news(outcome, before.get(key)) for key, outcome in heard.items()):
            return
        store, after = self._core.store, []
        for key, definition in (await read_definitions(store, tenant))[0].by_key.items():
            old, new = (
                one if one and one.version == definition.version else None
                for one in (before.get(key), heard.get(key))
            )
            if (kept := new if new and _is_news(new, old) else old) and kept.cause:
                after.append(kept)
        if after != list(before.values()):
            await store.write_document(_document(tenant), msgspec.json.encode(after), document_version)
            self._core.examiner.suspect(tenant)

    async def _read(self, tenant: str) -> tuple[dict[Key, _Outcome], int]:
        if not (document := await self._core.store.read_document(_document(tenant))):
            return {}, ABSENT
        failures = msgspec.json.decode(document.value, type=list[_Outcome])
        return {one.key: one for one in failures}, document.version


def _is_news(heard: _Outcome, recorded: _Outcome | None) -> bool:
    """Another cause is not, since a server may word each refusal differently."""
    return bool(heard.cause) != bool(recorded and recorded.version == heard.version)


def _problem(key: Key, cause: str, since: datetime | None = None) -> Problem:
    return Problem("failing", PROBLEM_KINDS[key.kind], key.name, cause, since)


def _document(tenant: str) -> DocumentKey:
    return DocumentKey(tenant, "definition_failures", "all")
