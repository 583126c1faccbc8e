"""Starts and ends the processes of a run."""

import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import psutil

KEY = "the-admin-key-of-the-rig"
HEADERS = {"authorization": f"Bearer {KEY}"}
PROGRAM = [str(Path(sys.executable).with_name("turnkeeper"))]

_untried_ports = random.sample(range(10_000, 32_000), 22_000)


def free_port() -> int:
    """From below the range that outgoing connections use, so that it is still free after a restart."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := _untried_ports.pop())):
            return port


def wait_until(is_so: Callable[[], bool], what: str, timeout_s: float = 60) -> None:
    give_up_at = time.monotonic() + timeout_s
    while not is_so():
        if time.monotonic() > give_up_at:
            raise TimeoutError(f"waited {timeout_s} s for {what}")
        time.sleep(0.1)


def wait_for_port(port: int, process: subprocess.Popen[bytes]) -> None:
    for _ in range(3000):
        if process.poll() is not None:
            break
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    raise RuntimeError(f"{process.args!r} did not start")


@contextmanager
def stand_in() -> Iterator[str]:
    with subprocess.Popen([sys.executable, "-m", "ops.rig.stand_in"], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
        finally:
            process.kill()


class Node:
    def __init__(self, folder: Path, name: str, model_url: str, settings: Mapping[str, object]) -> None:
        self.program = PROGRAM
        self.environment: Mapping[str, str] = {}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / f"{name}.log"
        self.config = folder / f"{name}.toml"
        defaults = {
            "server.listen": f"127.0.0.1:{self.port}",
            "server.node": name,
            "server.state_dir": "state",
            "server.admin_key": KEY,
            "models.main.base_url": model_url,
            "models.main.model": "stand-in",
            "agents.default.model": "main",
        }
        chosen = {**defaults, **settings}
        lines = [f"{key} = {json.dumps(value)}" for key, value in chosen.items() if value is not None]
        self.config.write_text("\n".join(lines))

    def start(self) -> None:
        command = [*self.program, "serve", "--config", str(self.config)]
        with self.log.open("a") as log:
            logged = log.tell()
            self.process = subprocess.Popen(command, stderr=log, env={**os.environ, **self.environment})
        # The port is open before the store is, and answers before all workers do.
        with self.log.open("rb") as log:
            for _ in range(6000):
                log.seek(logged)
                if b'"daemon.ready"' in log.read():
                    return
                if self.process.poll() is not None:
                    break
                time.sleep(0.01)
        self.kill()
        raise RuntimeError(f"a node did not start: {self.log.read_text()[-2000:]}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def cpu_s(self) -> float:
        return float(sum(psutil.Process(self.process.pid).cpu_times()[:2]))

    def memory_mb(self) -> float:
        return float(psutil.Process(self.process.pid).memory_info().rss / 1e6)

    def bytes_written(self) -> float:
        """To files. What goes to sockets is not counted."""
        return float(psutil.Process(self.process.pid).io_counters().write_chars)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
