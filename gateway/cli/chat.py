"""The interactive chat. The prompt runs on asyncio, and one thread follows the session's events."""

import asyncio
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

import click
from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.application import create_app_session
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import StdoutProxy
from rich.console import Console

from gateway.cli.chat_view import ChatView
from gateway.cli.client import Session, Unreachable
from gateway.cli.session_commands import turn_events
from gateway.command_syntax import parse_command
from gateway.plain_text import harmless
from gateway.router import new_message_id

RESEND_INTERVAL_S = 0.5


class _RawKeyboard(Vt100Input):
    """Stays raw while output is printed. Cooked, the kernel takes Ctrl-C, Ctrl-D and Backspace for itself."""

    def cooked_mode(self) -> AbstractContextManager[None]:
        return nullcontext()


class Chat:
    def __init__(self, session: Session, agent: str | None) -> None:
        self._session = session
        self._agent = agent
        self._requests: asyncio.Queue[Callable[[], str | None]] = asyncio.Queue()

    def run(self) -> None:
        with create_app_session(_RawKeyboard(sys.stdin)):
            asyncio.run(self._converse(self._starting_point()))

    def _starting_point(self) -> int:
        """An open turn is shown from its start, so that an approval that it waits for is seen."""
        state = self._session.state()
        return int(
            turn_events(self._session, state["turn"])[0]["seq"] - 1 if state["turn"] else state["last_seq"]
        )

    async def _converse(self, after: int) -> None:
        keys = KeyBindings()
        keys.add("c-c")(self._on_ctrl_c)
        self._prompt = PromptSession[str](
            lambda: ANSI(self._view.unsettled() + "\x1b[1m> \x1b[0m"),
            bottom_toolbar=lambda: f"{self._session.name}: {self._view.status()}",
            key_bindings=keys,
            erase_when_done=True,
        )
        self._prompt.app.min_redraw_interval = 0.04
        # One prompt takes every line, since the terminal is cooked between two.
        self._prompt.default_buffer.accept_handler = self._take_line
        with StdoutProxy(sleep_between_writes=0.01, raw=True) as output:
            self._view = ChatView(Console(file=sys.stdout), lambda text: _write(output, text))
            self._view.note(f"Session {self._session.name} on {self._session.client.url}")
            loop = asyncio.get_running_loop()
            threading.Thread(target=self._follow, args=(loop, after), daemon=True).start()
            sender = asyncio.create_task(self._make_requests())
            with suppress(EOFError):
                await self._prompt.prompt_async()
            try:
                await asyncio.wait_for(self._requests.join(), 2)
            except TimeoutError:
                self._view.note("The daemon is away, so your last lines may not have been sent.", "red")
            sender.cancel()

    def _on_ctrl_c(self, key: KeyPressEvent) -> None:
        if self._view.turn or self._view.pending:
            self._send("/stop")
        elif key.current_buffer.text:
            key.current_buffer.reset()
        else:
            key.app.exit(exception=EOFError)

    def _take_line(self, typed: Buffer) -> bool:
        """Returns whether the text stays in the prompt."""
        if (line := typed.text.strip()) == "/quit":
            self._prompt.app.exit(exception=EOFError)
        elif line:
            self._view.note(f"> {line}", "bold cyan")
            self._send(line)
        return False

    def _send(self, line: str) -> None:
        body = {"text": line, "id": (message := new_message_id()), "agent": self._agent}
        self._view.pending[message] = line

        def post() -> str | None:
            try:
                answer = self._session.request(
                    "POST", "/commands" if parse_command(line) else "/messages", body
                )
            except Unreachable:
                raise
            except click.ClickException as refusal:
                del self._view.pending[message]
                raise click.ClickException(f"Not sent: {refusal.message}") from None
            if parse_command(line) and not answer["message"]:
                del self._view.pending[message]
            return answer.get("reply")

        self._requests.put_nowait(post)

    async def _make_requests(self) -> None:
        """One at a time, so that they keep their order. An id makes sending it again safe."""
        while True:
            request = await self._requests.get()
            while True:
                try:
                    if said := await asyncio.to_thread(request):
                        self._view.settle(harmless(said))
                except Unreachable:
                    await asyncio.sleep(RESEND_INTERVAL_S)
                    continue
                except click.ClickException as refusal:
                    self._view.note(f"· {refusal.message}", "red")
                break
            self._requests.task_done()
            self._prompt.app.invalidate()

    def _follow(self, loop: asyncio.AbstractEventLoop, after: int) -> None:
        with suppress(RuntimeError):  # The chat has been left, and its loop is closed.
            try:
                for event in self._session.follow(after, keep_trying=lambda _: True):
                    loop.call_soon_threadsafe(self._view.show, event)
                    self._prompt.app.invalidate()
            except click.ClickException as error:
                loop.call_soon_threadsafe(partial(self._prompt.app.exit, exception=error))


def _write(output: StdoutProxy, text: str) -> None:
    output.write(text)
    output.flush()
