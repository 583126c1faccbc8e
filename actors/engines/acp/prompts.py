"""What an agent that keeps its own session must be told of ours."""

from collections.abc import Iterator, Sequence

from actors.conversation import NOTICE_HEADING, AssistantMessage, Item, Json, UserMessage, text_of
from actors.prompt import Prompt
from actors.session.history import Mark
from actors.text import keep_ends

MAX_TRANSCRIPT_BYTES = 200_000
_MAX_CALL_BYTES = 2000
_PREAMBLE = "This has happened in the conversation already. Do not repeat what is done:"


def blocks_for(
    prompt: Prompt,
    marks: Sequence[Mark],
    told: int,
    *,
    is_fresh: bool,
    has_instructions: bool,
    takes_images: bool,
) -> list[Json]:
    """`told` is 0 for a new session. A fresh process may have lost the end of the run before."""
    items = prompt.items
    start = next((index + 1 for index in reversed(range(len(marks))) if told and marks[index].seq == told), 0)
    # With nothing new, this is a second try at the same messages.
    first_new = _first_unanswered(items, marks, start if start < len(items) else 0)
    own_end = start
    while 0 < own_end < first_new and marks[own_end].turn == marks[start - 1].turn:
        own_end += 1
    missed = items[start if is_fresh and _was_cut(items[start:own_end]) else own_end : first_new]

    blocks = []
    if prompt.system and not has_instructions:
        blocks.append(_text(f"[Instructions for this conversation]\n{prompt.system}"))
    if missed:
        transcript = keep_ends(
            "\n".join(line for item in missed for line in _lines(item)), MAX_TRANSCRIPT_BYTES
        )
        blocks.append(_text(f"{NOTICE_HEADING}\n{_PREAMBLE}\n{transcript}\n[End of notice]"))
    for message in prompt.items[first_new:]:
        for part in message.content if isinstance(message, UserMessage) else ():
            if isinstance(part, str):
                blocks.append(_text(part))
            elif takes_images:
                blocks.append({"type": "image", "mimeType": part.media_type, "data": prompt.base64(part)})
            else:
                blocks.append(_text("[An image, which this agent cannot be sent.]"))
    return blocks or [_text("Go on.")]


def _first_unanswered(items: Sequence[Item], marks: Sequence[Mark], least: int) -> int:
    """Of this turn's messages. An earlier turn's is only context, since it may be what killed the agent."""
    first = len(items)
    while (
        first > least
        and isinstance(items[first - 1], UserMessage)
        and marks[first - 1].turn == marks[-1].turn
    ):
        first -= 1
    return first


def _was_cut(run: Sequence[Item]) -> bool:
    steps = [item for item in run if isinstance(item, AssistantMessage)]
    return any(result.failed for step in steps for result in step.results) or bool(steps and steps[-1].calls)


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _lines(item: Item) -> Iterator[str]:
    if isinstance(item, UserMessage):
        yield f"User: {text_of(item.content)}{' [an image]' * len(item.images)}"
        return
    if item.text.strip():
        yield f"You: {item.text}"
    for call, result in zip(item.calls, item.results, strict=False):
        arguments, output = (keep_ends(text, _MAX_CALL_BYTES) for text in (call.arguments, result.output))
        yield f"You called {call.name}({arguments}), which gave: {output}"
