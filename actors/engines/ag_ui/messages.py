"""Our history as AG-UI messages.

An agent that keeps the thread itself, as LangGraph does, merges these into its own by their ids. So each
message goes back under the id that the agent gave it, and the others under an id that never changes.
"""

from collections.abc import Sequence
from typing import Self

import msgspec
from msgspec import Struct

from actors.conversation import AssistantMessage, Image, Json, ToolResult, UserMessage, text_of
from actors.engines.ag_ui.thread import Thread
from actors.engines.external.recorder import ProtocolNote, note_in
from actors.prompt import Prompt
from actors.session.history import Mark

OUR_PREFIX = "turnkeeper_"
_PROTOCOL = "ag-ui"


class StepNote(Struct, omit_defaults=True):
    """What is kept with a step in the log."""

    message: str | None = None
    """The agent's id for the message that it is part of."""
    call_ids: list[str] = []
    """The agent's ids for its calls."""
    is_stand_in: bool = False
    """Its call stands for an interrupt, and is unknown to the agent."""
    is_for_us: bool = False
    """Its calls are ours, or the caller's, to run."""

    @classmethod
    def of(cls, step: AssistantMessage) -> Self:
        return msgspec.convert(note_in(step, _PROTOCOL), cls)

    def as_note(self) -> ProtocolNote:
        return ProtocolNote(_PROTOCOL, msgspec.to_builtins(self))


def messages_of(prompt: Prompt, marks: Sequence[Mark], thread: Thread) -> list[Json]:
    writer = _Writer(prompt, thread)
    if prompt.system:
        writer.add({"role": "system", "content": prompt.system}, None, "system")
    for index, (item, mark) in enumerate(zip(prompt.items, marks, strict=True)):
        place = str(mark.seq or f"{prompt.revision}_{index}")
        if isinstance(item, UserMessage):
            writer.add_user_message(item, place)
        else:
            writer.add_step(item, place)
    return list(writer.messages.values())


class _Writer:
    def __init__(self, prompt: Prompt, thread: Thread) -> None:
        self.messages: dict[str, Json] = {}
        self._prompt = prompt
        self._thread = thread
        self._replies: dict[str | None, Json] = {}
        """Since the last user message, by the agent's ids."""
        pause = thread.pause
        self._result_messages = thread.result_messages | (pause.result_messages if pause else {})
        self._awaited = {call.id for call in pause.calls.values()} if pause else set()
        """The agent makes the results of these itself, as it resumes."""

    def add(self, message: Json, their_id: str | None, place: str) -> Json:
        message["id"] = their_id if their_id and their_id not in self.messages else OUR_PREFIX + place
        self.messages[message["id"]] = message
        return message

    def add_user_message(self, message: UserMessage, place: str) -> None:
        parts = message.content
        content = [self._part(part) for part in parts] if message.images else text_of(parts)
        self.add({"role": "user", "content": content}, None, place)
        self._replies.clear()

    def add_step(self, step: AssistantMessage, place: str) -> None:
        note = StepNote.of(step)
        if note.is_stand_in or not step.calls:
            if step.text.strip():
                self.add({"role": "assistant", "content": step.text}, note.message, place)
            return
        reply = self._reply(self._thread.call_messages.get(step.calls[0].id, note.message), place)
        reply["content"] += step.text
        results = {result.call: result for result in step.results}
        their_ids = note.call_ids or [call.id for call in step.calls]
        for call, their_id in zip(step.calls, their_ids, strict=False):
            function = {"name": call.name, "arguments": call.legal_arguments_text()}
            reply["toolCalls"].append({"id": their_id, "type": "function", "function": function})
            if call.id in results and call.id not in self._awaited:
                self._add_result(results[call.id], their_id, place)

    def _reply(self, their_id: str | None, place: str) -> Json:
        """The calls that one message made are steps of their own in our log, and are joined again here."""
        if not their_id or their_id not in self._replies:
            empty = {"role": "assistant", "content": "", "toolCalls": []}
            self._replies[their_id] = self.add(empty, their_id, place)
        return self._replies[their_id]

    def _add_result(self, result: ToolResult, their_call_id: str, place: str) -> None:
        message = {"role": "tool", "toolCallId": their_call_id, "content": result.output}
        if result.failed:
            message["error"] = result.output
        self.add(message, self._result_messages.get(result.call), f"{place}_{result.call}")

    def _part(self, part: str | Image) -> Json:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        source = {"type": "data", "value": self._prompt.base64(part), "mimeType": part.media_type}
        return {"type": "image", "source": source}
