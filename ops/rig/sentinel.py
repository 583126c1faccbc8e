"""A Redis primary with replicas, watched by Sentinels that fail over in about a second."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import redis

from ops.rig.processes import wait_until
from ops.rig.redis_server import RedisServer

SERVICE = "main"
DOWN_AFTER_MS = 600
# With Sentinel's own periods, it takes ten seconds to notice a replica and as long to demote an old primary.
_PERIODS_MS = {
    "info-period": 300,
    "ping-period": 200,
    "ask-period": 200,
    "publish-period": 200,
    "tilt-period": 1000,
}


class SentinelGroup:
    """The `options` go to each server. One that is started again has the role that it had last."""

    def __init__(self, folder: Path, *options: object, replicas: int = 1, sentinels: int = 3) -> None:
        options = ("--repl-diskless-sync-delay", 0, "--save", "", *options)
        self.servers = [RedisServer(folder, *options) for _ in range(1 + replicas)]
        self.sentinels = [RedisServer(folder, "--sentinel") for _ in range(sentinels)]
        self.url = self.url_through([sentinel.port for sentinel in self.sentinels])
        first = f"127.0.0.1 {self.servers[0].port}"
        for replica in self.servers[1:]:
            replica.config.write_text(f"replicaof {first}\n")
        for sentinel in self.sentinels:
            sentinel.config.write_text(
                f"sentinel monitor {SERVICE} {first} {sentinels // 2 + 1}\n"
                f"sentinel down-after-milliseconds {SERVICE} {DOWN_AFTER_MS}\n"
                f"sentinel failover-timeout {SERVICE} 1500\n"
            )

    @staticmethod
    def url_through(sentinel_ports: Sequence[int]) -> str:
        return f"redis+sentinel://{','.join(f'127.0.0.1:{port}' for port in sentinel_ports)}/{SERVICE}"

    @property
    def primary(self) -> RedisServer:
        """As the first Sentinel sees it."""
        port = _ask(self.sentinels[0], "SENTINEL MASTER", SERVICE)["port"]
        return next(server for server in self.servers if server.port == port)

    @property
    def replicas(self) -> list[RedisServer]:
        primary = self.primary
        return [server for server in self.servers if server is not primary]

    def fail_over(self) -> RedisServer:
        """Kills the primary and waits for the next. Gives the old one, which is yours to start again."""
        old = self.primary
        old.kill()
        self.wait_for_successor(old)
        return old

    def wait_for_successor(self, old: RedisServer) -> None:
        wait_until(lambda: self.primary is not old, "a failover")

    @contextmanager
    def replicas_cut_off(self) -> Iterator[None]:
        """The primary takes writes and passes none on. Sentinel promotes no replica cut off for over 6 s."""
        primary = self.primary
        _ask(primary, "ACL SETUSER", "default", "-psync", "-sync")
        _ask(primary, "CLIENT KILL", "TYPE", "replica")
        try:
            yield
        finally:
            if primary.process.poll() is None:
                _ask(primary, "ACL SETUSER", "default", "+@all")

    def wait_until_whole(self) -> None:
        """Until each replica follows the primary, with its copy on disk, and each Sentinel knows it."""
        wait_until(self._is_whole, "a primary with all its replicas")

    def _is_whole(self) -> bool:
        port, count = self.primary.port, len(self.servers) - 1
        try:
            links = _ask(self.primary, "INFO", "replication")
            states = [_ask(replica, "INFO") for replica in self.replicas]
        except redis.ConnectionError:
            return False
        return (
            all(links.get(f"slave{number}", {}).get("state") == "online" for number in range(count))
            and all(state.get("master_link_status") == "up" for state in states)
            and not any(
                state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"] for state in states
            )
            and all(self._sees_all(sentinel, port) for sentinel in self.sentinels)
        )

    def _sees_all(self, sentinel: RedisServer, primary_port: int) -> bool:
        primary = _ask(sentinel, "SENTINEL MASTER", SERVICE)
        replicas = _ask(sentinel, "SENTINEL SLAVES", SERVICE)
        following = [one for one in replicas if (one["flags"], one["master-link-status"]) == ("slave", "ok")]
        seen = (primary["port"], primary["flags"], primary["num-other-sentinels"], len(following))
        return seen == (primary_port, "master", len(self.sentinels) - 1, len(self.servers) - 1)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for server in self.servers:
                stack.enter_context(server)
            for sentinel in self.sentinels:
                stack.enter_context(sentinel)
                for name, period_ms in _PERIODS_MS.items():
                    _ask(sentinel, "SENTINEL", "DEBUG", name, period_ms)
            self.wait_until_whole()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


def _ask(server: RedisServer, *command: object) -> Any:
    with server.client() as client:
        return client.execute_command(*command)
