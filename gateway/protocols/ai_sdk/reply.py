"""Replies as the chunks of a UI message stream."""

from collections.abc import Collection, Iterator

from actors.conversation import Json
from actors.offload import TimeSlice
from actors.session.log import SessionLog
from actors.session.view.parts import EndingPart
from gateway.http.call import sse
from gateway.http.errors import ApiError
from gateway.protocols.ai_sdk.messages import (
    metadata_of,
    notice_part,
    output_value,
    sent_file_part,
    steer_part,
)
from gateway.protocols.errors import error_of
from gateway.protocols.pages.parts import (
    Called,
    LastPart,
    Notice,
    Opening,
    Part,
    Returned,
    SentFile,
    Steer,
    Text,
    Waiting,
)

_DONE = b"data: [DONE]\n\n"
_FINISH_REASONS = {"length": "length", "content_filter": "content-filter"}


class MessageStream:
    def __init__(self, log: SessionLog, known_calls: Collection[str] = ()) -> None:
        self._log = log
        self._known_calls = known_calls
        self._step = _Step()

    def first_frames(self) -> bytes:
        return b""

    async def frames(self, parts: list[Part], position: int) -> bytes:
        chunks: list[Json] = []
        time_slice = TimeSlice()
        for part in parts:
            await time_slice.checkpoint()  # A tool's output is parsed.
            if isinstance(part, Steer):
                chunks += [*self._step.close(), await steer_part(self._log, part)]
            else:
                chunks += self._chunks(part)
        return b"".join(map(sse, chunks))

    def last_frames(self, last: LastPart | None) -> bytes:
        if isinstance(last, EndingPart) and (error := error_of(last.turn)):
            return self.error_frames(error)
        return sse({"type": "finish", "finishReason": _finish_reason(last)}) + _DONE

    def error_frames(self, error: ApiError) -> bytes:
        problem = error.body.error
        return sse({"type": "error", "errorText": problem.message, "code": problem.code}) + _DONE

    def _chunks(self, part: Part) -> Iterator[Json]:
        match part:
            case Opening():
                yield {"type": "start", "messageId": part.reply, "messageMetadata": metadata_of(None)}
            case Text():
                yield from self._step.write(part)
            case Called():
                yield from self._step.go_to(part.step)
                yield from self._step.end_block()
                yield _call(part.call, part.name, part.arguments, is_for_page=False)
            case Returned():
                yield from _outcome(part)
            case SentFile():
                yield sent_file_part(part)
            case Notice(kind="warning"):
                yield notice_part(part) | {"transient": True}
            case Notice():
                yield from self._step.close()
                yield notice_part(part)
            case _ if isinstance(part, LastPart):
                yield from self._questions(part) if isinstance(part, Waiting) else ()
                yield from self._step.close()
                yield {"type": "message-metadata", "messageMetadata": metadata_of(part)}

    def _questions(self, waiting: Waiting) -> Iterator[Json]:
        """Only now, so that the replay of a reply has the page run nothing twice."""
        for asked in waiting.approvals:
            yield {"type": "tool-approval-request", "toolCallId": asked.call, "approvalId": asked.approval}
        for call in waiting.calls:
            if call.call not in self._known_calls:
                yield _call(call.call, call.name, call.arguments, is_for_page=True)


class _Step:
    """The page's current step. `reset-step` empties all of it, so it keeps what must then be sent again."""

    def __init__(self) -> None:
        self._id: str | None = None
        self._held: dict[str, list[str]] = {}
        self._open_block: str | None = None

    def write(self, text: Text) -> Iterator[Json]:
        yield from self.go_to(text.step)
        if text.takes_back:
            self._held[text.kind], self._open_block = [text.text], None
            yield {"type": "reset-step"}
            for kind, pieces in sorted(self._held.items()):
                yield from self._append(kind, "".join(pieces))
        else:
            self._held.setdefault(text.kind, []).append(text.text)
            yield from self._append(text.kind, text.text)
        if text.is_last:
            yield from self.end_block()

    def go_to(self, step: str) -> Iterator[Json]:
        if step != self._id:
            yield from self.close()
            self._id = step
            yield {"type": "start-step"}

    def end_block(self) -> Iterator[Json]:
        if kind := self._open_block:
            self._open_block = None
            yield {"type": f"{kind}-end", "id": self._id}

    def close(self) -> Iterator[Json]:
        yield from self.end_block()
        if self._id:
            self._id, self._held = None, {}
            yield {"type": "finish-step"}

    def _append(self, kind: str, text: str) -> Iterator[Json]:
        if not text:
            return
        if kind != self._open_block:
            yield from self.end_block()
            self._open_block = kind
            yield {"type": f"{kind}-start", "id": self._id}
        yield {"type": f"{kind}-delta", "id": self._id, "delta": text}


def _call(call: str, name: str, arguments: Json, *, is_for_page: bool) -> Json:
    return {
        "type": "tool-input-available",
        "toolCallId": call,
        "toolName": name,
        "input": arguments,
        "providerExecuted": not is_for_page,
    }


def _outcome(returned: Returned) -> Iterator[Json]:
    result = returned.result
    about = {"toolCallId": result.call, "providerExecuted": True}
    if approval := returned.denial:
        yield {"type": "tool-approval-request", "toolCallId": result.call, "approvalId": approval}
        yield {"type": "tool-approval-response", "approvalId": approval, "approved": False}
        yield {"type": "tool-output-denied", "toolCallId": result.call}
    elif result.failed:
        yield {"type": "tool-output-error", "errorText": result.output, **about}
    else:
        yield {"type": "tool-output-available", "output": output_value(result.output), **about}


def _finish_reason(last: LastPart | None) -> str:
    if isinstance(last, Waiting):
        return "tool-calls"
    if not isinstance(last, EndingPart):
        return "other"
    if last.turn.status == "terminated":
        return "content-filter"
    return "interrupted" if last.turn.source else _FINISH_REASONS.get(last.finish, "stop")
