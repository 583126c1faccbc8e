"""The tool calls of one run. They go by the agent's ids here."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from actors.conversation import ToolCall
from actors.engines.ag_ui import events
from actors.engines.ag_ui.messages import StepNote
from actors.engines.ag_ui.text import RunText
from actors.engines.external.errors import broke_protocol
from actors.engines.external.recorder import Recorder
from actors.tools.tool import Result


@dataclass
class StreamedCall:
    id: str
    name: str
    message: str | None
    first_fragment: str = ""
    """Known from the side. It may be streamed too."""
    fragments: list[str] = field(default_factory=list)
    is_settled: bool = False
    """It is on record, or known to be for us."""
    _open_braces: int | None = 0

    def add(self, fragment: str) -> bool:
        """True if that completes its arguments. They are parsed only once, when their braces first match."""
        self.fragments.append(fragment)
        if self._open_braces is None:
            return False
        self._open_braces += fragment.count("{") - fragment.count("}")
        if self._open_braces or "}" not in fragment:
            return False
        self._open_braces = None
        try:
            self.whole().parse_arguments()
        except ValueError:
            return False
        return True

    def whole(self) -> ToolCall:
        rest = "".join(self.fragments).removeprefix(self.first_fragment)
        return ToolCall(self.id, self.name, self.first_fragment + rest or "{}")


class Calls:
    def __init__(
        self, recorder: Recorder, text: RunText, our_tools: Collection[str], resumed: Mapping[str, ToolCall]
    ) -> None:
        self.recorded = dict(resumed)
        self.awaited = dict(resumed)
        """Recorded, and without the agent's result. It may announce one again as it resumes."""
        self.for_us: dict[str, StreamedCall] = {}
        """Of our tools. One is ours to run only if the run ends without its result."""
        self._recorder = recorder
        self._text = text
        self._our_tools = our_tools
        self._streaming: dict[str, StreamedCall] = {}
        self._chunked: str | None = None

    async def take(self, event: events.Event) -> None:
        """Is given every event, since any other ends a call that comes in chunks."""
        if self._chunked and not _continues(event, self._chunked):
            await self._end(self._chunked)
            self._chunked = None
        match event:
            case events.CallStart(call_id, name, message):
                self._recorder.count(event.first_fragment)
                await self._begin(StreamedCall(call_id, name, message, event.first_fragment))
            case events.CallArguments(call_id, fragment):
                await self._add_arguments(call_id, fragment)
            case events.CallChunk():
                call_id = self._chunked or await self._begin_chunked(event)
                await self._add_arguments(call_id, event.delta or "")
            case events.CallEnd(call_id) if call_id in self.recorded and call_id not in self._streaming:
                pass  # Its result came first.
            case events.CallEnd(call_id):
                await self._end(call_id)
            case events.CallResult(call_id):
                if call_id in self._streaming:
                    await self._end(call_id)
                await self.leave_to_agent(call_id)
            case events.RunFinished() if self._streaming:
                raise broke_protocol("RUN_FINISHED came in the middle of a call")

    async def leave_to_agent(self, call_id: str) -> None:
        """It deals with this call itself, even if it has a tool's name of ours."""
        if call := self.for_us.pop(call_id, None):
            await self._record(call)

    async def finish(self, call_id: str, output: str) -> None:
        """An agent may repeat a result that it was given, so an unknown id is no fault."""
        if recorded := self.awaited.pop(call_id, None):
            self._recorder.has_shown, self._text.has_answered = True, False
            await self._recorder.finish_call(recorded.id, Result(output))

    async def _begin(self, call: StreamedCall) -> None:
        if call.id in self._streaming or call.id in self.for_us:
            raise broke_protocol(f"the call {call.id!r} began twice")
        self._streaming[call.id] = call
        if call.id not in self.awaited:
            await self._recorder.begin_call(call.id, call.name)

    async def _begin_chunked(self, chunk: events.CallChunk) -> str:
        if not (chunk.tool_call_id and chunk.tool_call_name):
            raise broke_protocol("the first TOOL_CALL_CHUNK of a call lacks its id or its name")
        await self._begin(StreamedCall(chunk.tool_call_id, chunk.tool_call_name, chunk.parent_message_id))
        self._chunked = chunk.tool_call_id
        return chunk.tool_call_id

    async def _add_arguments(self, call_id: str, fragment: str) -> None:
        """A call in chunks has no end of its own, and the next event may come only once it has run."""
        self._recorder.count(fragment)
        if (call := self._streaming_call(call_id)).add(fragment):
            await self._settle(call)

    async def _end(self, call_id: str) -> None:
        await self._settle(self._streaming_call(call_id))
        del self._streaming[call_id]

    async def _settle(self, call: StreamedCall) -> None:
        if call.is_settled or call.id in self.awaited:
            return
        call.is_settled = True
        if call.name in self._our_tools:
            self.for_us[call.id] = call
        else:
            await self._record(call)

    async def _record(self, call: StreamedCall) -> None:
        text_message = self._text.end_step()
        note = StepNote(call.message or text_message).as_note()
        recorded = await self._recorder.record_call(call.whole(), note)
        self.recorded[call.id] = self.awaited[call.id] = recorded
        await self._recorder.start_call(recorded, await self._recorder.profile(recorded))

    def _streaming_call(self, call_id: str) -> StreamedCall:
        if call_id not in self._streaming:
            raise broke_protocol(f"the call {call_id!r} went on without TOOL_CALL_START")
        return self._streaming[call_id]


def _continues(event: events.Event, call_id: str) -> bool:
    return isinstance(event, events.CallChunk) and event.tool_call_id in (None, call_id)
