"""What a list shows of a session. These are its actor's labels, so that listing reads no log."""

from collections.abc import Iterable, Sequence

from actors.conversation import Attachment, Content, text_of
from actors.session.core.events import Event, TurnEnded
from persistence.catalog import OWNER, TITLE, ending_labels, title_from


def opening_labels(
    content: Content, owner: str | None = None, files: Sequence[Attachment] = ()
) -> dict[str, str]:
    """Only a session's first message sets these. One with no sender leaves the session to nobody."""
    title = title_from(text_of(content) or ", ".join(file.name for file in files))
    return {OWNER: owner or ""} | ({TITLE: title} if title else {})


def labels_after(events: Iterable[Event]) -> dict[str, str]:
    endings = [event for event in events if isinstance(event, TurnEnded)]
    return ending_labels(endings[-1].status, endings[-1].exit_reason, endings[-1].source) if endings else {}
