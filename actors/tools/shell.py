"""`shell`, and `process` for the commands that went on in the background."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import trio
from msgspec import Meta, Struct

from actors.call_profile import CallProfile
from actors.process import Process
from actors.session.running_turn import RunningTurn
from actors.text import keep_ends
from actors.tools.analysis.profiles import shell_profile
from actors.tools.sandbox import Launcher
from actors.tools.tool import Invocation, Result, Tool, ToolError, schema_of

MAX_COMMAND_BYTES = 120_000
MAX_PROCESSES = 16
MAX_UNPROMPTED_TURNS = 25
LATE_START_GRACE_S = 2
_POLL_BYTES = 4000


class ShellArguments(Struct):
    """Runs a bash command in the workspace, with no input. You get its output and exit code.

    All that the command started ends with it, so for a server or a long job set `background`.
    """

    command: Annotated[str, Meta(min_length=1)]
    timeout: Annotated[float, Meta(gt=0, description="Seconds, after which it is killed.")] | None = None
    background: Annotated[bool, Meta(description="Return at once. You are told when it ends.")] | None = None


class Shell(Tool[ShellArguments]):
    schema, arguments_type = schema_of("shell", ShellArguments), ShellArguments
    keeps_own_time = True

    def __init__(self, launcher: Launcher, verifiers: Sequence[str] = ()) -> None:
        self._launcher = launcher
        self._verifiers = verifiers

    def profile(self, arguments: ShellArguments, workspace: Path) -> CallProfile:
        if len(arguments.command.encode()) > MAX_COMMAND_BYTES:
            raise ToolError(f"The command is longer than {MAX_COMMAND_BYTES} bytes. Put it in a file.")
        return shell_profile(arguments.command, str(workspace), self._verifiers)

    async def run(self, arguments: ShellArguments, invocation: Invocation) -> Result:
        turn, workspace = invocation.turn, invocation.workspace
        if len(turn.processes.running()) >= MAX_PROCESSES:
            raise ToolError(f"{MAX_PROCESSES} processes are running already. Wait for one, or kill one.")
        if arguments.background and turn.session.unprompted >= MAX_UNPROMPTED_TURNS:
            raise ToolError("Background processes have started too many turns in a row. Report to the user.")
        timeout_s = min(arguments.timeout or invocation.timeout_s, invocation.timeout_s)
        process = Process(arguments.command, invocation.context.call_id or "", timeout_s)
        process.withheld = turn.withholds_output
        command_line = self._launcher.command_line(arguments.command, workspace)
        turn.processes.start(process, command_line, workspace, self._launcher.environment(workspace))
        if not arguments.background:
            await _wait_unless_the_user_does(process, turn)
        if process.done.is_set():
            output = _report(
                process.output.text(), None if process.exit_code == 0 else f"The command {process.ending}"
            )
            return Result(output, "ok" if process.exit_code == 0 else "error", process.exit_code)
        why = "" if arguments.background else ", because the user sent a message"
        note = f"yielded_to_background{why}. It goes on as process {process.id}. You will hear of its end"
        return Result(_report(process.output.text(), note), "yielded_to_background", process=process.id)


class ProcessArguments(Struct):
    """Manages background processes.

    `list` shows those that run. For the process `id`: `poll` gives its state and latest output, `log` its
    output from the start, `wait` waits for its end, and `kill` ends it.
    """

    action: Literal["list", "poll", "wait", "log", "kill"]
    id: str | None = None


class ProcessTool(Tool[ProcessArguments]):
    schema, arguments_type = schema_of("process", ProcessArguments), ProcessArguments
    keeps_own_time = True

    def profile(self, arguments: ProcessArguments, workspace: Path) -> CallProfile:
        return (
            CallProfile("other", "medium")
            if arguments.action == "kill"
            else CallProfile("read", "low", read_only=True)
        )

    async def run(self, arguments: ProcessArguments, invocation: Invocation) -> Result:
        turn = invocation.turn
        if arguments.action == "list":
            lines = [f"{p.id} {p.ending}: {keep_ends(p.command, 200)}" for p in turn.processes.running()]
            return Result("\n".join(lines) or "No process is running.")
        if process := turn.processes.by_id.get(arguments.id or ""):
            if arguments.action == "kill":
                process.kill()
                await process.done.wait()
            elif arguments.action == "wait":
                await _wait_unless_the_user_does(process, turn)
            output, ending, exit_code = process.output.text(), process.ending, process.exit_code
        elif ended := await turn.log.process_ending(arguments.id or ""):
            output, ending, exit_code = ended.output, ended.ending, ended.exit_code
        else:
            raise ToolError(f"There is no process with the id {arguments.id!r}.")
        if arguments.action in ("poll", "kill"):
            output = output[-_POLL_BYTES:]
        return Result(_report(output, f"Process {arguments.id} {ending}"), exit_code=exit_code)


async def _wait_unless_the_user_does(process: Process, turn: RunningTurn) -> None:
    async def give_way() -> None:
        # The request to yield was made to an earlier call. A quick command may still finish.
        if turn.user_waiting.is_set():
            await trio.sleep(LATE_START_GRACE_S)
        await turn.user_waiting.wait()
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(give_way)
        await process.done.wait()
        nursery.cancel_scope.cancel()


def _report(output: str, note: str | None) -> str:
    if not note:
        return output or "[The command exited with code 0, and had no output.]"
    return f"{output.rstrip()}\n[{note}.]".lstrip("\n")
