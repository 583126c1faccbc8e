"""Brings the lines of a backup to this release's format as they are read. The file stays as it is."""

from collections.abc import Callable, Iterator

from persistence.address import SESSION
from persistence.backup.lines import ActorLine, DocumentLine, ErasedLine, LabelsLine, Line, PartsLine
from persistence.documents import DocumentKey
from persistence.formats import DOCUMENTS_IN_FORMAT_1, ENDING, FORMAT_VERSION, OPENING, labels_in_format_1


def _add_documents(lines: Iterator[Line]) -> Iterator[Line]:
    actor_stays = True
    for line in lines:
        match line:
            case ActorLine(address, snapshot):
                actor_stays = address.kind not in DOCUMENTS_IN_FORMAT_1 or snapshot.last_position > 0
            case PartsLine(address, _, records) if address.kind in DOCUMENTS_IN_FORMAT_1:
                if "settings" in records:
                    key = DocumentKey(address.tenant, DOCUMENTS_IN_FORMAT_1[address.kind], address.name)
                    yield DocumentLine(key, records.pop("settings"))
        if actor_stays or not isinstance(line, ActorLine | PartsLine | ErasedLine):
            yield line


def _add_labels(lines: Iterator[Line]) -> Iterator[Line]:
    session: ActorLine | None = None
    opening = ending = None
    for line in lines:
        if isinstance(line, PartsLine):
            for entry in line.entries:
                opening = opening or (entry if entry.startswith(OPENING) else None)
                ending = entry if entry.startswith(ENDING) else ending
        else:
            if session:
                saved = session.snapshot
                waiting = next((mail.payload for mail in saved.mail if not mail.control), None)
                head = saved.head
                labels = labels_in_format_1(head.name, head.ephemeral, head.state, opening, waiting, ending)
                yield LabelsLine(session.address, labels)
            session = line if isinstance(line, ActorLine) and line.address.kind == SESSION else None
            opening = ending = None
        yield line


STEPS: dict[int, list[Callable[[Iterator[Line]], Iterator[Line]]]] = {2: [_add_documents, _add_labels]}
"""By the format that they lead to."""


def migrated(lines: Iterator[Line], stored: int) -> Iterator[Line]:
    for version in range(stored + 1, FORMAT_VERSION + 1):
        for part in STEPS[version]:
            lines = part(lines)
    return lines
