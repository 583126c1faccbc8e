"""Retells a message's turn in OpenAI's chat completions protocol. There is no I/O here."""

import time

from actors.conversation import Json, Usage
from actors.session.core import events
from actors.session.core.endings import Interrupt
from actors.session.core.events import Delta, Event, TurnEnded
from gateway.http.call import sse
from gateway.http.errors import ApiError

_SEPARATOR = "\n\n"
_FAILURE_STATUSES = {"provider_error": 502, "context_overflow": 400, "budget_exhausted": 429}


def final_error(status: int, code: str, message: str) -> ApiError:
    # OpenAI's clients would otherwise post the message again, although it was applied.
    return ApiError(status, code, message, {"x-should-retry": "false"})


class AppendOnlyText:
    """Turns text that a retry may replace into text for a stream that can take nothing back."""

    def __init__(self) -> None:
        self._step = 0
        self._pieces: list[str] = []
        self._length = 0
        self._any_sent = False

    def add(self, step: int, offset: int, text: str) -> str:
        """What is left to send. A retry that says the same is skipped; one that differs starts anew."""
        if not text:
            return ""
        separator = ""
        if step != self._step:
            self._step, self._pieces, self._length = step, [], 0
            separator = _SEPARATOR if self._any_sent else ""
        self._any_sent = True
        if offset < self._length:
            self._pieces = [sent := "".join(self._pieces)]
            overlap = sent[offset : offset + len(text)]
            if not text.startswith(overlap):
                self._pieces, self._length = [sent[:offset] + text], offset + len(text)
                return _SEPARATOR + self._pieces[0]
            text = text[len(overlap) :]
        if text:
            self._pieces.append(text)
            self._length += len(text)
        return separator + text


class CompletionReply:
    def __init__(self, message: str, session: str, agent: str, *, include_usage: bool) -> None:
        self.ended: TurnEnded | None = None
        self.message = message
        self._session = session
        self._turn: str | None = None
        self._head = {"id": f"chatcmpl-{message}", "created": int(time.time()), "model": agent}
        self._include_usage = include_usage
        self._text = AppendOnlyText()
        self._reasoning = AppendOnlyText()
        self._finish_reason = "stop"
        self._streamed = False
        self._decision: events.CompletionDecided | None = None

    @property
    def stopped(self) -> bool:
        return self.ended is not None and self.ended.source == "user_stop"

    def take(self, items: list[Event | Delta]) -> Json:
        """What these add to the answer, as a chunk's `delta`."""
        text = reasoning = ""
        notices = {(item.turn, item.step) for item in items if isinstance(item, events.CompletionDecided)}
        for item in items:
            match item:
                case events.MessageApplied(message=self.message):
                    self._turn = item.turn
                case events.MessageDropped(message=self.message):
                    raise final_error(409, "message_dropped", f"the message was dropped ({item.reason})")
                case Delta() if (item.turn, item.step) in notices:
                    pass  # It goes with the decision, since an error with nothing before it stands alone.
                case events.CompletionDecided(turn=self._turn):
                    self._decision = item
                case Delta(type="text.delta", turn=self._turn):
                    text += self._text.add(item.step, item.offset, item.text)
                case Delta(turn=self._turn):
                    reasoning += self._reasoning.add(item.step, item.offset, item.text)
                case events.ModelResponded(turn=self._turn):
                    text += self._text.add(item.step, 0, item.text)
                    self._finish_reason = "stop" if item.finish == "aborted" else item.finish
                case TurnEnded(turn=self._turn):
                    self.ended = item
        return {key: value for key, value in (("content", text), ("reasoning_content", reasoning)) if value}

    def whole(self) -> Json:
        assert self.ended
        if error := _error(self.ended):
            raise error
        message = {"role": "assistant", "content": self.ended.text}
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason}
        usage = _usage(self.ended.usage)
        return {
            **self._head,
            "object": "chat.completion",
            "choices": [choice],
            "usage": usage,
            **self._ending(),
        }

    def frames(self, delta: Json) -> bytes:
        frames = self._chunk(delta) if delta else b""
        if not (ended := self.ended):
            return frames
        usage = _usage(ended.usage)
        error = _error(ended)
        if (decision := self._decision) and (self._streamed or not error):
            notice = self._text.add(decision.step, 0, decision.notice or "")
            frames += self._chunk({"content": notice} if notice else {}, completion=decision)
        if error:
            if self._streamed:
                frames += self._chunk(None if self._include_usage else {}, usage=usage)
            return frames + error_frame(error, ended.error.status if ended.error else None)
        frames += self._chunk({}, self._finish_reason, **self._ending())
        return frames + (self._chunk(None, usage=usage) if self._include_usage else b"") + b"data: [DONE]\n\n"

    def _chunk(self, delta: Json | None, finish_reason: str | None = None, **fields: object) -> bytes:
        if delta is not None and not self._streamed:
            self._streamed, delta = True, {"role": "assistant", **delta}
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return sse({**self._head, "object": "chat.completion.chunk", "choices": choices, **fields})

    def _ending(self) -> Json:
        ended = self.ended
        assert ended
        details = {"session": self._session, "turn": ended.turn, "status": ended.status}
        return {"turnkeeper": details | {"exit_reason": ended.exit_reason, "notice": ended.notice}}


def error_frame(error: ApiError, provider_status: int | None = None) -> bytes:
    problem = error.body.error
    return sse(
        {
            "error": {
                "code": problem.code,
                "message": problem.message,
                "status": provider_status or error.status,
            }
        }
    )


def _error(ended: TurnEnded) -> ApiError | None:
    if ended.status == "failed":
        return final_error(
            _FAILURE_STATUSES.get(ended.exit_reason, 500), ended.exit_reason, ended.notice or ""
        )
    if ended.source and not Interrupt(ended.source).by_user:
        return final_error(504, ended.exit_reason, ended.notice or "")
    return None


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached_input},
    }
