"""The route that gives a conversation as a chat page shows it."""

from base64 import b64encode
from collections.abc import Mapping
from functools import partial

from msgspec import Struct

from actors.conversation import Content, Json, UserMessage, images_of, text_of
from actors.session.log import END, SessionLog
from actors.session.transcript import Entry, read_page
from gateway.http.call import Call
from gateway.http.errors import bad_request
from gateway.http.routes import Routes
from gateway.http.shapes import MAX_PAGE, PageSize, Position, ReadTranscript, Transcript

routes = Routes()


class TranscriptQuery(Struct):
    before: Position = END
    limit: PageSize = MAX_PAGE
    format: str = "openai"


@routes.add("GET", "/v1/sessions/{session}/transcript", callers="user", on_unknown="warn")
async def get_transcript(
    call: Call, query: TranscriptQuery, formats: Mapping[str, ReadTranscript]
) -> Transcript:
    """The newest messages, oldest first. Pass `next` as `before` for earlier ones."""
    readers = {"openai": _read, **formats}
    if not (read := readers.get(query.format)):
        raise bad_request(f"format: choose from {', '.join(readers)}")
    return await read(call, query.before, min(query.limit, MAX_PAGE))


async def _read(call: Call, before: int, limit: int) -> Transcript:
    log = SessionLog(call.store, call.session)
    return Transcript(*await read_page(log, before, limit, partial(_messages, log)))


async def _messages(log: SessionLog, entry: Entry) -> list[Json]:
    files = {"files": [file.without_text() for file in entry.files]} if entry.files else {}
    if isinstance(item := entry.item, UserMessage):
        role = "user" if entry.is_users else "system"
        said = {
            "id": entry.id,
            "role": role,
            "content": await _content(log, (*item.content, *images_of(entry.files))),
            **files,
        }
        return [said | {"name": entry.sender} if entry.sender else said]
    reply: Json = {"id": entry.id, "role": "assistant", "content": item.text or None, **files}
    if item.calls:
        reply["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in item.calls
        ]
    results = [
        {
            "id": f"{entry.id}-{result.call}",
            "role": "tool",
            "tool_call_id": result.call,
            "content": await _content(log, (result.output, *result.images)),
        }
        for result in item.results
    ]
    return [reply, *results] if item.text or item.calls else []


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
