"""`turnkeeper chat` on a real pseudo-terminal."""

import os
import pty
import select
import signal
import termios

import pyte
import pytest

from tests.support.daemon import PATIENCE_S, TURNKEEPER, wait_until
from tests.support.fork_server import ForkedProcess


class Terminal:
    def __init__(self, daemon, *options):
        self._screen, keyboard = pty.openpty()
        termios.tcsetwinsize(keyboard, (24, 100))
        env = daemon.env | {"TERM": "xterm", "COLUMNS": "100", "PROMPT_TOOLKIT_NO_CPR": "1"}
        with os.fdopen(keyboard, "r+b", buffering=0) as tty:
            self.process = ForkedProcess([TURNKEEPER, "chat", "s", *options], env, tty, tty, tty)
        self._shown = self._unpainted = b""
        self._picture = pyte.Screen(100, 24)
        self._painter = pyte.ByteStream(self._picture)

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def expect(self, text):
        """Reads no further than it must, so a chat with much more to print is held in mid-print."""
        while text.encode() not in self._shown:
            assert self._read(), f"the chat left before it showed {text!r}"
        self._shown = self._shown.partition(text.encode())[2]

    def expect_screen(self, *lines):
        """All but the blank ones."""
        while list(lines) != [row.rstrip() for row in self._rows() if row.strip()]:
            assert self._read()

    def exit_code(self):
        while self._read():
            pass
        return self.process.wait(PATIENCE_S)

    def _read(self):
        assert select.select([self._screen], [], [], PATIENCE_S)[0], "\n".join(self._rows())
        try:
            self._shown += (more := os.read(self._screen, 4096))
        except OSError:  # The other end is closed.
            return b""
        self._unpainted += more
        return more

    def _rows(self):
        """Painting is slow, so it waits until a test looks."""
        self._painter.feed(self._unpainted)
        self._unpainted = b""
        return self._picture.display

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)


@pytest.fixture
def terminal(daemon):
    terminal = Terminal(daemon, "--config", daemon.config)
    terminal.expect(">")
    yield terminal
    terminal.close()


def test_chat_streams_markdown_and_takes_corrections_and_ctrl_c(daemon, model, terminal):
    terminal.type("hello\r")
    model.next().say("A **bold** start")
    terminal.expect("start")
    terminal.type("no, shorter\r")
    second = model.next()
    terminal.expect("\x1b[1mbold")
    terminal.expect("redirected the turn")
    terminal.type("\x03")
    second.wait_until_abandoned()
    terminal.expect("Stopped by the user")
    terminal.type("\x04")
    assert terminal.exit_code() == 0


@pytest.fixture
def call(model, terminal):
    terminal.type("hello\r")
    return model.next()


def hold_in_mid_print(terminal, call):
    call.say("First.\n\n" + "More than a terminal holds.\n\n" * 2000 + "Last.\n")
    terminal.expect("First.")


def test_ctrl_d_leaves_while_the_chat_prints(terminal, call):
    hold_in_mid_print(terminal, call)
    terminal.type("\x04")
    assert terminal.exit_code() == 0


def test_ctrl_c_stops_the_turn_while_the_chat_prints(terminal, call):
    hold_in_mid_print(terminal, call)
    terminal.type("\x03")
    terminal.expect("Stopped by the user")
    call.wait_until_abandoned()


def test_a_line_is_edited_as_usual_while_the_chat_prints(model, terminal, call):
    terminal.type("shorterr")
    terminal.expect("shorterr")
    hold_in_mid_print(terminal, call)
    terminal.type("\x7f\r")
    terminal.expect("redirected the turn")
    assert model.next().texts("user") == ["hello", "shorter"]


def test_lines_typed_in_one_burst_keep_their_order_and_can_be_recalled(daemon, model, terminal):
    model.always_answer()
    terminal.type("/queue one\r/queue two\r")
    terminal.expect('"two" started a turn')
    terminal.type("\x1b[A")
    terminal.expect("/queue two")
    terminal.type(" again\r/quit\r")
    assert terminal.exit_code() == 0
    session = daemon.session()
    wait_until(lambda: len(session.events("message.applied")) == 3)
    assert [event["text"] for event in session.events("message.applied")] == ["one", "two", "two again"]


def test_what_is_settled_takes_the_place_of_the_prompt(daemon, terminal, call):
    call.say("The answer")
    terminal.expect("The answer")
    call.answer(" is 42.")
    terminal.expect_screen(
        f"Session s on {daemon.url}", "> hello", '· "hello" started a turn', "The answer is 42.", ">"
    )


def test_a_line_typed_during_a_drain_reaches_the_next_daemon(daemon, model, terminal, call):
    daemon.configure({"server.listen": daemon.url.removeprefix("http://")})
    daemon.process.terminate()
    daemon.wait_for_log("daemon.draining")
    terminal.type("still there?\r")
    terminal.expect("> still there?")
    call.answer()
    daemon.process.wait()
    daemon.start()
    assert model.next().texts("user") == ["hello", "still there?"]


def test_a_frozen_daemon_does_not_keep_the_chat_from_leaving(daemon, terminal):
    daemon.process.send_signal(signal.SIGSTOP)
    terminal.type("hello\r\x04")
    terminal.expect("may not have been sent")
    assert terminal.exit_code() == 0


def test_chat_outlives_its_daemon_and_sends_what_was_typed_meanwhile(daemon, model, terminal):
    daemon.configure({"server.listen": daemon.url.removeprefix("http://")})
    daemon.kill()
    terminal.expect("went away")
    terminal.type("anyone there?\r")
    daemon.start()
    model.next().answer("Back again.")
    terminal.expect("again.")
    assert [event["text"] for event in daemon.session().events("message.applied")] == ["anyone there?"]


def test_the_demo_shows_an_approval_and_a_command_that_yields(daemons):
    daemon = daemons()
    daemon.arguments = ["--listen", "127.0.0.1:0"]
    terminal = Terminal(daemon.start())
    try:
        for shown, typed in [
            (">", "build\r"),
            ("Answer /approve or /deny", "/approve\r"),
            ("Running shell", "are you there?\r"),
            ("yielded_to_background", ""),
        ]:
            terminal.expect(shown)
            terminal.type(typed)
    finally:
        terminal.close()


def test_chat_attaches_a_file_and_follows_its_fork(daemon, model, terminal, tmp_path):
    (tmp_path / "a.bin").write_bytes(b"\0")
    terminal.type(f"/attach '{tmp_path}/a.bin'\r")
    terminal.expect("a.bin goes with your next message.")
    terminal.type("\r")
    terminal.expect("a.bin: Its content could not be read")
    model.next().answer("First.")
    terminal.expect("First.")
    terminal.type("/fork copy\r/regenerate\r")
    model.next().answer("Second.")
    terminal.expect("Second.")
    assert daemon.session("copy").ending()["text"] == "Second."
