"""What is left of a history's items once a refused part is omitted, and how the user is told."""

from collections.abc import Sequence

from msgspec.structs import replace

from actors.conversation import AssistantMessage, Item, ToolResult, UserMessage
from actors.session.core.events import Omission

_IMAGE = "[An image, left out because the model refused the request that had it.]"
_RESULT = "[This output was left out, because the model refused the request that had it.]"
_NOTICES = {
    "images": "An image was left out, because the model refused it.",
    "unanswered": "What was sent since the last answer was left out, because the model refused it.",
    "earlier": "Earlier messages were left out, because the model refused the conversation with them.",
}


def left_of(item: Item, seq: int, omissions: Sequence[Omission], *, is_current: bool) -> Item | None:
    """What belongs to the turn at work can lose its images and reasoning, but never its words."""
    for omission in (omission for omission in omissions if omission.first_seq <= seq < omission.end_seq):
        match omission.what, item:
            case "reasoning", AssistantMessage():
                item = replace(item, replay=None)
            case "images", UserMessage(content):
                item = UserMessage(tuple(part if isinstance(part, str) else _IMAGE for part in content))
            case "images", AssistantMessage(results=results):
                item = replace(item, results=tuple(map(_without_images, results)))
            case _ if is_current:
                pass
            case "unanswered", AssistantMessage(results=results):
                # The calls stay, so that the model does not repeat their effects.
                item = replace(
                    item, results=tuple(replace(result, output=_RESULT, images=()) for result in results)
                )
            case (("unanswered" | "earlier"), _):
                return None
    return item


def _without_images(result: ToolResult) -> ToolResult:
    return replace(result, output="\n".join((result.output, *(_IMAGE for _ in result.images))), images=())


def notice_of(omissions: Sequence[Omission]) -> str | None:
    return " ".join(_NOTICES[omission.what] for omission in omissions if omission.what in _NOTICES) or None
