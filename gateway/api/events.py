"""The route that reads a session's events, live or paged."""

import msgspec
from msgspec import Struct

from actors.session.core.events import Delta, Event, decode_event, public
from actors.session.follower import SessionGone, follow
from gateway.http.call import Call, sse
from gateway.http.errors import bad_request
from gateway.http.routes import Routes
from gateway.http.shapes import MAX_PAGE, PageSize, Position
from persistence.retry import retry_store

routes = Routes()


class EventsQuery(Struct):
    after: Position = 0
    limit: PageSize = MAX_PAGE


class EventPage(Struct):
    events: list[Event]
    last_seq: int


@routes.add("GET", "/v1/sessions/{session}/events", callers="user", on_unknown="warn")
async def get_events(call: Call, query: EventsQuery) -> EventPage | None:
    """A page of events or, with `Accept: text/event-stream`, a live stream that honours `Last-Event-ID`."""
    if call.wants_stream:
        await _stream(call, last_event_id(call, query.after))
        return None
    page = await call.store.read_log(call.session, query.after, min(query.limit, MAX_PAGE))
    if query.after > page.last_seq:
        raise SessionGone
    return EventPage([public(decode_event(entry)) for entry in page.entries], page.last_seq)


def last_event_id(call: Call, default: int) -> int:
    try:
        position: int = msgspec.convert(call.headers.get("last-event-id") or default, Position, strict=False)
    except msgspec.ValidationError:
        raise bad_request("Last-Event-ID: must be the seq of an event") from None
    return position


async def _stream(call: Call, after: int) -> None:
    # Until a session exists, nobody knows whose it will be.
    following = follow(call.store, call.session, after, must_exist=call.user is not None)
    async with following as follower, call.until_disconnect():
        frames = _frames(await follower.receive())
        await call.start_event_stream()
        try:
            while True:
                await call.write(frames)
                frames = _frames(await retry_store(follower.receive))
        except SessionGone:
            return


def _frames(items: list[Event | Delta]) -> bytes:
    return b"".join(sse(item, None if isinstance(item, Delta) else item.seq) for item in items)
