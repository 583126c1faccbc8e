"""Answers for a node that cannot use its store yet: it lives, and says why it is not ready."""

import math
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec
import structlog
import trio

from gateway.http.errors import store_unavailable
from gateway.http.exchange import Exchange
from gateway.http.server import HttpServer
from persistence.errors import StoreMisconfigured, StoreUnavailable

T = TypeVar("T")
USUAL_START_S = 2
"""A client that comes within this time is kept waiting, not refused, unless the store has failed."""
RETRY_INTERVAL_S = 0.5
REMINDER_INTERVAL_S = 60
_JSON = {"content-type": "application/json"}

log = structlog.get_logger()


class WaitingRoom:
    def __init__(self) -> None:
        self._cause = "it is being opened or migrated"
        self._quiet = trio.CancelScope()
        self._closed = trio.Event()

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    def close(self) -> None:
        self._closed.set()
        self._quiet.cancel()

    async def serve(self, server: HttpServer) -> None:
        server.end_keep_alive()  # So that a client's next request reaches the node itself.
        with self._quiet:
            await trio.sleep(USUAL_START_S)
        if self.is_closed:
            await server.discard()
            return
        async with trio.open_nursery() as tasks:
            tasks.start_soon(server.serve, self._answer)
            await self._closed.wait()
            await server.close(end_waits=lambda: None)

    async def until_available(self, step: Callable[[], Awaitable[T]]) -> T:
        """Repeats the step, unless it fails in a way that waiting cannot mend."""
        remind_at = -math.inf
        while True:
            try:
                result = await step()
            except StoreMisconfigured:
                raise
            except StoreUnavailable as error:
                if str(error) != self._cause or trio.current_time() >= remind_at:
                    log.error(
                        "store.unavailable", cause=str(error), notice="The node starts once it is back."
                    )
                    remind_at = trio.current_time() + REMINDER_INTERVAL_S
                self._cause = str(error)
                self._quiet.cancel()
                await trio.sleep(RETRY_INTERVAL_S)
            else:
                if remind_at > -math.inf:
                    log.info("store.available")
                return result

    async def _answer(self, exchange: Exchange) -> None:
        if exchange.head.target.partition(b"?")[0] == b"/healthz":
            return await exchange.respond(200, _JSON, msgspec.json.encode({"status": "ok"}))
        refusal = store_unavailable(self._cause)
        return await exchange.respond(
            refusal.status, _JSON | refusal.headers, msgspec.json.encode(refusal.body)
        )
