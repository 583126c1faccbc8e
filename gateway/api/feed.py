"""Routes for a backend that serves many sessions: the tenant's feed."""

from functools import partial

import msgspec
import trio
from msgspec import Struct

from actors.conversation import Json
from actors.session.core.events import decode_event
from actors.session.follower import POLL_INTERVAL_S
from actors.session.mailbox import feed_of
from gateway.api.events import EventsQuery, last_event_id
from gateway.http.call import Call, sse
from gateway.http.errors import ApiError
from gateway.http.routes import Routes
from gateway.http.shapes import MAX_PAGE
from persistence.address import SESSION
from persistence.bus import BATCH_BYTES
from persistence.logs import MAX_PAGE_BYTES, FeedEntry
from persistence.retry import retry_store

routes = Routes()


class Feed(Struct):
    events: list[Json]
    cursor: int
    last_cursor: int


@routes.add("GET", "/v1/events", callers="tenant", on_unknown="warn")
async def get_feed(call: Call, query: EventsQuery) -> Feed | None:
    """All the tenant's turn endings, approvals, drops and budget warnings, paged or live."""
    if not call.wants_stream:
        return await _read(call, query.after, min(query.limit, MAX_PAGE), MAX_PAGE_BYTES)
    async with call.store.subscribe(feed_of(call.tenant)) as nudges, call.until_disconnect():
        frames, cursor = await _read_frames(call, last_event_id(call, query.after))
        await call.start_event_stream()
        while True:
            await call.write(frames)
            if not frames:
                with trio.move_on_after(POLL_INTERVAL_S):
                    await nudges.receive()
            frames, cursor = await retry_store(partial(_read_frames, call, cursor))
    return None


async def _read_frames(call: Call, after: int) -> tuple[bytes, int]:
    page = await _read(call, after, MAX_PAGE, BATCH_BYTES)
    return b"".join(sse(event, event["cursor"]) for event in page.events), page.cursor


async def _read(call: Call, after: int, limit: int, max_bytes: int) -> Feed:
    """Only a page at the feed's end is empty, however many of its sessions have been erased."""
    while True:
        page = await call.store.read_feed(call.tenant, after, limit, max_bytes)
        if after and not page.trimmed_to <= after <= page.last_position:
            raise ApiError(410, "gone", "the feed no longer holds that cursor. Start again without one")
        if page.entries or page.read_to >= page.last_position:
            break
        after = page.read_to
    return Feed([_event(entry) for entry in page.entries], page.read_to, page.last_position)


def _event(entry: FeedEntry) -> Json:
    if entry.kind != SESSION:
        return {**msgspec.json.decode(entry.entry), "session": None, "cursor": entry.position}
    return {**msgspec.to_builtins(decode_event(entry.entry)), "session": entry.name, "cursor": entry.position}
