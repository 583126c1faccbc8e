"""What the stand-ins for chat platforms share: a loopback server, the chats on it, its pace and its faults.

All state belongs to the server's loop. The test's thread reaches it through the methods marked `on_loop`.
"""

import asyncio
import functools
import itertools
import json
import ssl
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

FAULTS = {"throttle", "lost_reply", "lost_request", "server_error", "bad_gateway", "forbidden", "hold"}


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    is_bot: bool = False


@dataclass(frozen=True)
class Chat:
    id: str
    thread: str | None = None


@dataclass(eq=False)
class Event:
    """Something that a person did. `notices` are the replies that only this person saw."""

    id: str
    chat: Chat
    person: Person
    payload: dict
    answered: bool = False
    notices: list = field(default_factory=list)
    at: float = field(default_factory=time.monotonic)


class Message:
    """One of the bot's posts, as a reader sees it."""

    def __init__(self, id, chat):
        self.id, self.chat = id, chat
        self.versions = []
        self.actions = {}
        """Every button it has had, by label: a person's screen can lag behind an edit."""

    def show(self, raw, reading, buttons, payload):
        self.raw, self.payload, self.buttons = raw, payload, [label for label, _ in buttons]
        self.text, self.code, self.bold = reading.text, reading.code, reading.bold
        self.links, self.pings = reading.links, reading.pings
        self.actions.update(buttons)
        if self.versions[-1:] != [self.text]:
            self.versions.append(self.text)

    def __repr__(self):
        return f"Message({self.text[:200]!r}, buttons={self.buttons})"


@dataclass
class SharedFile:
    """One of the bot's uploads, among its messages."""

    chat: Chat
    name: str
    data: bytes = field(repr=False)
    text = ""


class Refusal(Exception):
    """An error response. A `violation` names what a correct client would not have done."""

    def __init__(self, status, body, headers=None, violation=None):
        self.response, self.violation = respond(body, status, headers), violation


class Connection:
    """A waiting poll or an open socket."""

    def __init__(self, request, ready=False):
        self.transport, self.ready, self.silent = request.transport, ready, False
        self.close_code = None
        """Set if the client closed it with a close frame."""
        self.outbox = asyncio.Queue()

    def send(self, frame):
        self.outbox.put_nowait(frame)

    def close(self, code):
        self.ready = False
        self.outbox.put_nowait(code)


def respond(body, status=200, headers=None):
    # Not `json_response`: discord.py takes a content type with a charset for plain text.
    body = json.dumps(body).encode()
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


def on_loop(method):
    @functools.wraps(method)
    def call(self, *arguments, **options):
        async def run():
            return method(self, *arguments, **options)

        if threading.current_thread() is self._thread:
            return method(self, *arguments, **options)
        return self._run(run())

    return call


async def forever():
    """Waits until the connection's end cancels the handler."""
    await asyncio.Future()


