"""What a list shows of a session. These are its actor's labels, so that listing reads no log."""

import re
from collections.abc import Sequence

from actors.conversation import Attachment, Content, Image, text_of
from actors.session.core.events import TurnEnded
from actors.session.core.inputs import Decision
from actors.session.core.state import SessionState
from persistence.catalog import OWNER, TITLE, approval_labels, ending_labels, title_from

_OPENING_TAG = re.compile(r"<([\w-]{1,40})>")


def opening_labels(
    content: Content, owner: str | None = None, files: Sequence[Attachment] = ()
) -> dict[str, str]:
    """Only a session's first message sets these. One with no sender leaves the session to nobody."""
    own_words = tuple(part for part in content if not _is_wrapped(part))
    title = title_from(text_of(own_words) or text_of(content) or ", ".join(file.name for file in files))
    return {OWNER: owner or ""} | ({TITLE: title} if title else {})


def _is_wrapped(part: str | Image) -> bool:
    """Coding agents put notes of their own before the user's words, each in a tag."""
    tag = isinstance(part, str) and _OPENING_TAG.match(part)
    return bool(tag and tag.string.rstrip().endswith(f"</{tag[1]}>"))


def changed_labels(before: SessionState, decision: Decision, *, is_delegate: bool) -> dict[str, str]:
    labels = {}
    for event in decision.events:
        if isinstance(event, TurnEnded):
            labels = ending_labels(event.status, event.exit_reason, event.source, event.can_complete)
    if not is_delegate and (is_waiting := bool(decision.state.approvals)) != bool(before.approvals):
        labels |= approval_labels(is_waiting)
    return labels
