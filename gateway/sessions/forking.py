"""A new session that begins with another's conversation."""

from bisect import bisect_left
from contextlib import aclosing

import msgspec
from msgspec.structs import replace

from actors.conversation import AssistantMessage, Image, Item, ToolResult, Usage, UserMessage
from actors.files.prompting import shown_to_model
from actors.offload import offload
from actors.session.core.events import HistoryCompacted, HistoryImported, HistoryReplaced
from actors.session.core.mail import Message, Settings, decode_settings
from actors.session.log import END, SessionLog
from actors.session.transcript import Entry, EntryFold
from gateway.ingress import Ingress
from gateway.sessions.editing import NoSuchMessage
from persistence.actors import MAX_MAILBOX_BYTES, SETTINGS
from persistence.address import Address
from persistence.store import Store

MAX_MESSAGES, MAX_TEXT_BYTES = 50_000, 16 * 2**20
"""A fork is one post and one commit, and all else waits while those are encoded."""
_NO_RESULT = "The conversation was forked before this call had a result."
_Shortening = HistoryCompacted | HistoryReplaced


class TooLargeToFork(Exception):
    def __init__(self) -> None:
        super().__init__(
            f"a fork takes at most {MAX_MESSAGES:,} messages, {MAX_TEXT_BYTES // 2**20} MiB of text,"
            f" and {MAX_MAILBOX_BYTES // 2**20} MiB with its images"
        )


async def fork(store: Store, ingress: Ingress, source: Address, to: Address, before: str | None) -> None:
    """It has the conversation up to the message `before`, without that one."""
    head, copy = await store.head(source), _Copy(SessionLog(store, source))
    await copy.read(before)
    settings = decode_settings(await store.read_record(source, SETTINGS))
    start = Message("fork", (), "queue", already_said=True, forked=await offload(copy.events))
    await ingress.create_fork(
        to,
        start,
        copy.images,
        head,
        Settings(settings.instructions, settings.metadata, settings.tools, timezone=settings.timezone),
    )


class _Copy:
    def __init__(self, log: SessionLog) -> None:
        self.images: dict[str, bytes] = {}
        self._log = log
        self._newest_first: list[Entry] = []
        self._shortening: _Shortening | None = None
        self._text_bytes = self._image_bytes = 0

    async def read(self, before: str | None) -> None:
        fold = EntryFold()
        async with aclosing(self._log.visible_before(END)) as visible:
            async for event in visible:
                entry = fold.take(event)
                if before is not None:
                    before = None if entry and entry.id == before else before
                elif entry:
                    self._newest_first.append(entry)
                    await self._keep(entry.item, UserMessage(shown_to_model(entry.files)))
                elif isinstance(event, _Shortening) and not self._shortening:
                    self._shortening = event
                    await self._keep(*(event.pinned if isinstance(event, HistoryCompacted) else event.items))
        if before is not None:
            raise NoSuchMessage(f"the conversation has no message {before!r}")

    def events(self) -> tuple[HistoryImported | _Shortening, ...]:
        entries = self._newest_first[::-1]
        imports = [
            HistoryImported(_closed(one.item), one.id, one.sender, one.origin, one.files) for one in entries
        ]
        if not (shortening := self._shortening):
            return tuple(imports)
        # So that the model sees what it saw, and nobody pays for the summary again.
        keep_from = 1 + bisect_left(entries, shortening.keep_from, key=lambda entry: entry.event.seq)
        if isinstance(shortening, HistoryCompacted):
            shortening = replace(shortening, usage=Usage())
        return (*imports, replace(shortening, keep_from=keep_from))

    async def _keep(self, *items: Item) -> None:
        for item in items:
            self._text_bytes += len(msgspec.json.encode(item))
            self._require_room()
            for image in item.images:
                await self._keep_image(image)

    async def _keep_image(self, image: Image) -> None:
        if image.digest not in self.images:
            self.images[image.digest] = await self._log.image(image)
            self._image_bytes += len(self.images[image.digest])
            self._require_room()

    def _require_room(self) -> None:
        if (
            len(self._newest_first) > MAX_MESSAGES
            or self._text_bytes > MAX_TEXT_BYTES
            or self._text_bytes + self._image_bytes > MAX_MAILBOX_BYTES
        ):
            raise TooLargeToFork


def _closed(item: Item) -> Item:
    if not isinstance(item, AssistantMessage):
        return item
    results = {result.call: result for result in item.results}
    closed = (results.get(call.id) or ToolResult(call.id, _NO_RESULT, failed=True) for call in item.calls)
    return replace(item, results=tuple(closed))
