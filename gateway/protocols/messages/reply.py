"""Encodes a turn's parts in Anthropic's Messages protocol. There is no I/O here."""

from collections.abc import Iterator

import msgspec

from actors.conversation import Json, Usage
from actors.session.core.events import ToolRequested
from actors.session.view.parts import CallerPart, EndingPart, Part, ReasoningChunk, TextChunk
from gateway.http.call import sse
from gateway.http.errors import ApiError
from gateway.protocols.errors import error_of
from gateway.protocols.messages.errors import error_body
from gateway.protocols.messages.request import MessagesRequest
from gateway.protocols.placement import Placement
from gateway.protocols.response import LastPart, WholeResponse, turn_details
from gateway.protocols.tools import ClientTools

_CUT_SHORT = {"length": "max_tokens", "content_filter": "refusal"}


class MessageReply:
    holds_headers_back = True

    def __init__(self, placement: Placement, request: MessagesRequest, tools: ClientTools) -> None:
        self._session = placement.address.name
        self._head = {
            "id": f"msg_{placement.response_id}",
            "type": "message",
            "role": "assistant",
            "model": request.model,
        }
        self._shows_thinking = request.shows_thinking
        self._tools = tools
        self._has_started = False
        self._index = -1
        self._open_block: tuple[str, int | None] | None = None
        """Its type, and the step that it belongs to."""

    def whole(self, response: WholeResponse) -> Json:
        last = response.last
        assert last
        content = [_thinking(response.reasoning)] if self._shows_thinking and response.reasoning else []
        content += (_text(text) for text in (response.text, _notice(last)) if text)
        content += map(self._tool_use, response.calls)
        return {**self._head, "content": content, **_stop(last), **self._accounts(last)}

    def frames(self, parts: list[Part]) -> bytes:
        events = [event for part in parts for event in self._events(part)]
        if not self._has_started:
            self._has_started = True
            empty: Json = {
                "content": [],
                "stop_reason": None,
                "stop_sequence": None,
                "usage": _usage(Usage()),
            }
            events.insert(0, {"type": "message_start", "message": {**self._head, **empty}})
        return b"".join(map(_frame, events if parts or events else [{"type": "ping"}]))

    def error_frame(self, error: ApiError) -> bytes:
        return _frame(error_body(error))

    def _events(self, part: Part) -> Iterator[Json]:
        if isinstance(part, TextChunk):
            yield from self._chunk(part, _text(""))
        elif isinstance(part, ReasoningChunk) and self._shows_thinking:
            yield from self._chunk(part, _thinking(""))
        elif isinstance(part, EndingPart) and (error := error_of(part.turn)):
            yield error_body(error)
        elif isinstance(part, LastPart):
            yield from self._ending(part)

    def _chunk(self, chunk: TextChunk | ReasoningChunk, empty: Json) -> Iterator[Json]:
        """This stream can take nothing back, so what a retry says instead is a new block."""
        if not chunk.text or chunk.change == "shortens":
            return
        kind = empty["type"]
        if chunk.change != "continues" or self._open_block != (kind, chunk.step):
            yield from self._open(empty, chunk.step)
        yield self._delta({"type": f"{kind}_delta", kind: chunk.text})

    def _ending(self, last: LastPart) -> Iterator[Json]:
        if notice := _notice(last):
            yield from self._open(_text(""))
            yield self._delta({"type": "text_delta", "text": notice})
        for call in last.calls if isinstance(last, CallerPart) else ():
            yield from self._open(self._tool_use(call) | {"input": {}})
            arguments = msgspec.json.encode(call.arguments).decode()
            yield self._delta({"type": "input_json_delta", "partial_json": arguments})
        yield from self._close()
        yield {"type": "message_delta", "delta": _stop(last), **self._accounts(last)}
        yield {"type": "message_stop"}

    def _open(self, block: Json, step: int | None = None) -> Iterator[Json]:
        yield from self._close()
        self._index += 1
        self._open_block = block["type"], step
        yield {"type": "content_block_start", "index": self._index, "content_block": block}

    def _delta(self, delta: Json) -> Json:
        return {"type": "content_block_delta", "index": self._index, "delta": delta}

    def _close(self) -> Iterator[Json]:
        if self._open_block:
            self._open_block = None
            yield {"type": "content_block_stop", "index": self._index}

    def _tool_use(self, call: ToolRequested) -> Json:
        name = self._tools.known_as(call.name).name
        return {"type": "tool_use", "id": call.call, "name": name, "input": call.arguments}

    def _accounts(self, last: LastPart) -> Json:
        return {"usage": _usage(last.usage), "turnkeeper": turn_details(self._session, last)}


def _frame(event: Json) -> bytes:
    return b"event: %s\n%s" % (event["type"].encode(), sse(event))


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _thinking(text: str) -> Json:
    """It needs no signature: what the model wants back is kept on our side."""
    return {"type": "thinking", "thinking": text, "signature": ""}


def _stop_reason(last: LastPart) -> str:
    if isinstance(last, CallerPart):
        return "tool_use"
    return _CUT_SHORT.get(last.finish, "end_turn") if last.turn.status == "completed" else "end_turn"


def _stop(last: LastPart) -> Json:
    return {"stop_reason": _stop_reason(last), "stop_sequence": None}


def _notice(last: LastPart) -> str | None:
    """Unless the stop reason says it."""
    return last.turn.notice if isinstance(last, EndingPart) and _stop_reason(last) == "end_turn" else None


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": max(0, usage.input - usage.cached_input),
        "cache_read_input_tokens": usage.cached_input,
        "cache_creation_input_tokens": 0,
        "output_tokens": usage.output,
    }
