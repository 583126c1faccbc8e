"""Encodes a turn's parts in OpenAI's Responses protocol. There is no I/O here."""

import time
from itertools import count

import msgspec
import trio

from actors.conversation import Json, Usage
from actors.session.view.parts import CallerPart, EndingPart, Part, ReasoningChunk, TextChunk
from gateway.http.call import sse
from gateway.http.errors import ApiError
from gateway.protocols.errors import error_of
from gateway.protocols.placement import Placement
from gateway.protocols.response import LastPart, WholeResponse, turn_details
from gateway.protocols.responses.errors import stream_error
from gateway.protocols.responses.output_items import Output
from gateway.protocols.responses.request import RESPONSE_ID_PREFIX, ResponsesRequest
from gateway.protocols.tools import ClientTools

KEEP_ALIVE_INTERVAL_S = 10
_INCOMPLETE_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}


class ResponsesReply:
    holds_headers_back = False  # Codex takes a failure for an overflow only inside a stream.

    def __init__(self, placement: Placement, request: ResponsesRequest, tools: ClientTools) -> None:
        self._session = placement.address.name
        self._tools = tools
        self._output = Output(
            placement.response_id, self._emit, only_answer=request.text_format.type != "text"
        )
        self._response: Json = {
            "id": RESPONSE_ID_PREFIX + placement.response_id,
            "object": "response",
            "created_at": int(time.time()),
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": self._output.items,
            "usage": None,
            "model": request.model,
            "instructions": _encoded(request.instructions),
            "metadata": _encoded(request.metadata or {}),
            "parallel_tool_calls": request.parallel_tool_calls is not False,
            "previous_response_id": request.previous_response_id,
            "tool_choice": request.tool_choice or "auto",
            "tools": _encoded(request.tools or []),
        }
        self._sequence = count()
        self._unsent: list[bytes] = []
        self._sent_at = trio.current_time()
        self._emit_response("created")
        self._emit_response("in_progress")

    def whole(self, response: WholeResponse) -> Json:
        assert response.last
        self._output.add_reasoning(ReasoningChunk(0, "begins", response.reasoning))
        self._output.add_text(TextChunk(0, "begins", response.text))
        self._end(response.last)
        return self._response

    def frames(self, parts: list[Part]) -> bytes:
        for part in parts:
            match part:
                case TextChunk(ends_as="gate_notice"):
                    self._output.add_notice(part.text)
                case TextChunk():
                    self._output.add_text(part)
                case ReasoningChunk():
                    self._output.add_reasoning(part)
                case CallerPart() | EndingPart():
                    self._end(part)
        # Codex gives up on a stream without events, however many comments it has.
        if not self._unsent and trio.current_time() - self._sent_at >= KEEP_ALIVE_INTERVAL_S:
            self._emit_response("in_progress")
        return self._flush()

    def error_frame(self, error: ApiError) -> bytes:
        """The open item is left unfinished, so that a client that retries does not keep it."""
        self._conclude("failed", error=stream_error(error, None))
        return self._flush()

    def _end(self, last: LastPart) -> None:
        self._response |= {"usage": _usage(last.usage), "turnkeeper": turn_details(self._session, last)}
        if isinstance(last, CallerPart):
            for call in last.calls:
                self._output.add_call(call, self._tools.known_as(call.name))
            self._conclude("completed")
        elif error := error_of(last.turn):
            self._conclude("failed", error=stream_error(error, last.turn))
        elif last.turn.status == "completed" and (reason := _INCOMPLETE_REASONS.get(last.finish)):
            self._output.close(is_answer=True, is_cut=True)
            self._conclude("incomplete", incomplete_details={"reason": reason})
        else:
            if last.turn.notice:
                self._output.add_notice(last.turn.notice)
            self._output.close(is_answer=True)
            self._conclude("completed")

    def _conclude(self, status: str, **fields: object) -> None:
        self._response |= {"status": status, **fields}
        self._emit_response(status)

    def _emit_response(self, event: str) -> None:
        self._emit(event, {"response": self._response})

    def _emit(self, event: str, fields: Json) -> None:
        name = f"response.{event}"
        data = {"type": name, "sequence_number": next(self._sequence), **fields}
        self._unsent.append(b"event: %s\n%s" % (name.encode(), sse(data)))

    def _flush(self) -> bytes:
        frames, self._unsent = b"".join(self._unsent), []
        if frames:
            self._sent_at = trio.current_time()
        return frames


def _encoded(value: object) -> msgspec.Raw:
    """For what several events repeat of the request, which may be most of it."""
    return msgspec.Raw(msgspec.json.encode(value))


def _usage(usage: Usage) -> Json:
    """The two zeros are for counts that the protocol requires, and that we do not keep apart."""
    return {
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": usage.cached_input, "cache_write_tokens": 0},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.input + usage.output,
    }
