"""A response's `output`, and the events that build it. One item is open at a time, as Codex needs."""

from collections.abc import Callable

import msgspec

from actors.conversation import Json
from actors.session.core.events import ToolRequested
from actors.session.view.parts import ReasoningChunk, TextChunk
from gateway.protocols.responses.tools import TOOL_SEARCH
from gateway.protocols.tools import ClientTool, free_form_text


class Output:
    def __init__(self, response_id: str, emit: Callable[[str, Json], None], *, only_answer: bool) -> None:
        """With `only_answer` any other text is taken back, since the client parses each as JSON."""
        self.items: list[Json] = []
        self._response_id = response_id
        self._emit = emit
        self._only_answer = only_answer
        self._open: TextChunk | ReasoningChunk | None = None
        """The latest chunk of the open item."""
        self._pieces: list[str] = []

    def add_reasoning(self, chunk: ReasoningChunk) -> None:
        # A text stays open to the end of its step, since a retry may yet take it back.
        amid_text = isinstance(self._open, TextChunk) and self._open.step == chunk.step
        if amid_text or chunk.change == "shortens" or not chunk.text:
            return
        if chunk.change != "continues" or not isinstance(self._open, ReasoningChunk):
            self.close()
            self._begin("rs", {"type": "reasoning", "summary": []})
            self._emit_summary("part.added", part=_summary(""))
        self._open = chunk
        self._pieces.append(chunk.text)
        self._emit_summary("text.delta", delta=chunk.text)

    def add_text(self, chunk: TextChunk) -> None:
        is_open = isinstance(self._open, TextChunk) and self._open.step == chunk.step
        if is_open and chunk.change == "shortens":
            self._pieces = [chunk.text]
        elif is_open and chunk.change == "continues":
            self._write(chunk.text)
        else:
            if is_open:
                self._pieces = []
            self.close()
            if not chunk.text:
                return
            self._begin_message()
            self._write(chunk.text)
        self._open = chunk
        if chunk.ends_as in ("remark", "interim"):
            self.close()

    def add_notice(self, notice: str) -> None:
        """It joins the answer, since some clients show only the last message."""
        if isinstance(self._open, TextChunk) and any(self._pieces):
            self._write(f"\n\n{notice}")
        else:
            self.close()
            self._begin_message()
            self._write(notice)
        self._open = TextChunk(0, "continues", notice, "answer")

    def add_call(self, call: ToolRequested, tool: ClientTool) -> None:
        self.close()
        item: Json = {"call_id": call.call, "status": "in_progress"}
        if tool == TOOL_SEARCH:
            search = {"type": "tool_search_call", "execution": "client", "arguments": call.arguments}
            self._begin("tsc", item | search)
            self._finish(status="completed")
            return
        item |= {"name": tool.name} | ({"namespace": tool.group} if tool.group else {})
        if tool.is_free_form:
            prefix, kind, field, text = "ctc", "custom_tool_call", "input", free_form_text(call.arguments)
        else:
            prefix, kind, field = "fc", "function_call", "arguments"
            text = msgspec.json.encode(call.arguments).decode()
        self._begin(prefix, {"type": kind, field: "", **item})
        self._emit_for_item(f"{kind}_{field}.delta", delta=text)
        self._emit_for_item(f"{kind}_{field}.done", name=tool.name, **{field: text})
        self._finish(status="completed", **{field: text})

    def close(self, *, is_answer: bool = False, is_cut: bool = False) -> None:
        last, text = self._open, "".join(self._pieces)
        self._open, self._pieces = None, []
        if isinstance(last, ReasoningChunk):
            self._emit_summary("text.done", text=text)
            self._emit_summary("part.done", part=_summary(text))
            self._finish(summary=[_summary(text)])
        elif last and text and (is_answer or not self._only_answer):
            self._emit_for_item("output_text.done", content_index=0, text=text, logprobs=[])
            self._emit_for_item("content_part.done", content_index=0, part=_output_text(text))
            self._finish(
                status="incomplete" if is_cut or last.ends_as == "aborted" else "completed",
                phase="final_answer" if is_answer else "commentary",
                content=[_output_text(text)],
            )
        elif last:  # It was taken back. Clients keep an item as it is when it is done.
            self._finish(status="incomplete", phase="commentary")

    def _begin_message(self) -> None:
        self._begin("msg", {"type": "message", "role": "assistant", "status": "in_progress", "content": []})
        self._emit_for_item("content_part.added", content_index=0, part=_output_text(""))

    def _write(self, text: str) -> None:
        if text:
            self._pieces.append(text)
            self._emit_for_item("output_text.delta", content_index=0, delta=text, logprobs=[])

    def _begin(self, id_prefix: str, item: Json) -> None:
        index = len(self.items)
        self.items.append({"id": f"{id_prefix}_{self._response_id}-{index}", **item})
        self._emit("output_item.added", {"output_index": index, "item": self.items[index]})

    def _finish(self, **fields: object) -> None:
        self.items[-1] |= fields
        self._emit("output_item.done", {"output_index": len(self.items) - 1, "item": self.items[-1]})

    def _emit_summary(self, event: str, **fields: object) -> None:
        self._emit_for_item(f"reasoning_summary_{event}", summary_index=0, **fields)

    def _emit_for_item(self, event: str, **fields: object) -> None:
        self._emit(event, {"item_id": self.items[-1]["id"], "output_index": len(self.items) - 1, **fields})


def _summary(text: str) -> Json:
    return {"type": "summary_text", "text": text}


def _output_text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
