"""A real `turnkeeper serve` process, and a user's view of it."""

import json
import os
import signal
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx2

from tests.support.fork_server import ForkedProcess

TURNKEEPER = str(Path(sys.executable).with_name("turnkeeper"))
KEY = "the-admin-key-of-the-tests"
PATIENCE_S = 30
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Or each client would load the system's certificates.


def wait_until(condition):
    give_up_at, pause_s = time.monotonic() + PATIENCE_S, 0.01
    while not (result := condition()):
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.1, 0.06)
    return result


def clean_environment(home):
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "NO_PROXY": "*"}


def _spawn(command, env, fresh, **streams):
    """Forks, unless the test wants a fresh interpreter or sets what only a fresh one would read."""
    if fresh or any(name.startswith("PYTHON") for name in env):
        return subprocess.Popen(command, env=env, start_new_session=True, **streams)
    return ForkedProcess(command, env, **streams)


def run_command(home, *arguments, stdin="", env=None, fresh=False):
    command, env = [TURNKEEPER, *map(str, arguments)], clean_environment(home) | (env or {})
    with ExitStack() as stack:
        given, output, errors = (stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3))
        given.write(stdin)
        given.seek(0)
        process = _spawn(command, env, fresh, stdin=given, stdout=output, stderr=errors)
        stack.callback(process.kill)
        status = process.wait(60)
        output.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(command, status, output.read(), errors.read())


class Daemon:
    def __init__(self, folder, name, model_url, settings):
        self.folder, self.config = folder, folder / f"{name}.toml"
        self.arguments = ["--config", self.config]
        self.env = clean_environment(folder)
        self.process = None
        self._log = folder / f"{name}.log"
        self._log.touch()
        self._clients = []
        self.settings = {
            "server.listen": "127.0.0.1:0",
            "server.node": name,
            "server.state_dir": "state",
            "server.admin_key": KEY,
            "store.lease_ttl": 3,
            "models.main.base_url": model_url,
            "models.main.model": "large",
            "agents.default.model": "main",
        }
        self.configure(settings)

    def configure(self, settings):
        self.settings |= settings
        lines = [f"{key} = {json.dumps(value)}" for key, value in self.settings.items() if value is not None]
        self.config.write_text("\n".join(lines))

    def launch(self, *wrapper, fresh=False):
        with self._log.open("a") as log, Path(os.devnull).open("r+") as null:
            command = [*wrapper, TURNKEEPER, "serve", *self.arguments]
            self.process = _spawn(command, self.env, fresh or wrapper, stdin=null, stdout=null, stderr=log)
        return self

    def start(self, *wrapper, fresh=False):
        starts = len(self.log("daemon.ready"))
        self.launch(*wrapper, fresh=fresh)

        def ready():
            assert self.process.poll() is None, self._log.read_text()
            return self.log("daemon.ready")[starts:]

        self.url = wait_until(ready)[0]["url"]
        self.http = self.client(KEY)
        return self

    def reload(self, settings, outcome="config.reloaded"):
        before = len(self.log(outcome))
        self.configure(settings)
        self.process.send_signal(signal.SIGHUP)
        return wait_until(lambda: self.log(outcome)[before:])[0]

    def client(self, key):
        headers = {"authorization": f"Bearer {key}"}
        client = httpx2.Client(
            base_url=self.url, headers=headers, timeout=PATIENCE_S, trust_env=False, verify=_TLS
        )
        self._clients.append(client)
        return client

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        while self._clients:
            self._clients.pop().close()

    def log(self, event=None):
        lines = [json.loads(line) for line in self._log.read_text().split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if event in (None, line["event"])]

    def wait_for_log(self, event):
        """A line is written a little after the clients can see what it tells of."""
        return wait_until(lambda: self.log(event))

    def command(self, *arguments, **options):
        return run_command(self.folder, *arguments, "--config", self.config, **options)

    def upload(self, name, content, key=None):
        response = (self.client(key) if key else self.http).post("/v1/files", files={"file": (name, content)})
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def session(self, name="s", key=None):
        client = key and self.client(key)
        return Session(lambda: client or self.http, name)


class Session:
    def __init__(self, http, name):
        self._http, self.path = http, f"/v1/sessions/{name}"

    def request(self, method, path="", **body):
        return self._http().request(method, self.path + path, json=body or None)

    def get(self, path=""):
        return self.request("GET", path).raise_for_status().json()

    def send(self, text, mode=None, **fields):
        response = self.request("POST", "/messages", text=text, mode=mode, **fields)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def stop(self, **fields):
        assert self.request("POST", "/stop", **fields).status_code == 202

    def receipt(self, message):
        return self.get(f"/messages/{message}")

    def events(self, kind=None):
        events = []
        while page := self.get(f"/events?after={len(events)}")["events"]:
            events += page
        return [event for event in events if kind in (None, event["type"])]

    def wait_for(self, kind, count=1):
        return wait_until(lambda: self.events(kind)[count - 1 :])[0]

    def ending(self, count=1):
        return self.wait_for("turn.ended", count)

    def ask(self, text, **fields):
        """The ending of the turn that reads the message. The model must be on autopilot."""
        message = self.send(text, **fields)
        turn = wait_until(lambda: self.receipt(message).get("turn"))
        return wait_until(lambda: (record := self.get(f"/turns/{turn}"))["status"] != "running" and record)

    def live(self, **headers):
        headers = {"accept": "text/event-stream"} | {
            key.replace("_", "-"): value for key, value in headers.items()
        }
        http = self._http()
        return Live(http.send(http.build_request("GET", self.path + "/events", headers=headers), stream=True))


class Live:
    def __init__(self, response):
        self.response = response
        self.events = (json.loads(line[5:]) for line in response.iter_lines(None) if line.startswith("data:"))

    def until(self, kind):
        seen = [next(self.events)]
        while seen[-1]["type"] != kind:
            seen.append(next(self.events))
        return seen
