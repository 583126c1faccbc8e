"""Notes in an export, and in a person's erasure."""

from collections.abc import AsyncIterator, Iterator

from gateway.memory.notebook import TOPIC, Notebook, notes_in, owner_in
from gateway.sessions.belongings import COLLECTION, Owner
from gateway.sessions.holdings import ExportLine, Person
from persistence.documents import Documents, all_documents


async def export_tenant(store: Documents, tenant: str) -> AsyncIterator[ExportLine]:
    async for document in all_documents(store, tenant, COLLECTION):
        if document.key.name.endswith(f"/{TOPIC}"):
            for entry in _entries(owner_in(document.value), document.value):
                yield entry


async def export_person(store: Documents, person: Person) -> AsyncIterator[ExportLine]:
    owners = [
        *(Owner("sender", name) for name in sorted(person.ids | person.names)),
        *(Owner("session", name) for name in sorted(person.private_sessions)),
        *(Owner("job", name) for name in sorted(person.jobs)),
    ]
    for owner in owners:
        for entry in _entries(owner, await Notebook(store, person.tenant, owner.digest).read()):
            yield entry


async def erase_person(store: Documents, person: Person) -> None:
    """Those of sessions and jobs go with these. In a chat's fork, a person goes by their name."""
    for name in person.ids | person.names:
        await Notebook(store, person.tenant, Owner("sender", name).digest).clear()


def _entries(owner: Owner, stored: bytes) -> Iterator[ExportLine]:
    whose = {"scope": owner.kind, "owner": owner.name or None}
    for note in notes_in(stored):
        yield ExportLine("memory", {"id": f"{owner.digest}-{note.id}", **whose, "text": note.text})
