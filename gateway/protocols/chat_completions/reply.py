"""Encodes a turn's parts in OpenAI's chat completions protocol. There is no I/O here."""

import time

from actors.conversation import Json, Usage
from actors.session.core.events import TurnEnded
from actors.session.view.parts import EndingPart, Part, ReasoningChunk, TextChunk
from gateway.http.call import sse
from gateway.http.errors import ApiError
from gateway.protocols.errors import error_of

_SEPARATOR = "\n\n"


class CompletionReply:
    def __init__(self, message: str, session: str, agent: str, *, include_usage: bool) -> None:
        self._session = session
        self._head = {"id": f"chatcmpl-{message}", "created": int(time.time()), "model": agent}
        self._include_usage = include_usage
        self._fields_begun: set[str] = set()
        self._streamed = False

    def whole(self, ending: EndingPart) -> Json:
        if error := error_of(ending.turn):
            raise error
        message = {"role": "assistant", "content": ending.turn.text}
        return {
            **self._head,
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": ending.finish}],
            "usage": _usage(ending.turn.usage),
            "turnkeeper": self._details(ending.turn),
        }

    def frames(self, parts: list[Part]) -> bytes:
        delta: Json = {}
        notice: Json = {}
        ending = None
        for part in parts:
            if isinstance(part, TextChunk):
                self._append(notice if part.ends_as == "gate_notice" else delta, "content", part)
            elif isinstance(part, ReasoningChunk):
                self._append(delta, "reasoning_content", part)
            elif isinstance(part, EndingPart):
                ending = part
        frames = self._chunk(delta) if delta else b""
        return frames + self._last_frames(ending, notice) if ending else frames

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

    def _last_frames(self, ending: EndingPart, notice: Json) -> bytes:
        ended, frames = ending.turn, b""
        error, usage = error_of(ended), _usage(ended.usage)
        # An error with nothing before it stands alone.
        if ending.completion and (self._streamed or not error):
            frames += self._chunk(notice, completion=ending.completion)
        if error:
            if self._streamed:
                frames += self._chunk(None if self._include_usage else {}, usage=usage)
            return frames + self.error_frame(error, ended.error.status if ended.error else None)
        frames += self._chunk({}, ending.finish, turnkeeper=self._details(ended))
        if self._include_usage:
            frames += self._chunk(None, usage=usage)
        return frames + b"data: [DONE]\n\n"

    def _chunk(self, delta: Json | None, finish_reason: str | None = None, **fields: object) -> bytes:
        if delta is not None and not self._streamed:
            self._streamed, delta = True, {"role": "assistant", **delta}
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return sse({**self._head, "object": "chat.completion.chunk", "choices": choices, **fields})

    def _details(self, ended: TurnEnded) -> Json:
        return {
            "session": self._session,
            "turn": ended.turn,
            "status": ended.status,
            "exit_reason": ended.exit_reason,
            "notice": ended.notice,
        }


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached_input},
    }
