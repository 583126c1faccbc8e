"""A daemon whose agents are of one engine, with the model and the bank that a test plays."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from tests.support.daemon import Daemon, clean_environment
from tests.support.model_server import PATIENCE_S, ModelServer

ENGINES = ("builtin", "acp", "ag-ui")
HERE = Path(__file__).parent
_numbers = count()


@contextmanager
def agent_server(home):
    """Gives the port of each protocol."""
    command = [sys.executable, "-m", "tests.support.agents.server"]
    options = {"cwd": HERE.parents[2], "env": clean_environment(home), "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **options) as server:
        try:
            yield dict(zip(("ag-ui", "acp"), map(int, server.stdout.readline().split()), strict=True))
        finally:
            server.kill()


def _agent(engine, ports, model_url, approval):
    own = {
        "builtin": {"model": "main", "tools": ["bank:refund"]},
        "acp": {
            "command": [sys.executable, "-IS", str(HERE / "relay.py"), str(ports["acp"])],
            "env.MODEL_URL": model_url,
            "sandbox": "none",
        },
        "ag-ui": {
            "url": f"http://127.0.0.1:{ports['ag-ui']}/",
            "headers.x-model": model_url,
            "headers.x-approval": approval,
        },
    }
    return {"engine": engine, "approval": approval, "model": None} | own[engine]


class Rig:
    """The agent `default` never asks, `careful` always does, and `boss` is a built-in one that delegates."""

    def __init__(self, engine, ports, folder, settings=None):
        self.engine, self.sessions = engine, []
        self.model, self.bank = ModelServer(), ModelServer()
        agents = {
            "default": _agent(engine, ports, self.model.url, "never"),
            "careful": _agent(engine, ports, self.model.url, "always"),
            "boss": {"model": "main", "tools": ["delegate"], "approval": "never"},
        }
        dotted = {f"agents.{name}.{key}": value for name in agents for key, value in agents[name].items()}
        shutil.copy(HERE / "bank.py", folder)
        self.daemon = Daemon(folder, "a", self.model.url, dotted | (settings or {}))
        self.daemon.start()

    def close(self):
        with self.model, self.bank:
            self.daemon.kill()

    def restart(self, how=signal.SIGKILL):
        self.daemon.process.send_signal(how)
        self.daemon.process.wait()
        [path] = (self.daemon.folder / "state").glob("*.db")
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("UPDATE schedule SET due_ms = 0")  # Or each test would wait for the lease to run out.
        self.daemon.start()

    def session(self, agent="default"):
        session = self.daemon.session(f"s{next(_numbers)}")
        session.request("PUT", agent=agent).raise_for_status()
        self.sessions.append(session)
        return session

    def model_call(self, *words):
        """The next, whose prompt must have these words."""
        call = self.model.next() if self.engine == "builtin" else self.model.unplayed.get(timeout=PATIENCE_S)
        assert [word for word in words if word not in prompt_of(call)] == []
        return call

    def ask_for_refund(self):
        self.model_call().use("refund", bank=self.bank.url)

    def begin_refund(self, session):
        """Gives the bank's open request, once the call is on record."""
        session.send("Refund it.")
        self.ask_for_refund()
        request = self.bank.next()
        session.wait_for("tool.started")
        return request


def prompt_of(call):
    return json.dumps(call.body["messages"])


def pay(request):
    request.refuse(200, b"Paid back.")