class Platform:
    burst = 3
    """How many posts and edits a rested chat takes at once, where the pace is one a second."""

    def __init__(self):
        self.logins, self.requests, self.violations = 0, [], []
        self._numbers = itertools.count(1)
        self._messages, self._files, self._typing = {}, {}, Counter()
        self._open, self._held, self._crashes = [], [], []
        self._faults, self._calls = {}, Counter()
        self._rested_at, self._throttled_until = defaultdict(float), defaultdict(float)
        self._revoked, self._slow_files = False, set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *_):
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._crashes:
            raise AssertionError("the stand-in could not handle a request") from self._crashes[0]

    @property
    @on_loop
    def connected(self):
        return bool(self._listening())

    @property
    def connections(self):
        return len(self._open)

    @property
    def holding(self):
        return bool(self._held)

    @on_loop
    def shown(self, chat):
        return [message for message in self._messages.values() if message.chat == chat]

    def typing(self, chat):
        return self._typing[chat]

    @on_loop
    def fail(self, kind, call="send", after=0, times=1, retry_after=1):
        assert kind in FAULTS and call in ("send", "edit")
        first = self._calls[call] + after + 1
        self._faults |= {(call, number): (kind, retry_after) for number in range(first, first + times)}

    def use_tls(self, certificate, key):
        """Call it before reading `settings`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)

        async def listen():
            await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=context).start()

        self._run(listen())
        address = f"127.0.0.1:{self._runner.addresses[-1][1]}"
        self.url, self.socket_url = f"https://{address}", f"wss://{address}/socket"

    def slow_down(self, image):
        """Its download waits for `release`."""
        self._slow_files.add(image)

    def speed_up(self, image):
        self._slow_files.remove(image)

    @on_loop
    def release(self):
        for released in self._held:
            released.set()

    @on_loop
    def drop_socket(self):
        for connection in self._open:
            connection.ready = False
            connection.transport.abort()

    @on_loop
    def go_silent(self):
        for connection in self._open:
            connection.silent = True

    def ask_to_reconnect(self):
        pass

    @on_loop
    def revoke(self):
        self._revoked = True
        self.drop_socket()

    def _routes(self):
        raise NotImplementedError

    def _throttled(self, seconds):
        """The platform's 429, and the wait that it names."""
        raise NotImplementedError

    def _forbidden(self, chat):
        raise NotImplementedError

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        app = web.Application(middlewares=[self._answer_refusals], client_max_size=64 * 2**20)
        app.add_routes(self._routes())
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.url, self.socket_url = f"http://{address}", f"ws://{address}/socket"

    async def _stop(self):
        self.drop_socket()
        await self._runner.cleanup()

    @web.middleware
    async def _answer_refusals(self, request, handler):
        try:
            return await handler(request)
        except Refusal as refusal:
            if refusal.violation:
                self.violations.append(refusal.violation)
            return refusal.response
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as crash:
            self._crashes.append(crash)
            raise

    def _listening(self):
        return [connection for connection in self._open if connection.ready and not connection.silent]

    def _take_turn(self, chat):
        """Counts one post or edit and returns 0, or returns the seconds until one is allowed."""
        now = time.monotonic()
        rested_at = max(self._rested_at[chat.id], now)
        wait = max(0, rested_at - now - (self.burst - 1))
        if not wait:
            self._rested_at[chat.id] = rested_at + 1
        return wait

    def _throttle(self, chat, seconds, violation=None):
        refusal, named = self._throttled(seconds)
        refusal.violation = violation
        self._throttled_until[chat.id] = time.monotonic() + named
        return refusal

    async def _write(self, request, call, chat, apply):
        """Makes a valid post or edit, subject to the pace and to the faults that the test has set."""
        if (early := self._throttled_until[chat.id] - time.monotonic()) > 0.005:
            refusal, _ = self._throttled(early)
            refusal.violation = f"{call} in {chat.id} came {early:.2f} s before the retry-after had passed"
            raise refusal
        if wait := self._take_turn(chat):
            raise self._throttle(chat, wait, f"{call} in {chat.id} came {wait:.2f} s too soon for the pace")
        self._calls[call] += 1
        fault, retry_after = self._faults.pop((call, self._calls[call]), (None, 0))
        if fault == "throttle":
            raise self._throttle(chat, retry_after)
        if fault == "forbidden":
            raise self._forbidden(chat)
        if fault == "server_error":
            raise web.HTTPInternalServerError
        if fault == "bad_gateway":
            raise web.HTTPBadGateway
        result = None if fault == "lost_request" else apply()
        if fault in ("lost_request", "lost_reply"):
            request.transport.abort()
            await forever()
        if fault == "hold":
            self._held.append(released := asyncio.Event())
            try:
                await released.wait()
            finally:
                self._held.remove(released)
        return result

    async def _hold_if_slow(self, data):
        if data in self._slow_files:
            self._held.append(released := asyncio.Event())
            await released.wait()

    async def _serve_socket(self, request, opened, received, closed):
        socket = web.WebSocketResponse(autoping=False, autoclose=False, timeout=1)
        await socket.prepare(request)
        self._open.append(connection := Connection(request))
        sender = asyncio.create_task(self._send_frames(connection, socket))
        try:
            opened(connection)
            while (frame := await socket.receive()).type in (WSMsgType.TEXT, WSMsgType.PING, WSMsgType.PONG):
                if connection.silent:
                    continue
                if frame.type is WSMsgType.PING:
                    await socket.pong(frame.data)
                elif frame.type is WSMsgType.TEXT:
                    received(connection, frame.json())
            if frame.type is WSMsgType.CLOSE and connection.silent:
                await forever()
            elif frame.type is WSMsgType.CLOSE:
                connection.close_code = frame.data
            elif frame.type is WSMsgType.CLOSING:
                await sender
        finally:
            sender.cancel()
            self._open.remove(connection)
            closed(connection)
        return socket

    async def _send_frames(self, connection, socket):
        with suppress(ConnectionError):
            while not socket.closed:
                frame = await connection.outbox.get()
                if connection.silent:
                    return
                if isinstance(frame, int):
                    await socket.close(code=frame)
                elif isinstance(frame, bytes):
                    await socket.ping(frame)
                else:
                    await socket.send_json(frame)
