"""The versions of what is stored, and what the migrations between them have in common.

Format 2 adds documents, objects, archives, labels and the bodies of mail, and events and mail that a node
of format 1 cannot decode.

SQLite, Redis and backup files each have a `migrations.py`, whose `STEPS` lead from each format to the
next. Only a release fixes a format: until then, a change to what is stored extends the last step.
"""

from collections.abc import Callable

import msgspec

from persistence.catalog import OWNER, TITLE, approval_labels, ending_labels, title_from
from persistence.errors import IncompatibleStore

FORMAT_VERSION = 2

DOCUMENTS_IN_FORMAT_1 = {
    "access": "access",
    "marker": "marker",
    "node": "node",
    "outbox": "reply_address",
    "scores": "scores",
    "tenant": "tenant",
}
"""Format 1 kept documents as the settings of actors. This gives the collection for each such kind.

An actor that has had mail is more than its settings, and stays: an outbox, or a tenant's removal.
"""

OPENING, ENDING = b'{"type":"message.applied"', b'{"type":"turn.ended"'
"""How a session's entries begin, in format 1, from which its labels are made."""

MigrationProgress = Callable[[int, str], None]
"""Is told the format that a migration is heading for, and what it has just done."""
FINISHED = "finished"
"""What it is told last of each step."""


def labels_in_format_1(
    name: str,
    ephemeral: bool,
    state: bytes | None,
    opening: bytes | None,
    waiting: bytes | None,
    ending: bytes | None,
) -> dict[str, str]:
    """From a session's first `OPENING` or else its first waiting message, last `ENDING` and state."""
    labels = {}
    if first := opening or waiting:
        message = msgspec.json.decode(first)
        parts = (
            [message["text"]] if opening else [part for part in message["content"] if isinstance(part, str)]
        )
        labels[OWNER] = "" if ephemeral else message.get("sender") or ""
        if title := title_from("\n".join(parts)):
            labels[TITLE] = title
    if ending:
        ended = msgspec.json.decode(ending)
        labels |= ending_labels(
            ended["status"], ended["exit_reason"], ended.get("source"), ended.get("can_complete")
        )
    turn = msgspec.json.decode(state or b"{}").get("turn") or {}
    is_delegate = ephemeral and name.startswith("delegate-")
    if not is_delegate and any(call.get("approval") for call in turn.get("calls", ())):
        labels |= approval_labels(True)
    return labels


def require_known_format(version: int, where: object) -> None:
    if version > FORMAT_VERSION:
        raise IncompatibleStore(
            f"{where} has format version {version}, which is newer than this release's {FORMAT_VERSION}."
            " Upgrade Turnkeeper."
        )
