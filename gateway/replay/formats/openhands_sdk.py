"""The events of OpenHands' SDK."""

from collections.abc import Iterator
from typing import Any

import msgspec

from actors.tools.analysis.wordings import CallOutcome
from gateway.replay.formats.messages import text_of
from gateway.replay.formats.openhands import TERMINAL, polled_by, terminal_outcome
from gateway.replay.formats.prompts import task_in, users_words
from gateway.replay.recording import (
    Entry,
    Log,
    RecordedAnswer,
    RecordedCall,
    RecordedCompaction,
    RecordedEnding,
    RecordedPrompt,
    RecordedResult,
    Recording,
)


def recognises(event: object) -> bool:
    return isinstance(event, dict) and "source" in event and str(event.get("kind")).endswith("Event")


def read(log: Log) -> Recording:
    events = (msgspec.convert(event, dict[str, Any]) for event in log.events)
    return Recording(
        "openai", [entry for event in events for entry in _read_event(event)], tools=("terminal",)
    )


def _read_event(event: dict[str, Any]) -> Iterator[Entry]:
    match event:
        case {"kind": "MessageEvent", "source": "user", "llm_message": {"content": content}}:
            if words := users_words(text_of(content)):
                yield RecordedPrompt(task_in(words))
        case {"kind": "MessageEvent", "source": "agent", "llm_message": {"content": content}}:
            yield RecordedAnswer(text_of(content))
        case {"kind": "ActionEvent", "tool_name": "finish", "action": {"message": str(message)}}:
            yield RecordedAnswer(f"{text_of(event.get('thought'))}\n\n{message}".strip())
            yield RecordedEnding()
        case {"kind": "ActionEvent"}:
            reply = str(event.get("llm_response_id") or "")
            arguments = msgspec.convert(event.get("action") or {}, dict[str, Any])
            yield RecordedAnswer(text_of(event.get("thought")), reply)
            yield RecordedCall(
                _call_of(event), str(event["tool_name"]), arguments, reply, polled_by(arguments)
            )
        case {"kind": "ObservationEvent", "observation": dict(seen)}:
            output = text_of(seen.get("content") or seen.get("output"))
            failed = bool(seen.get("is_error") or seen.get("error"))
            outcome = terminal_outcome(seen)
            if failed and not (outcome and outcome.exit_code):
                outcome = CallOutcome("error")
            yield RecordedResult(_call_of(event), output, failed, outcome, TERMINAL)
        case {"kind": "AgentErrorEvent"}:
            yield RecordedResult(_call_of(event), text_of(event.get("error")), outcome=CallOutcome("error"))
        case {"kind": "UserRejectObservation"}:
            yield RecordedResult(_call_of(event), "", outcome=CallOutcome("denied"))
        case {"kind": "Condensation"}:
            yield RecordedCompaction()


def _call_of(event: dict[str, Any]) -> str:
    return str(event["tool_call_id"])
