"""How a batch of calls reaches one server. All of it blocks."""

from collections.abc import Sequence
from typing import Any

import hiredis
import redis
from redis.exceptions import AskError, MovedError, NoScriptError, TryAgainError

from persistence import errors
from persistence.errors import StoreUnavailable
from persistence.redis.primaries import Primaries
from persistence.redis.scripts import Command, ScriptCall, Scripts

REPLICA_TIMEOUT_MS = 1000
MAX_ROUNDS = 8
SEND_BYTES = 2**20
"""The socket's timeout is for one send, however large."""


class Moved(StoreUnavailable):
    """The call did nothing, because its tenant is on another primary. `Primaries` now knows which."""


class Pipeline:
    def __init__(self, primaries: Primaries, scripts: Scripts, replicas: int) -> None:
        self.primaries = primaries
        self.scripts = scripts
        self._replicas = replicas

    def perform(self, server: redis.Redis, calls: Sequence[ScriptCall]) -> list[object]:
        """One round trip for all, and more for those that need their script sent, or more keys declared."""
        outcomes: dict[int, object] = {}
        waiting = [(index, call, False) for index, call in enumerate(calls)]
        for _ in range(MAX_ROUNDS):
            sent, waiting = waiting, []
            with self.primaries.watching(server):
                replies = self._exchange(server, [(call, whole) for _, call, whole in sent])
            for (index, call, _), reply in zip(sent, replies, strict=True):
                match reply:
                    case NoScriptError():
                        waiting.append((index, call, True))
                    case [b"!", b"Undeclared", list(keys)]:
                        keys = list(dict.fromkeys(call.keys + keys))
                        waiting.append((index, call._replace(keys=keys, is_repeat=True), False))
                    case _:
                        outcomes[index] = _outcome(reply)
            if not waiting:
                break
        for index, _, _ in waiting:
            outcomes[index] = StoreUnavailable("Redis: the keys that a call needs keep changing")
        return [outcomes[index] for index in range(len(calls))]

    def _exchange(self, server: redis.Redis, calls: Sequence[tuple[ScriptCall, bool]]) -> list[Any]:
        must_confirm = self._replicas and any(call.script != "publish" for call, _ in calls)
        commands = [self.scripts.command(call, whole=whole) for call, whole in calls]
        if must_confirm:
            mark = self.scripts.command(self.scripts.call("mark", calls[0][0].tenant), whole=True)
            commands += [mark, ("WAIT", self._replicas, REPLICA_TIMEOUT_MS)]
        replies = _round_trip(server.connection_pool, commands)
        failures = {type(reply) for reply in replies}
        # A primary that a failover has demoted still answers. Only connecting anew finds the new one.
        if redis.ReadOnlyError in failures:
            server.connection_pool.disconnect()
        if MovedError in failures:
            self.primaries.learn_from(server)
        if must_confirm:
            self._require_confirmed(server, *replies[len(calls) :])
        return replies[: len(calls)]

    def _require_confirmed(self, server: redis.Redis, marked: object, confirmed: Any) -> None:
        for reply in marked, confirmed:
            if isinstance(reply, Exception):
                raise _unavailable(reply)
        if confirmed < self._replicas:
            # Its replica may have been promoted, and then a Sentinel names that to the next connection.
            server.connection_pool.disconnect(inuse_connections=False)
            raise StoreUnavailable(
                f"store.replicas is {self._replicas}, but {confirmed} of Redis's replicas confirmed in time"
            )


def _round_trip(pool: redis.ConnectionPool, commands: Sequence[Command]) -> list[Any]:
    """The library's own pipeline costs several times as much for each command, and we need nothing of it."""
    packed = memoryview(b"".join(map(hiredis.pack_command, commands)))  # type: ignore[arg-type]
    pieces = [packed[start : start + SEND_BYTES] for start in range(0, len(packed), SEND_BYTES)]
    connection: Any = pool.get_connection()
    replies = []
    try:
        connection.send_packed_command(pieces)
        for _ in commands:
            try:
                replies.append(connection.read_response())
            except redis.ResponseError as error:
                replies.append(error.with_traceback(None))
    except Exception:
        connection.disconnect()  # Or the next exchange would read this one's replies.
        raise
    finally:
        pool.release(connection)
    return replies


def _outcome(reply: object) -> object:
    match reply:
        case MovedError():
            return Moved(f"Redis: MOVED {reply}")
        case Exception():
            return _unavailable(reply)
        case [b"!", b"OtherAgent", bytes(agent)]:
            return errors.OtherAgent(agent.decode())
        case [b"!", b"RateLimited", int(wait_ms), int(of_account)]:
            return errors.RateLimited(wait_ms / 1000, of_account=bool(of_account))
        case [b"!", bytes(name), *details]:
            return getattr(errors, name.decode())(*details)
    return reply


def _unavailable(error: Exception) -> StoreUnavailable:
    # ASK is not followed: a script needs all of its keys in one place.
    if isinstance(error, AskError | TryAgainError):
        return StoreUnavailable("Redis: a hash slot is being moved")
    is_full = "used memory > 'maxmemory'" in str(error)
    return (errors.StoreFull if is_full else StoreUnavailable)(f"Redis: {error}")
