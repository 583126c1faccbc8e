"""A thread that owns one connection, and runs all the calls that are waiting in one transaction."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, TypeVar, cast

import trio

from persistence.store import Refusal, StoreUnavailable

T = TypeVar("T")


@dataclass(slots=True)
class _Call:
    operation: Callable[..., object]
    arguments: tuple[object, ...]
    done: trio.Event = field(default_factory=trio.Event)
    result: object = None
    error: Exception | None = None


class Worker:
    def __init__(self, connection: sqlite3.Connection, begin: str) -> None:
        self._connection = connection
        self._begin = begin
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()

    async def call(self, operation: Callable[..., T], *arguments: Any) -> T:
        """Runs `operation(connection, *arguments)`. A cancelled call still runs.

        An operation must raise its `Refusal` before it writes: its neighbours share the transaction.
        """
        call = _Call(operation, arguments)
        self._calls.put(call)
        await call.done.wait()
        if call.error:
            raise call.error
        return cast(T, call.result)

    def stop(self) -> None:
        self._calls.put(None)

    def run(self, token: trio.lowlevel.TrioToken) -> None:
        """The thread's body. It finishes the calls that came before `stop`."""
        while True:
            waiting = [self._calls.get()]
            waiting += [self._calls.get() for _ in range(self._calls.qsize())]
            batch = [call for call in waiting if call]
            if batch:
                self._transact(batch)
                token.run_sync_soon(_wake, batch)
            if len(batch) < len(waiting):
                return

    def _transact(self, batch: list[_Call]) -> None:
        try:
            with self._connection:
                self._connection.execute(self._begin)
                for call in batch:
                    try:
                        call.result = call.operation(self._connection, *call.arguments)
                    except Refusal as refusal:
                        call.error = refusal
        except Exception as error:
            for call in batch:
                call.error = StoreUnavailable(f"SQLite: {error}")


def _wake(batch: list[_Call]) -> None:
    for call in batch:
        call.done.set()
