"""The interactive chat. The prompt runs on asyncio; one thread sends lines, and one follows the session."""

import asyncio
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from queue import SimpleQueue

import click
from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.input.vt100 import Vt100Input, cooked_mode
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import StdoutProxy
from rich.console import Console

from gateway.cli.chat_view import ChatView
from gateway.cli.conversation import Conversation, Outcome
from gateway.client import files
from gateway.client.remote import Json, Refused, RemoteSession, Unreachable
from gateway.submission import new_message_id

RESEND_INTERVAL_S = 0.5
LAST_LINES_TIMEOUT_S = 2


class _RawKeyboard(Vt100Input):
    """Stays raw while output is printed. Cooked, the kernel takes Ctrl-C, Ctrl-D and Backspace for itself."""

    def cooked_mode(self) -> AbstractContextManager[None]:
        return nullcontext()


class Chat:
    def __init__(self, conversation: Conversation, save_to: Path | None) -> None:
        self._conversation = conversation
        self._save_to = save_to
        self._unsent: SimpleQueue[tuple[str, str] | None] = SimpleQueue()
        """Each line after its id. None ends them."""

    @property
    def _session(self) -> RemoteSession:
        return self._conversation.session

    def run(self) -> None:
        asyncio.run(self._converse(self._starting_point()))

    def _starting_point(self) -> int:
        """An open turn is shown from its start, so that an approval that it waits for is seen."""
        state = self._session.state()
        return int(
            self._session.turn_events(state["turn"])[0]["seq"] - 1 if state["turn"] else state["last_seq"]
        )

    async def _converse(self, after: int) -> None:
        keys = KeyBindings()
        keys.add("c-c")(self._on_ctrl_c)
        keys.add("c-z")(lambda _: run_in_terminal(_suspend))
        self._prompt = PromptSession[str](
            lambda: ANSI(self._view.unsettled() + "\x1b[1m> \x1b[0m"),
            bottom_toolbar=lambda: f"{self._session.name}: {self._view.status()}",
            key_bindings=keys,
            erase_when_done=True,
            input=_RawKeyboard(sys.stdin),
        )
        self._prompt.app.min_redraw_interval = 0.04
        # One prompt takes every line, since the terminal is cooked between two.
        self._prompt.default_buffer.accept_handler = self._take_line
        with StdoutProxy(sleep_between_writes=0.01, raw=True) as output:
            self._view = ChatView(Console(file=sys.stdout), lambda text: _write(output, text))
            self._view.note(f"Session {self._session.name} on {self._session.client.url}")
            self._loop = asyncio.get_running_loop()
            # Daemon threads, so that a gateway which does not answer cannot keep the chat from leaving.
            self._start_following(after)
            (sender := threading.Thread(target=self._post_in_order, daemon=True)).start()
            with suppress(EOFError):
                await self._prompt.prompt_async()
            self._unsent.put(None)
            await asyncio.to_thread(sender.join, LAST_LINES_TIMEOUT_S)
            if sender.is_alive():
                self._view.note("The daemon is away, so your last lines may not have been sent.", "red")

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
        elif line or self._conversation.attached:
            self._view.note(f"> {line}", "bold cyan")
            self._send(line)
        return False

    def _send(self, line: str) -> None:
        self._view.pending[message := new_message_id()] = line
        self._unsent.put((message, line))

    def _post_in_order(self) -> None:
        for message, line in iter(self._unsent.get, None):
            try:
                before = self._session
                self._soon(partial(self._view.line_taken, message, self._post(message, line)))
                if self._session is not before:
                    self._soon(self._view.leave_session)
                    self._start_following(self._starting_point())
            except click.ClickException as refusal:
                self._soon(partial(self._view.refused, message, refusal.message))

    def _post(self, message: str, line: str) -> Outcome:
        """Waits for a daemon that is away or draining. The id makes sending it again safe."""
        while True:
            try:
                return self._conversation.take(line, message)
            except Unreachable:
                pass
            except Refused as refusal:
                if refusal.status != HTTPStatus.SERVICE_UNAVAILABLE:
                    raise
            time.sleep(RESEND_INTERVAL_S)

    def _start_following(self, after: int) -> None:
        threading.Thread(target=self._follow, args=(self._session, after), daemon=True).start()

    def _follow(self, session: RemoteSession, after: int) -> None:
        try:
            for event in session.follow(after, keep_trying=lambda _: True):
                if session is not self._session:
                    return
                self._soon(partial(self._view.show, event))
                if event["type"] == "file.sent":
                    self._soon(partial(self._view.note, f"· {self._keep(event)}"))
        except click.ClickException as error:
            if session is self._session:
                self._soon(partial(self._prompt.app.exit, exception=error))

    def _keep(self, sent: Json) -> str:
        if not self._save_to:
            return "/save saves it."
        try:
            return f"Saved {files.save(self._session.client, sent['file'], sent['name'], self._save_to)}"
        except click.ClickException as error:
            return f"Not saved: {error.message}"

    def _soon(self, change: Callable[[], object]) -> None:
        """For the threads, since the view and the prompt belong to the loop."""
        with suppress(RuntimeError):  # The chat has been left, and its loop is closed.
            self._loop.call_soon_threadsafe(change)
            self._prompt.app.invalidate()


def _suspend() -> None:
    with cooked_mode(sys.stdin.fileno()):
        os.killpg(os.getpgrp(), signal.SIGTSTP)


def _write(output: StdoutProxy, text: str) -> None:
    output.write(text)
    output.flush()
