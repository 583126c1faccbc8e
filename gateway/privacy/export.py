"""All that is a tenant's, or one person's, as JSON lines. Each part is as it is when its turn comes."""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from datetime import UTC, date, datetime
from typing import get_args

import msgspec
from msgspec import Struct

from actors.files.storage import FILE, NoSuchFile, find_file, read_file
from actors.session.usage import MEASURES, AccountKind, by_model
from gateway.http.errors import ApiError
from gateway.leaf import Core
from gateway.privacy.search import PersonSearch
from gateway.privacy.sessions import SessionExport
from gateway.sessions.holdings import ExportLine, Person
from gateway.tenants.usage import DayOfAccount, read_accounts, read_sender_usage
from persistence.address import SESSION, Address
from persistence.catalog import OWNER
from persistence.errors import ObjectLost, StoreUnavailable, UnknownActor
from persistence.shares import LAST_DAY
from persistence.walk import all_heads

MAX_EXPORTS = 4
"""Of one tenant, on one node, at the same time."""


class DataExporter:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._store = core.store
        self._running = Counter[str]()

    async def lines(self, tenant: str, sender: str | None) -> AsyncGenerator[bytes, None]:
        if self._running[tenant] >= MAX_EXPORTS:
            problem = f"a tenant has at most {MAX_EXPORTS} exports under way on a node"
            raise ApiError(429, "too_many_exports", problem, {"retry-after": "10"})
        self._running[tenant] += 1
        try:
            yield _encode(ExportLine("export", {"tenant": tenant, "sender": sender, "at": datetime.now(UTC)}))
            entries = (
                self._of_person(Person(tenant=tenant, ids={sender})) if sender else self._of_tenant(tenant)
            )
            lost = 0
            async for entry in entries:
                lost += entry.type == "lost"
                yield _encode(entry)
            yield _encode(ExportLine("end", {"whole": not lost}))
        except StoreUnavailable as error:
            yield _encode(ExportLine("error", {"message": f"the store is unavailable: {error}"}))
        finally:
            self._running -= {tenant: 1}

    async def _of_tenant(self, tenant: str) -> AsyncIterator[ExportLine]:
        async for head in all_heads(self._store, tenant, SESSION):
            async for entry in _what_is_left(
                SessionExport(self._store, tenant, head).entries(), session=head.name
            ):
                yield entry
        async for head in all_heads(self._store, tenant, FILE):
            async for entry in _what_is_left(self._file(tenant, head.name), file=head.name):
                yield entry
        async for entry in self._usage(tenant):
            yield entry
        for service in self._core.services():
            if service.export_tenant:
                async for entry in service.export_tenant(tenant):
                    yield entry

    async def _of_person(self, person: Person) -> AsyncIterator[ExportLine]:
        search = PersonSearch(self._store, self._core.services(), person)
        async for head in search.run():
            session = SessionExport(self._store, person.tenant, head, person)
            async for entry in _what_is_left(session.entries(), session=head.name):
                yield entry
        for file in sorted(person.files | search.attached):
            content = self._file(person.tenant, file, None if file in person.files else person)
            async for entry in _what_is_left(content, file=file):
                yield entry
        for sender in sorted(person.ids):
            async for found in read_sender_usage(self._store, person.tenant, sender):
                yield _usage_entry("sender", found)
        for service in self._core.services():
            if service.export_person:
                async for entry in service.export_person(person):
                    yield entry

    async def _usage(self, tenant: str) -> AsyncIterator[ExportLine]:
        days = await self._store.read_counts(tenant, 0, LAST_DAY)
        for day, counts in sorted(days.items()):
            for model, totals in by_model(counts).items():
                used = {
                    name: value for name, value in msgspec.to_builtins(totals).items() if name in MEASURES
                }
                yield ExportLine("usage", {"day": date.fromordinal(day), "model": model, **used})
        for kind in get_args(AccountKind):
            async for found in read_accounts(self._store, tenant, kind, days):
                yield _usage_entry(kind, found)

    async def _file(self, tenant: str, id: str, only_for: Person | None = None) -> AsyncIterator[ExportLine]:
        file = await find_file(self._store, tenant, id)
        owner = (await self._store.head(Address(tenant, id, FILE))).labels.get(OWNER) or None
        if only_for and owner and not only_for.is_called(owner):
            return
        yield ExportLine(
            "file",
            {"id": id, "name": file.name, "media_type": file.media_type, "size": file.size, "owner": owner},
        )
        offset = 0
        async for chunk in read_file(self._store, tenant, file):
            yield ExportLine("file_content", {"file": id, "offset": offset, "data": bytes(chunk)})
            offset += len(chunk)


def _usage_entry(kind: AccountKind, found: DayOfAccount) -> ExportLine:
    return ExportLine(
        f"{kind}_usage", {"day": found.day, kind: found.name, **msgspec.to_builtins(found.totals)}
    )


async def _what_is_left(entries: AsyncIterator[ExportLine], **subject: str) -> AsyncIterator[ExportLine]:
    """One thing that is erased meanwhile, or lost from the object store, does not end the export."""
    has_begun = False
    try:
        async for entry in entries:
            has_begun = True
            yield entry
    except (UnknownActor, NoSuchFile):
        if has_begun:
            yield ExportLine("erased", subject)
    except ObjectLost as error:
        yield ExportLine("lost", {**subject, "message": str(error)})


def _encode(entry: ExportLine) -> bytes:
    fields = msgspec.to_builtins(entry.fields) if isinstance(entry.fields, Struct) else entry.fields
    return msgspec.json.encode({"type": entry.type, **fields})
