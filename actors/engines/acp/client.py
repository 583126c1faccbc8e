"""Runs an agent that speaks the Agent Client Protocol on its standard input and output."""

import hashlib
import shlex
import tempfile
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from decimal import Decimal
from functools import partial
from pathlib import Path

import msgspec
import trio
from msgspec import Struct

from actors.conversation import Json, ToolCall
from actors.engines.acp import wire
from actors.engines.acp.agent_process import AgentProcess
from actors.engines.acp.connection import RequestRefused, RpcConnection, decode, launch
from actors.engines.acp.pool import ProcessPool
from actors.engines.acp.prompts import blocks_for
from actors.engines.acp.run import AcpRun
from actors.engines.acp.tool_loan import ToolServer
from actors.engines.external.errors import RunFailed
from actors.engines.external.recorder import ENDED_WITHOUT_RESULT, Recorder
from actors.redaction import Redactor
from actors.session.core.events import ApprovalRequested
from actors.session.core.inputs import SuspendingTurn
from actors.tools.caller import posted_result
from actors.tools.sandbox import Launcher
from actors.tools.tool import Result
from actors.tools.toolbox import Toolbox

START_TIMEOUT_S = 120
_LAST_WORDS_CHARACTERS = 1000
_RECORD = "acp session"
_APPROVED_TOO_LATE = (
    "It was approved, but you were restarted before it could run. It did not run, so make it again."
)


class _Link(Struct):
    """From our session to theirs."""

    agent: str = ""
    session: str = ""
    told: int = 0
    process: str = ""
    """The last that was prompted. Any other has missed something."""
    instructions: str = ""
    """A digest of the last that it was given."""
    revocable: frozenset[str] = frozenset()
    """What it has been told, and must not go on knowing if that is taken back."""


class AcpClient:
    def __init__(
        self, command: Sequence[str], launcher: Launcher, pool: ProcessPool, tools: ToolServer
    ) -> None:
        self.redactor = Redactor(command, launcher.env, {})
        self._command = command
        self._launcher = launcher
        self._pool = pool
        self._tool_server = tools

    async def run(self, recorder: Recorder) -> None:
        turn, agent = recorder.turn, recorder.agent
        approved = await _close_leftover_calls(recorder)
        await recorder.check_limits()
        link = await _recall_link(recorder)
        workspace = agent.workspace(turn.address, turn.settings)
        toolbox = await agent.tools.toolbox(turn)
        schemas = [tool.schema for tool in toolbox.tools.values()]

        def is_current(own: AgentProcess) -> bool:
            """An agent lists our tools once, when its session opens."""
            return own.id == link.process and all(schema in own.loan.schemas for schema in schemas)

        async with AsyncExitStack() as stack:
            with turn.clocks.paused():
                borrowing = self._pool.borrow(turn.address, is_current, partial(self._launch, workspace))
                process = await stack.enter_async_context(borrowing)
            try:
                if is_fresh := not process.session:
                    process.loan.schemas = schemas
                    with turn.clocks.paused():
                        await self._open_session(process, workspace, link)
                blocks = await _begin(recorder, process, link, toolbox, is_fresh=is_fresh)
                dollars_before = process.dollars
                usage, finish = await AcpRun(recorder, process, toolbox.tools, approved).follow(blocks)
                dollars = process.cost_since(dollars_before)
            except RunFailed as failure:
                raise self._explained(failure, process) from None
        await recorder.record_begun_calls()
        await recorder.give_up_calls(ENDED_WITHOUT_RESULT)
        await recorder.end(usage, finish, dollars=dollars)

    async def probe(self) -> str:
        with tempfile.TemporaryDirectory() as folder:
            async with self._launch(Path(folder)) as connection:
                process = AgentProcess(connection)
                try:
                    with process.cleanup:
                        return _describe(await self._open_session(process, Path(folder), _Link()))
                except RunFailed as failure:
                    problem = self._explained(failure, process)
        raise problem

    def _explained(self, failure: RunFailed, process: AgentProcess) -> RunFailed:
        """An agent that has only refused a prompt is kept."""
        if isinstance(failure, RequestRefused) and not failure.wants_login:
            return failure
        process.must_end = True
        # Hidden before it is cut, since half of a secret would not be recognised.
        said = self.redactor.hide_secrets(process.connection.stderr.replace(process.loan.token, "[hidden]"))
        ending = f". The end of its standard error: {said[-_LAST_WORDS_CHARACTERS:]}" if said else ""
        return RunFailed(f"{failure}{ending}", reason=failure.reason)

    def _launch(self, workspace: Path) -> AbstractAsyncContextManager[RpcConnection]:
        line = self._launcher.command_line(shlex.join(["exec", *self._command]), workspace)
        return launch(line, workspace, self._launcher.environment(workspace))

    async def _open_session(self, process: AgentProcess, workspace: Path, link: _Link) -> wire.Initialized:
        call = process.connection.call
        with trio.move_on_after(START_TIMEOUT_S):
            hello = {"protocolVersion": wire.VERSION, "clientCapabilities": {}}
            greeting = decode(await call("initialize", hello), wire.Initialized)
            if greeting.protocol_version != wire.VERSION:
                raise RunFailed(
                    f"it speaks version {greeting.protocol_version} of the protocol, not {wire.VERSION}"
                )
            can = greeting.agent_capabilities or wire.Capabilities()
            process.takes_images = bool(can.prompt_capabilities and can.prompt_capabilities.image)
            place = {"cwd": str(workspace), "mcpServers": self._lend_tools(process, can)}
            if link.session and (method := _way_back(greeting)):
                try:
                    await call(method, place | {"sessionId": link.session})
                except RequestRefused:
                    pass  # It has lost the session, as it has on another machine. Our transcript stands in.
                else:
                    process.session, process.told = link.session, link.told
                    return greeting
            process.session = decode(await call("session/new", place), wire.NewSession).session_id
            process.dollars = Decimal(0)
            return greeting
        raise RunFailed(f"it opened no session within {START_TIMEOUT_S} s")

    def _lend_tools(self, process: AgentProcess, can: wire.Capabilities) -> list[Json]:
        if not process.loan.schemas:
            return []
        process.cleanup.enter_context(self._tool_server.serving(process.loan))
        takes_http = bool(can.mcp_capabilities and can.mcp_capabilities.http)
        return [self._tool_server.describe(process.loan, over_http=takes_http)]


