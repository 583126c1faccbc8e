"""Our conversation as AG-UI's messages. Each step of a reply is one, under its id in our own transcript."""

import msgspec

from actors.conversation import Json, text_of
from actors.offload import TimeSlice
from actors.session.log import SessionLog
from gateway.protocols.pages.attachments import PageFile, shown_parts
from gateway.protocols.pages.parts import Called, Notice, Returned, SentFile, Steer, Text, UsersMessage
from gateway.protocols.pages.transcript import MessageAndReply

ACTIVITY_TYPES = ("notice", "file")


async def messages_of(log: SessionLog, exchange: MessageAndReply) -> list[Json]:
    messages = [await _said(log, exchange.said)] if exchange.said else []
    steps: dict[str, Json] = {}
    time_slice = TimeSlice()
    for part in exchange.parts:
        await time_slice.checkpoint()
        if isinstance(part, Text | Called) and part.step not in steps:
            steps[part.step] = {"id": part.step, "role": "assistant"}
            messages.append(steps[part.step])
        match part:
            case Text():
                steps[part.step]["content"] = part.text
            case Called():
                function = {"name": part.name, "arguments": arguments_of(part)}
                call = {"id": part.call, "type": "function", "function": function}
                steps[part.step].setdefault("toolCalls", []).append(call)
            case Returned(result=result):
                message = {"id": result_id(part), "role": "tool", "toolCallId": result.call}
                failure = {"error": result.output} if result.failed else {}
                messages.append({**message, "content": result.output, **failure})
            case Steer():
                messages.append(await _said(log, part.said))
            case SentFile() | Notice(kind="stop" | "error"):
                name, activity = activity_of(part)
                messages.append({"id": name, "role": "activity", **activity})
    return messages


def arguments_of(called: Called) -> str:
    return msgspec.json.encode(called.arguments).decode()


def result_id(returned: Returned) -> str:
    return f"{returned.step}-{returned.result.call}"


def activity_of(part: SentFile | Notice) -> tuple[str, Json]:
    """An assistant's message has only text, so these stand beside it."""
    if isinstance(part, Notice):
        return part.id, {"activityType": "notice", "content": part.as_json}
    file = PageFile.of(part.file)
    content = {"url": file.url, "mimeType": file.media_type, "filename": file.name}
    return part.file.id, {"activityType": "file", "content": content}


async def _said(log: SessionLog, message: UsersMessage) -> Json:
    parts = await shown_parts(log, message)
    is_plain = all(isinstance(part, str) for part in parts)
    content = text_of(message.content) if is_plain else list(map(_part, parts))
    return {"id": message.id, "role": "user", "content": content}


def _part(part: str | PageFile) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    kind = (part.media_type or "").partition("/")[0]
    source, value = ("data", part.url.partition(",")[2]) if part.is_inline else ("url", part.url)
    return {
        "type": kind if kind in ("image", "audio", "video") else "document",
        "source": {"type": source, "value": value, "mimeType": part.media_type},
        **({"metadata": {"filename": part.name}} if part.name else {}),
    }
