"""What an agent that keeps its own session must be told of ours."""

from collections.abc import Iterator, Sequence

from actors.conversation import NOTICE_HEADING, AssistantMessage, Item, Json, UserMessage, text_of
from actors.prompt import Prompt
from actors.session.history import Mark
from actors.text import keep_ends

MAX_TRANSCRIPT_BYTES = 200_000
_MAX_CALL_BYTES = 2000


def blocks_for(
    prompt: Prompt, marks: Sequence[Mark], told: int, *, is_fresh: bool, takes_images: bool
) -> list[Json]:
    """`told` is 0 for a new session. A fresh process may have lost the end of the run before."""
    start = next((index + 1 for index, mark in enumerate(marks) if told and mark.seq == told), 0)
    first_new = len(prompt.items)
    while first_new > start and isinstance(prompt.items[first_new - 1], UserMessage):
        first_new -= 1
    if first_new == len(prompt.items):  # Nothing is new, so this is a second try.
        while first_new and isinstance(prompt.items[first_new - 1], UserMessage):
            first_new -= 1
    missed = list(zip(prompt.items[start:first_new], marks[start:first_new], strict=True))
    own = [item for item, mark in missed if start and mark.turn == marks[start - 1].turn]
    was_cut = any(
        result.failed for item in own if isinstance(item, AssistantMessage) for result in item.results
    )
    was_cut |= bool(own) and isinstance(own[-1], AssistantMessage) and bool(own[-1].calls)
    unknown = [item for item, _ in missed[0 if is_fresh and was_cut else len(own) :]]

    texts = [f"[Instructions for this conversation]\n{prompt.system}"] if prompt.system and not told else []
    if unknown:
        transcript = keep_ends(
            "\n".join(line for item in unknown for line in _lines(item)), MAX_TRANSCRIPT_BYTES
        )
        texts.append(
            f"{NOTICE_HEADING}\nThis has happened already. Do not do it again:\n{transcript}\n[End of notice]"
        )
    blocks = [_text(text) for text in texts]
    for message in prompt.items[first_new:]:
        for part in message.content if isinstance(message, UserMessage) else ():
            if isinstance(part, str):
                blocks.append(_text(part))
            elif takes_images:
                blocks.append({"type": "image", "mimeType": part.media_type, "data": prompt.base64(part)})
            else:
                blocks.append(_text("[An image, which this agent cannot be sent.]"))
    return blocks or [_text("Go on.")]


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
