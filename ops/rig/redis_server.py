"""A real redis-server on a free loopback port."""

import subprocess
import time
from pathlib import Path
from typing import Self

import redis

from ops.rig.processes import free_port, wait_for_port


class RedisServer:
    def __init__(self, folder: Path, *options: object, config: Path | None = None) -> None:
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.folder = folder / f"redis-{self.port}"
        self.folder.mkdir()
        self.config = config or self.folder / "redis.conf"
        self.config.touch()
        own = ["--port", self.port, "--bind", "127.0.0.1", "--dir", self.folder, "--logfile", "log"]
        self._command = ["redis-server", *map(str, [self.config, *own, *options])]

    def client(self) -> redis.Redis:
        return redis.Redis("127.0.0.1", self.port, protocol=2, socket_timeout=10)

    def start(self) -> None:
        self.process = subprocess.Popen(self._command)
        wait_for_port(self.port, self.process)
        for _ in range(3000):
            try:
                with self.client() as client:
                    client.ping()
            except redis.BusyLoadingError:
                time.sleep(0.01)
            except redis.AuthenticationError:
                return
            else:
                return

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
