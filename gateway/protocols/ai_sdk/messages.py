"""Our conversation as `UIMessage`s.

The SDK leaves a call alone if it is `providerExecuted`. So all are, but those that wait for the page.
"""

from contextlib import suppress
from typing import Any

import msgspec

from actors.conversation import Json, is_too_deep
from actors.offload import TimeSlice
from actors.session.log import SessionLog
from actors.session.view.parts import EndingPart
from gateway.protocols.pages.attachments import PageFile, shown_parts
from gateway.protocols.pages.parts import (
    Called,
    LastPart,
    Notice,
    Returned,
    SentFile,
    Steer,
    Superseded,
    Text,
    UsersMessage,
    Waiting,
)
from gateway.protocols.pages.transcript import MessageAndReply


async def messages_of(log: SessionLog, exchange: MessageAndReply) -> list[Json]:
    messages: list[Json] = []
    if said := exchange.said:
        messages.append({"id": said.id, "role": "user", "parts": await _said(log, said)})
    if exchange.parts or exchange.is_open:
        reply: Json = {"id": exchange.reply, "role": "assistant", "parts": await _reply(log, exchange)}
        last = next((part for part in exchange.parts[-1:] if isinstance(part, LastPart)), None)
        messages.append(reply | {"metadata": metadata_of(last)} if last or exchange.is_open else reply)
    return messages


async def _reply(log: SessionLog, exchange: MessageAndReply) -> list[Json]:
    parts: list[Json] = []
    calls: dict[str, Json] = {}
    step, time_slice = None, TimeSlice()
    for part in exchange.parts:
        await time_slice.checkpoint()
        if isinstance(part, Text | Called) and part.step != step:
            step = part.step
            parts.append({"type": "step-start"})
        match part:
            case Text():
                parts.append({"type": "text", "text": part.text, "state": "done"})
            case Called():
                calls[part.call] = _call(part)
                parts.append(calls[part.call])
            case Returned():
                calls[part.result.call] |= _outcome(part)
            case SentFile():
                parts.append(sent_file_part(part))
            case Steer():
                parts.append(await steer_part(log, part))
            case Notice() if part.kind != "warning":
                parts.append(notice_part(part))
            case Waiting():
                for requested in part.calls:
                    calls[requested.call]["providerExecuted"] = False
                for asked in part.approvals:
                    calls[asked.call] |= {"state": "approval-requested", "approval": {"id": asked.approval}}
    return parts


def _call(called: Called) -> Json:
    return {
        "type": f"tool-{called.name}",
        "toolCallId": called.call,
        "state": "input-available",
        "input": called.arguments,
        "providerExecuted": True,
    }


def _outcome(returned: Returned) -> Json:
    if returned.denial:
        return {"state": "output-denied", "approval": {"id": returned.denial, "approved": False}}
    if returned.result.failed:
        return {"state": "output-error", "errorText": returned.result.output}
    return {"state": "output-available", "output": output_value(returned.result.output)}


def output_value(output: str) -> Any:
    """A page draws a tool's output from its fields, and wants back the object that its own tool gave."""
    with suppress(msgspec.DecodeError, RecursionError):
        if not is_too_deep(value := msgspec.json.decode(output, type=Json | list[Any])):
            return value
    return output


async def _said(log: SessionLog, message: UsersMessage) -> list[Json]:
    return [
        {"type": "text", "text": part} if isinstance(part, str) else _file(part)
        for part in await shown_parts(log, message)
    ]


def _file(file: PageFile) -> Json:
    part = {"type": "file", "url": file.url, "mediaType": file.media_type}
    return part | {"filename": file.name} if file.name else part


def sent_file_part(sent: SentFile) -> Json:
    """The SDK keeps no `filename` from a stream."""
    part = _file(PageFile.of(sent.file))
    part["providerMetadata"] = {"turnkeeper": {"filename": part.pop("filename")}}
    return part


async def steer_part(log: SessionLog, steer: Steer) -> Json:
    return {"type": "steering-message", "id": steer.said.id, "parts": await _said(log, steer.said)}


def notice_part(notice: Notice) -> Json:
    return {"type": "data-notice", "id": notice.id, "data": notice.as_json}


def metadata_of(last: LastPart | None) -> Json:
    match last:
        case EndingPart(ended):
            return {"status": ended.status, "exitReason": ended.exit_reason, "turn": ended.turn}
        case Superseded():
            return {"status": "superseded"}
    return {"status": "waiting" if last else "running"}
