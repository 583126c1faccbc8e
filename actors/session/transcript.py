"""The conversation as a chat page shows it: whole, with undo and rollback applied, in OpenAI's form."""

from base64 import b64encode
from collections.abc import Sequence
from contextlib import aclosing

import msgspec

from actors.conversation import AssistantMessage, Content, Json, ToolCall, UserMessage, text_of
from actors.session.core import events
from actors.session.log import SessionLog
from persistence.logs import MAX_PAGE_BYTES


async def read_transcript(log: SessionLog, before: int, limit: int) -> tuple[list[Json], int | None]:
    """About `limit` messages, and where the earlier ones end. A page never parts a call from its result."""
    newest_first: list[Json] = []
    results: dict[str, Json] = {}
    """Newest first. Each waits for its call, since an external agent may have said more in between."""
    size = 0
    async with aclosing(log.visible_before(before)) as visible:
        async for event in visible:
            if not (messages := await _messages(log, event)):
                continue
            if (len(newest_first) >= limit or size >= MAX_PAGE_BYTES) and not results:
                return newest_first[::-1], before
            if isinstance(event, events.ToolFinished):
                results[event.call] = messages[0]
            else:
                own = {call.id for call in event.calls} if isinstance(event, events.ModelResponded) else set()
                newest_first += [results.pop(call) for call in list(results) if call in own]
                newest_first += reversed(messages)
            size += len(msgspec.json.encode(messages))
            before = event.seq
    return newest_first[::-1], None


async def _messages(log: SessionLog, event: events.Event) -> list[Json]:
    match event:
        case events.MessageApplied() if event.text or event.content:
            role = "user" if event.origin in ("user", "job") else "system"
            message = {"role": role, "content": await _content(log, event.content or (event.text,))}
            return [message | {"name": event.sender} if event.sender else message]
        case events.ModelResponded():
            return _reply(event.text, event.calls)
        case events.ToolFinished():
            return [await _result(log, event.call, (event.output, *event.images))]
        case events.HistoryImported(item=UserMessage(content)):
            return [{"role": "user", "content": await _content(log, content)}]
        case events.HistoryImported(item=AssistantMessage(text, calls, results)):
            return _reply(text, calls) + [await _result(log, r.call, (r.output, *r.images)) for r in results]
    return []


async def _content(log: SessionLog, content: Content) -> str | list[Json]:
    if all(isinstance(part, str) for part in content):
        return text_of(content)
    parts: list[Json] = []
    for part in content:
        if isinstance(part, str):
            parts.append({"type": "text", "text": part})
        else:
            url = f"data:{part.media_type};base64,{b64encode(await log.image(part)).decode()}"
            parts.append({"type": "image_url", "image_url": {"url": url}})
    return parts


def _reply(text: str, calls: Sequence[ToolCall]) -> list[Json]:
    message: Json = {"role": "assistant", "content": text or None}
    if calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in calls
        ]
    return [message] if text or calls else []


async def _result(log: SessionLog, call: str, content: Content) -> Json:
    return {"role": "tool", "tool_call_id": call, "content": await _content(log, content)}
