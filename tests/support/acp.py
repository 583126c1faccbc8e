"""The test's side of `acp_agent.py`. Each of the agent's processes is played by hand, line by line."""

import json
import socket
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

from tests.support.daemon import PATIENCE_S

PROGRAM = Path(__file__).with_name("acp_agent.py")
LOADS = {"loadSession": True, "mcpCapabilities": {"http": True}}
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
]


class Agents:
    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.settimeout(PATIENCE_S)
        python = str(Path(sys.executable).resolve())
        self.command = [python, "-SI", str(PROGRAM), str(self.listener.getsockname()[1])]
        self.started = []

    def settings(self, **more):
        agent = {"model": None, "engine": "acp", "command": self.command} | more
        return {f"agents.default.{key}": value for key, value in agent.items()}

    def accept(self):
        self.started.append(Agent(self.listener.accept()[0], f"theirs-{len(self.started) + 1}"))
        return self.started[-1]

    def next(self, can=LOADS, **options):
        """The next process, once it has opened its session and read its prompt."""
        return self.accept().open(can, **options).prompted()

    def close(self):
        self.listener.close()
        for agent in self.started:
            agent.lines.close()
            agent.socket.close()


class Agent:
    def __init__(self, connection, session):
        connection.settimeout(PATIENCE_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket, self.lines, self.session = connection, connection.makefile("rb"), session
        self._ids = count()

    def do(self, code):
        """Has the process run this."""
        self.socket.sendall(f"exec({code!r})\n".encode())
        return self

    def evaluate(self, expression):
        self.do(f"import json; test.sendall(json.dumps({expression}).encode() + b'\\n')")
        return self.read()

    def send(self, **message):
        return self.do(f"print({json.dumps({'jsonrpc': '2.0'} | message)!r}, flush=True)")

    def read(self, method=None):
        message = json.loads(self.lines.readline())
        assert method is None or message["method"] == method, message
        return message

    def wait_for_end(self):
        with suppress(ConnectionError):
            self.lines.read()

    def open(self, can=LOADS, has_lost_it=False):
        self.send(id=self.read("initialize")["id"], result={"protocolVersion": 1, "agentCapabilities": can})
        request = self.read()
        if has_lost_it:
            self.send(id=request["id"], error={"code": -32002, "message": "Resource not found"})
            request = self.read("session/new")
        self.opened_by, self.place = request["method"], request["params"]
        self.session = self.place.get("sessionId", self.session)
        if self.opened_by == "session/load":
            self.say("REPLAYED").announce("replayed", "ls").finish("replayed")
        return self.send(id=request["id"], result={"sessionId": self.session})

    def prompted(self):
        request = self.read("session/prompt")
        self._prompt, self.blocks = request["id"], request["params"]["prompt"]
        self.texts = [block["text"] for block in self.blocks if "text" in block]
        return self

    def update(self, which, **fields):
        params = {"sessionId": self.session, "update": {"sessionUpdate": which} | fields}
        return self.send(method="session/update", params=params)

    def say(self, text):
        return self.update("agent_message_chunk", content={"type": "text", "text": text})

    def announce(self, call, command, status="in_progress"):
        return self.update("tool_call", **_command(call, command), status=status)

    def finish(self, call, output="done"):
        content = [{"type": "content", "content": {"type": "text", "text": output}}]
        return self.update("tool_call_update", toolCallId=call, status="completed", content=content)

    def ask(self, call, command):
        """The first request has the id 0."""
        params = {"sessionId": self.session, "toolCall": _command(call, command), "options": OPTIONS}
        return self.send(id=next(self._ids), method="session/request_permission", params=params)

    def verdict(self):
        outcome = (message := self.read())["result"]["outcome"]
        return message["id"], outcome.get("optionId", outcome["outcome"])

    def end(self, reason="end_turn", **fields):
        return self.send(id=self._prompt, result={"stopReason": reason} | fields)

    def answer(self, text="ok", **fields):
        return self.say(text).end(**fields)

    def refuse(self, code, message):
        return self.send(id=self._prompt, error={"code": code, "message": message})

    def obey_cancel(self):
        self.read("session/cancel")
        return self.end("cancelled")


def _command(call, command):
    return {"toolCallId": call, "title": "bash", "kind": "execute", "rawInput": {"command": command}}


def answer_approval(session, count=1, approve=True):
    request = session.wait_for("approval.requested", count)
    session.request("POST", f"/approvals/{request['approval']}", approve=approve).raise_for_status()
    return request


def statuses(session):
    return [event["status"] for event in session.events("tool.finished")]


def shorten(folder, wait):
    """One of the pool's waits, by way of a scorer that the daemon loads. Gives the scorer's name."""
    (folder / "hurry.py").write_text(
        f"from actors.engines.acp import pool\npool.{wait} = 0.05\ndef score(turn): return 0"
    )
    return "hurry:score"
