"""Which server has which tenant, and which servers are failing. Threads share it.

redis-py's Cluster client waits for all primaries in each pipeline, and cannot put a WAIT behind the writes.
"""

import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import redis
import structlog
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

RELEARN_INTERVAL_S = 0.5


class Primaries:
    def __init__(
        self, first: redis.Redis, connect_to: Callable[[str, int], redis.Redis] | None = None
    ) -> None:
        """With a way to reach other servers, it asks whether `first` is a member of a Cluster."""
        self.all = [first]
        self.failing: set[redis.Redis] = set()
        self._first = first
        self._connect_to = connect_to
        self._members: dict[tuple[str, int], redis.Redis] = {}
        self._by_slot: list[redis.Redis] = []
        self._learned_at = -math.inf
        with suppress(redis.ResponseError):
            self.learn_from(first)

    @property
    def is_cluster(self) -> bool:
        return bool(self._by_slot)

    def of(self, tenant: str) -> redis.Redis:
        return self._by_slot[key_slot(tenant.encode())] if self._by_slot else self._first

    def learn_from(self, server: redis.Redis) -> None:
        """Blocks. A slot that nobody has is left to `server`, which refuses with the cause."""
        if not self._connect_to:
            return
        self._learned_at, by_slot = time.monotonic(), [server] * REDIS_CLUSTER_HASH_SLOTS
        for first, last, *holders in server.execute_command("CLUSTER", "SLOTS"):  # type: ignore[no-untyped-call]
            # A member that does not know its own address gives none.
            addresses = [(host.decode() if host else _address(server)[0], port) for host, port, *_ in holders]
            for address in set(addresses).difference(self._members):
                self._members.setdefault(address, self._connect_to(*address))
            by_slot[first : last + 1] = [self._members[addresses[0]]] * (last + 1 - first)
        self._by_slot, self.all = by_slot, list(dict.fromkeys(by_slot))

    @contextmanager
    def watching(self, server: redis.Redis) -> Iterator[None]:
        """Around an exchange. If it fails, another member is asked whether a replica has taken over."""
        try:
            yield
        except Exception as error:
            if self.is_cluster:
                self._note_failure(server, error)
            raise
        self.failing.discard(server)

    def close(self) -> None:
        for server in self._first, *self._members.values():
            server.close()

    def _note_failure(self, server: redis.Redis, error: Exception) -> None:
        if server not in self.failing:
            self.failing.add(server)
            primary = "{}:{}".format(*_address(server))
            structlog.get_logger().error("store.unavailable", primary=primary, cause=str(error))
        others = [member for member in list(self._members.values()) if member is not server]
        if others and time.monotonic() > self._learned_at + RELEARN_INTERVAL_S:
            with suppress(redis.RedisError):
                self.learn_from(random.choice(others))


def _address(server: redis.Redis) -> tuple[str, int]:
    options = server.get_connection_kwargs()
    return options.get("host", "localhost"), options.get("port", 6379)
