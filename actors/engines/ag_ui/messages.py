"""Our history as AG-UI messages.

An agent that keeps the thread itself, as LangGraph does, merges these into its own by their ids. So each
message goes back under the id that the agent gave it, and the others under an id that never changes.
"""

from collections.abc import Collection, Iterator, Sequence

import msgspec
from msgspec import Struct

from actors.conversation import AssistantMessage, Json, UserMessage, text_of
from actors.engines.external.recorder import note_in
from actors.prompt import Prompt
from actors.session.history import Mark

PROTOCOL = "ag-ui"


class StepIds(Struct, omit_defaults=True):
    """The agent's ids, as they were known when a step was recorded. Calls go by their ids in our log."""

    message: str | None = None
    call_ids: list[str] = []
    callers: dict[str, str] = {}
    """By call: the message that made it."""
    results: dict[str, str] = {}
    """By call: the message with its result."""
    is_stand_in: bool = False
    """Its call stands for an interrupt, and is unknown to the agent."""
    is_for_us: bool = False
    """Its calls are ours, or the caller's, to run."""


def messages_of(prompt: Prompt, marks: Sequence[Mark], unanswered: Collection[str]) -> list[Json]:
    """The results of `unanswered` calls are left out, since the agent is to make them itself."""
    steps = {
        index: msgspec.convert(note_in(item, PROTOCOL), StepIds)
        for index, item in enumerate(prompt.items)
        if isinstance(item, AssistantMessage)
    }
    known = StepIds()
    for step in steps.values():
        known.callers |= step.callers
        known.results |= step.results
    messages: list[Json] = []
    replies: dict[str, Json] = {}
    for index, (item, mark) in enumerate(zip(prompt.items, marks, strict=True)):
        own_id = f"m_{mark.seq}" if mark.seq else f"m_{prompt.revision}_{index}"
        if isinstance(item, UserMessage):
            messages.append({"id": own_id, "role": "user", "content": _content(item, prompt)})
        elif item.text.strip() or not steps[index].is_stand_in:
            step = steps[index]
            item = AssistantMessage(item.text) if step.is_stand_in else item
            message_id = (
                (known.callers.get(item.calls[0].id) if item.calls else None) or step.message or own_id
            )
            # Calls that one message made are steps of their own in our log.
            if not (reply := replies.get(message_id)) or not item.calls:
                reply = {"id": own_id if reply else message_id, "role": "assistant", "content": ""}
                replies[message_id] = reply
                messages.append(reply)
            reply["content"] += item.text
            messages += _add_calls(reply, item, step, known, unanswered)
        if isinstance(item, UserMessage):
            replies.clear()
    system = [{"id": "m_system", "role": "system", "content": prompt.system}] if prompt.system else []
    return system + messages


def _add_calls(
    reply: Json, item: AssistantMessage, step: StepIds, known: StepIds, unanswered: Collection[str]
) -> Iterator[Json]:
    """Yields their results."""
    results = {result.call: result for result in item.results}
    for call, their_id in zip(item.calls, step.call_ids or [call.id for call in item.calls], strict=False):
        function = {"name": call.name, "arguments": call.legal_arguments_text()}
        reply.setdefault("toolCalls", []).append({"id": their_id, "type": "function", "function": function})
        if (result := results.get(call.id)) and call.id not in unanswered:
            message_id = known.results.get(call.id) or f"m_{call.id}"
            yield {"id": message_id, "role": "tool", "toolCallId": their_id, "content": result.output}


def _content(message: UserMessage, prompt: Prompt) -> str | list[Json]:
    if not message.images:
        return text_of(message.content)
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {
            "type": "image",
            "source": {"type": "data", "value": prompt.base64(part), "mimeType": part.media_type},
        }
        for part in message.content
    ]
