"""A model server on loopback that the test plays by hand, call by call, so that no race is left to chance."""

import base64
import email
import json
import queue
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

PATIENCE_S = 20
WEBHOOK_SECRET = "whsec_" + base64.b64encode(b"a key of twenty-four bytes").decode()
USAGE = {"prompt_tokens": 40, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 32}}


def assert_valid_history(messages):
    """What a strict provider checks of chat messages."""
    known, waiting = set(), []
    for message in messages:
        if message["role"] == "tool":
            assert waiting and waiting.pop(0) == message["tool_call_id"], "a result out of place"
            continue
        assert not waiting, "a call without its result"
        waiting = [call["id"] for call in message.get("tool_calls", [])]
        assert message["content"] or waiting, "an empty message"
        assert all(waiting) and len(known | set(waiting)) == len(known) + len(waiting), "a repeated id"
        known.update(waiting)
    assert not waiting, "a call without its result"
    assert ("user", "user") not in pairwise(message["role"] for message in messages)


def _parted(content):
    return content.split("\n\n---\n\n") if isinstance(content, str) else [content]


def _form(headers, body):
    """A file is its name and its bytes."""
    form = email.message_from_bytes(f"content-type: {headers['content-type']}\r\n\r\n".encode() + body)
    return {
        part.get_param("name", header="content-disposition"): (
            (part.get_filename(), part.get_payload(decode=True))
            if part.get_filename()
            else part.get_payload()
        )
        for part in form.get_payload()
    }


class ModelCall:
    def __init__(self, path, headers, body, connection):
        self.path, self.headers, self.raw = path, headers, body
        self.body = _form(headers, body) if path.endswith("/audio/transcriptions") else json.loads(body)
        self.connection = connection
        self.over = threading.Event()
        self._streaming = False

    def texts(self, role):
        """User messages that were joined for the sake of alternating roles are taken apart again."""
        contents = [message["content"] for message in self.body["messages"] if message["role"] == role]
        return [text for content in contents for text in (_parted(content) if role == "user" else [content])]

    def write(self, data):
        if not self._streaming:
            self._streaming = True
            self._send(
                b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
            )
        self._send(b"%x\r\n%s\r\n" % (len(data), data))
        return self

    def frames(self, *frames):
        return self.write(b"".join(b"data: %s\n\n" % json.dumps(frame).encode() for frame in frames))

    def say(self, text):
        return self.frames({"choices": [{"delta": {"content": text}}]})

    def answer(self, text="ok", usage=USAGE):
        self.say(text).frames({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage})
        self.write(b"data: [DONE]\n\n").end()

    def use(self, *calls, **arguments):
        """`use("name", a=1)` for one tool call, or `use(("name", {...}), ...)` for several."""
        calls = [(calls[0], arguments)] if isinstance(calls[0], str) else calls
        fragments = [
            {"index": index, "id": "call", "function": {"name": name, "arguments": json.dumps(given)}}
            for index, (name, given) in enumerate(calls)
        ]
        self.frames({"choices": [{"delta": {"tool_calls": fragments}}]}).answer("")

    def hear(self, text, **fields):
        self.refuse(200, json.dumps({"text": text, **fields}).encode())

    def refuse(self, status, error=None, headers=None):
        body = (
            error if isinstance(error, bytes) else json.dumps({"error": error or {"message": "no"}}).encode()
        )
        lines = [
            f"{name}: {value}\r\n" for name, value in {"content-length": len(body), **(headers or {})}.items()
        ]
        self._send(f"HTTP/1.1 {status} Refused\r\n{''.join(lines)}\r\n".encode() + body)
        self.over.set()

    def end(self):
        self.write(b"")
        self.over.set()

    def hang_up(self):
        self.connection.shutdown(socket.SHUT_RDWR)
        self.over.set()

    def wait_until_abandoned(self):
        assert select.select([self.connection], [], [], PATIENCE_S)[0], "the connection is still open"
        with suppress(ConnectionError):
            assert self.connection.recv(1) == b""

    def _send(self, data):
        with suppress(ConnectionError):
            self.connection.sendall(data)


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls = []
        self.autopilot = None
        """If set, a function that plays every call."""
        self.unplayed = queue.Queue()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def next(self):
        call = self.unplayed.get(timeout=PATIENCE_S)
        if call.path.endswith("/chat/completions"):
            assert_valid_history(call.body["messages"])
        return call

    def always_answer(self, text="ok"):
        self.autopilot = lambda call: call.answer(text)

    def __exit__(self, *_):
        self.shutdown()
        for call in self.calls:
            call.over.set()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(length := int(self.headers["content-length"]))
        if len(body) == length:
            self.server.calls.append(call := ModelCall(self.path, self.headers, body, self.connection))
            (self.server.autopilot or self.server.unplayed.put)(call)
            call.over.wait()
