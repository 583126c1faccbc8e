"""Runs an agent that serves AG-UI over HTTP."""

import secrets
from collections.abc import Mapping, Sequence
from http.client import responses

import httpx2
import msgspec
import trio

from actors.conversation import AssistantMessage, Json, ToolCall
from actors.engines.ag_ui.events import decode_event
from actors.engines.ag_ui.messages import PROTOCOL, StepIds, messages_of
from actors.engines.ag_ui.run import Run
from actors.engines.ag_ui.thread import Question, StoredThread, answer_to
from actors.engines.common.tool_calls import run_open_calls
from actors.engines.external.errors import RunFailed, broke_protocol
from actors.engines.external.recorder import Recorder, note_in
from actors.http.client import Connections, NotConnected
from actors.http.reader import HttpError, HttpHead, Reader
from actors.models.errors import ModelError, retry_after_s
from actors.models.event_stream import EventStream
from actors.redaction import Redactor
from actors.session.core.events import ApprovalResolved
from actors.session.core.inputs import SuspendingTurn
from actors.tools.tool import Result

_WAIT_FOR_CLOSE_S = 0.05
_PROBE_TIMEOUT_S = 15


class AgUiClient:
    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self.redactor = Redactor((), {}, headers)
        self._url = httpx2.URL(url)
        self._server = self._url.netloc.decode()
        self._connections = Connections(self._url)
        self._headers = {"content-type": "application/json", "accept": "text/event-stream"} | {
            name.lower(): value for name, value in headers.items()
        }

    def close(self) -> None:
        self._connections.close()

    async def run(self, recorder: Recorder) -> None:
        turn = recorder.turn
        thread = await StoredThread.recall(turn)
        questions = thread.value.questions
        with turn.clocks.paused():
            toolbox = await recorder.agent.tools.toolbox(turn)
        resume = await _answers(questions, recorder)
        if _last_step_is_for_us(recorder):
            await run_open_calls(turn, recorder.hooks, toolbox.tools)
        if not resume:
            await recorder.give_up_calls("its run was lost")
        await recorder.check_limits()

        setup, context = await turn.caller_setup(), await turn.context()
        instructions = (
            recorder.agent.system,
            toolbox.instructions,
            turn.settings.instructions,
            setup.instructions,
        )
        tools = [tool.schema for tool in toolbox.tools.values()]
        prompt = await recorder.begin("\n\n".join(filter(None, instructions)), tools, reads_steers=not resume)
        asker = {name: getattr(context, name) for name in ("tenant", "session", "turn", "sender", "metadata")}
        body = {
            "threadId": thread.value.id,
            "runId": f"run_{secrets.token_hex(12)}",
            "state": {} if thread.value.state is None else thread.value.state,
            "messages": messages_of(prompt, turn.history.marks, {question.call.id for question in questions}),
            "tools": tools,
            "context": [],
            "forwardedProps": {"turnkeeper": asker},
        }
        request = msgspec.json.encode(body | ({"resume": resume} if resume else {}))
        run = Run(recorder, thread, toolbox.tools, _calls_of_this_turn(recorder) if resume else {})
        if resume:
            await recorder.forbid_repeat()
        thread.value.questions = []
        await thread.save()
        try:
            await self._follow(request, run, recorder)
        except NotConnected as error:
            thread.value.questions = questions
            await thread.save()
            raise RunFailed(f"cannot connect to {self._server}: {error}", retryable=True) from None
        except RunFailed:
            recorder.has_shown |= bool(resume)  # What was approved may have run.
            raise
        assert run.finished
        await run.end(run.finished)

    async def probe(self) -> str:
        """AG-UI has no request but a run. An invalid one starts none, and is refused in a known way."""
        try:
            with trio.fail_after(_PROBE_TIMEOUT_S):
                async with self._connections.send("POST", self._url.raw_path, self._headers, b"{}") as (
                    head,
                    reader,
                ):
                    if head.status not in (200, 400, 422):
                        raise await _refusal(head, reader)
        except (HttpError, trio.TooSlowError) as error:
            raise RunFailed(f"cannot reach {self._server}: {str(error) or 'timed out'}") from None
        return f"{self._server} answers. No run was started"

    async def _follow(self, request: bytes, run: Run, recorder: Recorder) -> None:
        try:
            async with self._connections.send("POST", self._url.raw_path, self._headers, request) as (
                head,
                reader,
            ):
                if head.status >= 300:
                    raise await _refusal(head, reader)
                if "text/event-stream" not in (kind := head.headers.get("content-type", "")):
                    raise broke_protocol(f"it answered with {kind[:80]!r}, not with an event stream")
                await _read_events(reader, run, recorder)
        except NotConnected:
            raise
        except HttpError as error:
            if not run.finished:
                raise RunFailed(f"the connection to {self._server} broke: {error}", retryable=True) from None
        except ModelError:
            raise broke_protocol("it sent an event of more than 16 MiB") from None
        if not run.finished:
            raise RunFailed("its stream ended before RUN_FINISHED", retryable=True)


async def _read_events(reader: Reader, run: Run, recorder: Recorder) -> None:
    stream, clocks = EventStream(), recorder.turn.clocks
    while reader.in_body and not run.finished:
        chunk = await reader.body()
        clocks.alive()
        for _, data in stream.feed(chunk if reader.in_body else chunk + b"\n\n"):
            if data and not run.finished and (event := decode_event(data)):
                clocks.progressed()
                await run.take(event)
    with trio.move_on_after(_WAIT_FOR_CLOSE_S):  # So that the connection can be used again.
        while reader.in_body:
            await reader.body()


async def _refusal(head: HttpHead, reader: Reader) -> RunFailed:
    said = (await reader.body() if reader.in_body else b"")[:2000].decode(errors="replace").strip()
    return RunFailed(
        said or responses.get(head.status, "no reason given"),
        status=head.status,
        retryable=head.status in (408, 429) or head.status >= 500,
        retry_after_s=retry_after_s(head.headers),
    )


async def _answers(questions: Sequence[Question], recorder: Recorder) -> list[Json]:
    """Suspends the turn for each that has no answer yet."""
    if not questions:
        return []
    resolved = (event for event in await recorder.turn.events() if isinstance(event, ApprovalResolved))
    approved = {event.call: event.approved for event in resolved}
    for question in questions:
        call, stored = question.call, recorder.open_call(question.call.id)
        if stored and stored.approval:
            await recorder.turn.report(SuspendingTurn())
        elif stored and not stored.approved:
            await recorder.ask(call, recorder.profile(call), suspends=True)
        elif stored and question.is_stand_in:
            await recorder.finish_call(call.id, Result("Approved."))
    return [answer_to(question, approved=approved.get(question.call.id, False)) for question in questions]


def _last_step_is_for_us(recorder: Recorder) -> bool:
    last = recorder.turn.history.items[-1] if recorder.turn.state.calls else None
    return isinstance(last, AssistantMessage) and bool(note_in(last, PROTOCOL).get("is_for_us"))


def _calls_of_this_turn(recorder: Recorder) -> dict[str, ToolCall]:
    """By the agent's ids."""
    history = recorder.turn.history
    calls: dict[str, ToolCall] = {}
    for item, mark in zip(reversed(history.items), reversed(history.marks), strict=True):
        if mark.turn != recorder.turn.state.id or not isinstance(item, AssistantMessage):
            break
        calls |= dict(
            zip(msgspec.convert(note_in(item, PROTOCOL), StepIds).call_ids, item.calls, strict=False)
        )
    return calls
