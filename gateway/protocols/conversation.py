"""A client's conversation in our own form, whichever protocol it came in. There is no I/O here."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from actors.conversation import AssistantMessage, Content, Image, Item, ToolCall, ToolResult, UserMessage
from actors.session.core.mail import CallResult
from actors.session.items import with_unique_ids
from actors.text import keep_ends, without_spaces
from actors.tools.tool import MAX_OUTPUT_BYTES
from gateway.http.errors import bad_request

MAX_MESSAGES = 10_000
MAX_CALLS = 10_000


class Conversation:
    """A protocol adds each piece as it reads it, then calls `close`. `where` names the piece in a refusal."""

    def __init__(self, *, is_partial: bool = False) -> None:
        """One that `is_partial` follows what we hold, so it may begin with results."""
        self.items: list[Item] = []
        self.images: dict[str, bytes] = {}
        """By digest. A protocol puts them here as it reads them."""
        self.results: dict[str, CallResult] = {}
        """Of the last reply's calls."""
        self.system_text = ""
        """The end of the request's instructions, if that also holds for the responses that follow it."""
        self._is_partial = is_partial
        self._first_results: list[CallResult] = []
        self._texts: list[str] = []
        self._calls: dict[str, ToolCall] = {}
        self._call_count = 0
        self._in_reply = False
        self._where = ""
        self._last_typed = 0

    def add_user(self, content: Content, *, is_instruction: bool = False) -> None:
        """An instruction is a system or developer message in the midst of the conversation."""
        if content:
            self._end_reply()
            if not is_instruction:
                self._last_typed = len(self.items)
            self.items.append(UserMessage(content))

    def add_text(self, text: str) -> None:
        """The assistant's. Neighbouring texts and calls are one reply."""
        if text.strip():
            self._begin_reply()
            self._texts.append(text)

    def add_call(self, call: ToolCall, where: str) -> None:
        self._begin_reply()
        if call.id in self._calls:
            raise bad_request(f"{where}: each tool call needs its own id")
        self._call_count += 1
        if self._call_count > MAX_CALLS:
            raise bad_request(f"{where}: a request has at most {MAX_CALLS:,} tool calls")
        self._calls[call.id], self._where = call, where

    def add_result(self, result: CallResult, where: str) -> None:
        follows_ours = self._is_partial and not (self.items or self._in_reply)
        if not (follows_ours or result.call in self._calls) or result.call in self.results:
            raise bad_request(f"{where}: a tool result without its call ({result.call[:100]!r})")
        self.results[result.call] = result
        if follows_ours:
            self._first_results.append(result)

    def close(self, field: str) -> None:
        self._end_reply()
        last = self.items[-1] if self.items else None
        if not (isinstance(last, UserMessage) or self.results):
            raise bad_request(f"{field}: the last one must be the user's, or a tool result")

    @property
    def said_from(self) -> int:
        """Where the user messages at the end begin: those that follow the last reply."""
        index = len(self.items)
        while index and isinstance(self.items[index - 1], UserMessage):
            index -= 1
        return index

    @property
    def new_message(self) -> Content:
        """The user's last, and the instructions after it. One before it may have had no reply."""
        return joined(self.items[max(self.said_from, self._last_typed) :])

    def latest_images(self) -> dict[str, bytes]:
        """Those of the last results, and of what was said after them."""
        said = (part for part in joined(self.items[self.said_from :]) if isinstance(part, Image))
        images = (*said, *(image for result in self.results.values() for image in result.images))
        return {image.digest: self.images[image.digest] for image in images}

    def after(self, earlier: Sequence[Item], images: Mapping[str, bytes]) -> list[Item]:
        """For a partial one: what comes before its items, with its first results in their place."""
        self.images |= images
        items = list(earlier)
        if items and isinstance(reply := items[-1], AssistantMessage):
            given = {result.call: result for result in (*reply.results, *map(_stored, self._first_results))}
            if given.keys() != {call.id for call in reply.calls}:
                raise bad_request(
                    "each call of the previous response needs one result, and there can be no other"
                )
            items[-1] = replace(reply, results=tuple(given[call.id] for call in reply.calls))
        return items

    def _begin_reply(self) -> None:
        if self.results:
            self._end_reply()
            self.results = {}
        self._in_reply = True

    def _end_reply(self) -> None:
        if not self._in_reply:
            return
        for missing in self._calls.keys() - self.results.keys():
            raise bad_request(
                f"{self._where}: the tool call {missing[:100]!r} needs one result right after it"
            )
        stored = tuple(_stored(self.results[call]) for call in self._calls)
        self.items.append(AssistantMessage("\n\n".join(self._texts), tuple(self._calls.values()), stored))
        self._texts, self._calls, self._in_reply = [], {}, False


def _stored(result: CallResult) -> ToolResult:
    return ToolResult(result.call, result.output, bool(result.failed), result.images)


def joined(messages: Sequence[Item]) -> Content:
    return tuple(part for message in messages if isinstance(message, UserMessage) for part in message.content)


def importable(items: Sequence[Item]) -> tuple[Item, ...]:
    """With call ids that are unique, and that every provider takes. Long outputs lose their middle."""
    imported: list[Item] = []
    taken: set[str] = set()
    for item in items:
        if isinstance(item, AssistantMessage) and item.calls:
            item = with_unique_ids(item, taken)
            taken.update(call.id for call in item.calls)
            pairs = zip(item.calls, item.results, strict=True)
            results = (
                replace(
                    result, call=call.id, output=keep_ends(result.output, MAX_OUTPUT_BYTES) or "[No output.]"
                )
                for call, result in pairs
            )
            item = replace(item, results=tuple(results))
        imported.append(item)
    return tuple(imported)


def prefix_digests(items: Sequence[Item], seed: str) -> list[str]:
    """For each length from 0 on, a digest of that many items, however they were spelled."""
    digest = hashlib.blake2b(seed.encode(), digest_size=16)
    digests = [digest.hexdigest()]
    for item in items:
        digest.update("".join(_essence(item)).encode())
        digests.append(digest.hexdigest())
    return digests


def _essence(item: Item) -> Iterator[str]:
    """Clients tidy a call's arguments before they send it back, so its id stands for it."""
    if isinstance(item, UserMessage):
        yield "\0user"
        yield from (part.strip() if isinstance(part, str) else f"\0{part.digest}" for part in item.content)
    else:
        yield "\0assistant" + without_spaces(item.text)
        for result in item.results:
            yield f"\0{result.call}\0"
            yield result.output.strip()
