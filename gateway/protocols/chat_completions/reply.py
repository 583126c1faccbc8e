"""Encodes a turn's parts in OpenAI's chat completions protocol. There is no I/O here."""

import time

import msgspec

from actors.conversation import Json, Usage
from actors.session.core.events import ToolRequested
from actors.session.view.parts import CallerPart, EndingPart, Part, ReasoningChunk, TextChunk
from gateway.http.call import sse
from gateway.http.errors import ApiError
from gateway.protocols.chat_completions.request import CompletionRequest
from gateway.protocols.errors import error_of
from gateway.protocols.placement import Placement
from gateway.protocols.response import LastPart, WholeResponse, turn_details
from gateway.protocols.tools import ClientTools, free_form_text

_SEPARATOR = "\n\n"


class CompletionReply:
    holds_headers_back = False

    def __init__(self, placement: Placement, request: CompletionRequest, tools: ClientTools) -> None:
        self._session = placement.address.name
        self._head = {
            "id": f"chatcmpl-{placement.response_id}",
            "created": int(time.time()),
            "model": request.model,
        }
        self._include_usage = bool(request.stream_options and request.stream_options.include_usage)
        self._tools = tools
        self._fields_begun: set[str] = set()
        self._streamed = False

    def whole(self, response: WholeResponse) -> Json:
        last = response.last
        assert last
        text = _SEPARATOR.join(filter(None, (response.text, self._why_cut_short(last))))
        message: Json = {"role": "assistant", "content": text}
        if response.reasoning:
            message["reasoning_content"] = response.reasoning
        if response.calls:
            message |= {"content": response.text or None, "tool_calls": list(map(self._call, response.calls))}
        finish = last.finish if isinstance(last, EndingPart) else "tool_calls"
        return {
            **self._head,
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": _usage(last.usage),
            "turnkeeper": turn_details(self._session, last),
        }

    def frames(self, parts: list[Part]) -> bytes:
        delta: Json = {}
        notice: Json = {}
        for part in parts:
            if isinstance(part, TextChunk):
                self._append(notice if part.ends_as == "gate_notice" else delta, "content", part)
            elif isinstance(part, ReasoningChunk):
                self._append(delta, "reasoning_content", part)
            elif isinstance(part, CallerPart):
                calls = enumerate(map(self._call, part.calls))
                delta["tool_calls"] = [{"index": index, **call} for index, call in calls]
        frames = self._chunk(delta) if delta else b""
        match parts:
            case [*_, EndingPart() as ending]:
                return frames + self._ending_frames(ending, notice)
            case [*_, CallerPart() as last]:
                return frames + self._last_frames(last, "tool_calls")
        return frames

    def error_frame(self, error: ApiError, provider_status: int | None = None) -> bytes:
        problem, status = error.body.error, provider_status or error.status
        return sse({"error": {"code": problem.code, "message": problem.message, "status": status}})

    def _append(self, delta: Json, field: str, chunk: TextChunk | ReasoningChunk) -> None:
        """This stream can take nothing back, and has no blocks: a blank line stands between them."""
        if not chunk.text or chunk.change == "shortens":
            return
        separator = _SEPARATOR if chunk.change != "continues" and field in self._fields_begun else ""
        self._fields_begun.add(field)
        delta[field] = delta.get(field, "") + separator + chunk.text

    def _ending_frames(self, ending: EndingPart, notice: Json) -> bytes:
        ended, frames = ending.turn, b""
        error, usage = error_of(ended), _usage(ending.usage)
        # An error with nothing before it stands alone.
        if ending.completion and (self._streamed or not error):
            frames += self._chunk(notice, completion=ending.completion)
        if error:
            if self._streamed:
                frames += self._chunk(None if self._include_usage else {}, usage=usage)
            return frames + self.error_frame(error, ended.error.status if ended.error else None)
        if reason := self._why_cut_short(ending):
            frames += self._chunk(
                {"content": (_SEPARATOR if "content" in self._fields_begun else "") + reason}
            )
        return frames + self._last_frames(ending, ending.finish)

    def _why_cut_short(self, last: LastPart) -> str | None:
        """A client with tools is somebody's agent, which shows its user the text and nothing else."""
        if self._tools.schemas and isinstance(last, EndingPart) and last.turn.status != "completed":
            return last.turn.notice
        return None

    def _last_frames(self, last: LastPart, finish_reason: str) -> bytes:
        frames = self._chunk({}, finish_reason, turnkeeper=turn_details(self._session, last))
        if self._include_usage:
            frames += self._chunk(None, usage=_usage(last.usage))
        return frames + b"data: [DONE]\n\n"

    def _call(self, call: ToolRequested) -> Json:
        tool = self._tools.known_as(call.name)
        if tool.is_free_form:
            return {
                "id": call.call,
                "type": "custom",
                "custom": {"name": tool.name, "input": free_form_text(call.arguments)},
            }
        function = {"name": tool.name, "arguments": msgspec.json.encode(call.arguments).decode()}
        return {"id": call.call, "type": "function", "function": function}

    def _chunk(self, delta: Json | None, finish_reason: str | None = None, **fields: object) -> bytes:
        if delta is not None and not self._streamed:
            self._streamed, delta = True, {"role": "assistant", **delta}
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return sse({**self._head, "object": "chat.completion.chunk", "choices": choices, **fields})


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached_input},
    }