def _way_back(greeting: wire.Initialized) -> str | None:
    """Resuming is the cheaper, since it replays nothing."""
    can = greeting.agent_capabilities or wire.Capabilities()
    if can.session_capabilities and can.session_capabilities.resume is not None:
        return "session/resume"
    return "session/load" if can.load_session else None


def _describe(greeting: wire.Initialized) -> str:
    info = greeting.agent_info or wire.AgentInfo("the agent")
    name = f"{info.name} {info.version}".strip()
    memory = "keeps its sessions" if _way_back(greeting) else "is given our transcript after a restart"
    return f"{name} starts, and {memory}. No prompt was sent"


async def _begin(
    recorder: Recorder, process: AgentProcess, link: _Link, toolbox: Toolbox, *, is_fresh: bool
) -> list[Json]:
    """Gives the prompt, once it is on record that their session has it."""
    turn = recorder.turn
    prompt, marks = await recorder.begin(toolbox), turn.history.marks
    digest = hashlib.blake2b(prompt.system.encode(), digest_size=8).hexdigest()
    blocks = blocks_for(
        prompt,
        marks,
        process.told,
        is_fresh=is_fresh,
        has_instructions=bool(process.told) and digest == link.instructions,
        takes_images=process.takes_images,
    )
    link = _Link(
        turn.state.agent,
        process.session,
        marks[-1].seq if marks else 0,
        process.id,
        digest,
        link.revocable | turn.history.briefing.revocable,
    )
    await turn.remember(_RECORD, msgspec.json.encode(link))
    process.told = link.told
    return blocks


async def _recall_link(recorder: Recorder) -> _Link:
    """Their session is of no use once the history has lost what it was told, as by an undo."""
    turn = recorder.turn
    link = msgspec.json.decode(await turn.recall(_RECORD) or b"{}", type=_Link)
    briefing = await recorder.agent.brief(turn)
    is_valid = (
        link.agent == turn.state.agent
        and link.revocable <= briefing.revocable
        and any(mark.seq == link.told for mark in reversed(turn.history.marks))
    )
    return link if is_valid else _Link()


async def _close_leftover_calls(recorder: Recorder) -> list[ToolCall]:
    """Those of a process that is gone. The caller's outlive it, and an approval is good for the same call."""
    turn = recorder.turn
    if not turn.state.calls:
        return []
    for call in turn.state.calls:
        if call.by_caller and (result := posted_result(turn, call)):
            await recorder.finish_call(call.id, result)
    if any(call.end_of_wait for call in turn.state.calls):
        await turn.report(SuspendingTurn())
    asked = {event.call: event for event in await turn.events() if isinstance(event, ApprovalRequested)}
    approved = [asked[call.id] for call in turn.state.calls if call.approved]
    for request in approved:
        await recorder.finish_call(request.call, Result(_APPROVED_TOO_LATE, "cancelled"))
    await recorder.give_up_calls("the agent was restarted")
    return [
        ToolCall("", request.name, msgspec.json.encode(request.arguments).decode()) for request in approved
    ]
