"""A session's commands. They run beside its actor, so that one can outlive the call that began it."""

import os
import secrets
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import trio

from actors.output import Output

MARK = "TURNKEEPER_PROCESS"
"""A variable by which descendants are found that have left the session, as coding agents' commands do."""
_FULL_SPEED_BYTES = 8 * 2**20
_LAST_OUTPUT_WAIT_S = 0.2
# Standard input is a pipe that only the daemon holds open. A guard inside the process group waits
# for it to close, and then does as `kill_marked` and `kill_session` do.
# That works even when the daemon dies by SIGKILL.
_GUARDED = """
exec 3<&0 </dev/null
kill_marked() {
  for environ in $(command -p grep -lszx "TURNKEEPER_PROCESS=$1" /proc/[0-9]*/environ); do
    read -r line <"${environ%environ}stat" && set -- ${line##*) } && [ "$3" != $$ ] && kill -KILL "-$3"
  done
}
kill_session() {
  [ "$TURNKEEPER_PROCESS" ] && kill_marked "$TURNKEEPER_PROCESS"
  for stat in /proc/[0-9]*/stat; do
    read -r line <"$stat" && set -- ${line##*) } && [ "$4" = $$ ] && [ "$3" != $$ ] && kill -KILL "-$3"
  done
  kill -KILL 0
}
( trap '' HUP INT TERM; { read -r _ <&3; kill_session; } >/dev/null 2>&1 & )
exec "$@" 3<&-
"""


def kill_session(leader: int) -> None:
    """Its own group and, on Linux, the groups that programs such as `timeout` make inside its session."""
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    _kill_groups(lambda pid: os.getsid(pid) == leader)


def kill_marked(mark: str) -> None:
    """On Linux, whatever has inherited this value of `MARK`."""
    entry = f"{MARK}={mark}\0".encode()
    _kill_groups(lambda pid: entry in Path(f"/proc/{pid}/environ").read_bytes())


def _kill_groups(is_member: Callable[[int], bool]) -> None:
    with suppress(FileNotFoundError):
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):  # noqa: PTH208
            with suppress(OSError):
                if is_member(pid):
                    os.killpg(os.getpgid(pid), signal.SIGKILL)


async def open_guarded(
    command_line: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    *,
    stderr: int,
    pass_fds: Sequence[int] = (),
) -> trio.Process:
    """Starts it in a session of its own, all of which is killed once its `stdin` is closed."""
    await trio.Path(folder).mkdir(parents=True, exist_ok=True)
    return await trio.lowlevel.open_process(
        ["/bin/sh", "-c", _GUARDED, "sh", *command_line],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        cwd=folder,
        env=env,
        start_new_session=True,
        pass_fds=pass_fds,
    )


class Process:
    def __init__(self, command: str, call: str, timeout_s: float) -> None:
        self.id = "p_" + secrets.token_hex(4)
        self.command = command
        self.call = call
        self.output = Output()
        self.exit_code: int | None = None
        self.ending = "is running"
        self.withheld = False
        self.done = trio.Event()
        self._timeout_s = timeout_s
        self._life = trio.move_on_after(timeout_s)
        self._killed = False

    def kill(self) -> None:
        self._killed = True
        self._life.cancel()

    async def run(self, command_line: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        """However this ends, cancellation included, the whole process group has been killed."""
        try:
            child = await open_guarded(command_line, folder, env, stderr=subprocess.STDOUT)
        except (OSError, ValueError) as error:
            self.ending = f"could not be started: {error}"
        else:
            await self._supervise(child)
        self.done.set()

    async def _supervise(self, child: trio.Process) -> None:
        assert child.stdin and child.stdout
        async with child.stdin, child.stdout, trio.open_nursery() as reader:
            reader.start_soon(self._collect, child.stdout)
            try:
                with self._life:
                    await child.wait()
            finally:
                kill_session(child.pid)
                with trio.move_on_after(5, shield=True):
                    await child.wait()
            # A descendant that left the group could keep the pipe open for ever.
            reader.cancel_scope.relative_deadline = _LAST_OUTPUT_WAIT_S
        if self._life.cancelled_caught or child.returncode is None:
            self.ending = (
                "was killed" if self._killed else f"timed out after {self._timeout_s:g} s, and was killed"
            )
        else:
            self.exit_code = child.returncode if child.returncode >= 0 else 128 - child.returncode
            self.ending = f"exited with code {self.exit_code}"

    async def _collect(self, stream: trio.abc.ReceiveStream) -> None:
        async for data in stream:
            self.output.add(bytes(data))
            if self.output.size > _FULL_SPEED_BYTES:
                await trio.sleep(0.001)  # Endless output must not take the whole event loop.


class Processes:
    def __init__(self, nursery: trio.Nursery, on_end: Callable[[], None]) -> None:
        self._nursery = nursery
        self._on_end = on_end
        self.by_id: dict[str, Process] = {}

    def running(self) -> list[Process]:
        return [process for process in self.by_id.values() if not process.done.is_set()]

    def start(
        self, process: Process, command_line: Sequence[str], folder: Path, env: Mapping[str, str]
    ) -> None:
        async def run() -> None:
            await process.run(command_line, folder, env)
            self._on_end()

        self.by_id[process.id] = process
        self._nursery.start_soon(run)

    def keep_only(self, wanted: Callable[[Process], bool]) -> None:
        """Kills and forgets the others."""
        for process in list(self.by_id.values()):
            if not wanted(process):
                self.by_id.pop(process.id).kill()
