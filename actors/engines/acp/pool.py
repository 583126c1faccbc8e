"""An agent's processes: one for each session that has run lately, bounded in number and in idle time.

starting --> lent --> finishing a cancelled prompt --> idle --> starting again, or closing
Each process has a task of its own, which reads its output whenever no turn does.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal

import trio

from actors.engines.acp.agent_process import AgentProcess
from actors.engines.acp.connection import RpcConnection
from actors.engines.external.errors import RunFailed
from persistence.address import Address

CANCEL_GRACE_S = 5
PATIENCE_S = 30
"""How long a turn waits for room before it takes the place of one that only waits for an approval."""
_State = Literal["starting", "lent", "finishing", "idle", "closing"]
Launch = Callable[[], AbstractAsyncContextManager[RpcConnection]]


@dataclass(eq=False)
class _Place:
    state: _State = "starting"
    process: AgentProcess | None = None
    failure: RunFailed | None = None
    life: trio.CancelScope = field(default_factory=trio.CancelScope)
    idling: trio.CancelScope = field(default_factory=trio.CancelScope)

    def close(self) -> None:
        """An idle one is given a moment to save its session."""
        (self.idling if self.state == "idle" else self.life).cancel()
        self.state = "closing"


class ProcessPool:
    def __init__(self, tasks: trio.Nursery, size: int, max_idle_s: float) -> None:
        self._tasks = tasks
        self._size = size
        self._max_idle_s = max_idle_s
        self._places: dict[Address, _Place] = {}
        """The one that was used last comes last."""
        self._queue = trio.StrictFIFOLock()
        self._changed = trio.lowlevel.ParkingLot()

    @asynccontextmanager
    async def borrow(
        self, address: Address, is_current: Callable[[AgentProcess], bool], launch: Launch
    ) -> AsyncIterator[AgentProcess]:
        """The session's own process if that is current, or else a new one, as soon as there is room."""
        place = await self._take_own(address, is_current) or await self._take_new(address, launch)
        try:
            await self._wait_while(place, "starting")
            if place.state != "lent" or not place.process:
                raise place.failure or RunFailed("it ended as it was taken up", retryable=True)
            yield place.process
        finally:
            process = place.process
            if place.state == "lent" and process and process.session and not process.must_end:
                self._places[address] = self._places.pop(address)
                self._change(place, "finishing")
            else:
                place.close()

    async def _take_own(self, address: Address, is_current: Callable[[AgentProcess], bool]) -> _Place | None:
        while place := self._places.get(address):
            if place.state == "idle" and place.process and is_current(place.process):
                place.state = "starting"  # Until its task has stopped reading.
                place.idling.cancel()
                return place
            if place.state == "idle":
                place.close()
            await self._changed.park()
        return None

    async def _take_new(self, address: Address, launch: Launch) -> _Place:
        impatient_at = trio.current_time() + PATIENCE_S
        async with self._queue:
            while len(self._places) >= self._size:
                if is_impatient := trio.current_time() >= impatient_at:
                    impatient_at = trio.current_time() + PATIENCE_S
                self._make_room(is_impatient=is_impatient)
                with trio.move_on_at(impatient_at):
                    await self._changed.park()
            self._places[address] = place = _Place()
            self._tasks.start_soon(self._keep, address, place, launch)
            return place

    def _make_room(self, *, is_impatient: bool) -> None:
        places = self._places.values()
        if any(place.state == "closing" for place in places):
            return
        if idle := next((place for place in places if place.state == "idle"), None):
            idle.close()
        elif is_impatient:
            for process in (place.process for place in places):
                if process and process.give_way and process.give_way():
                    break

    async def _keep(self, address: Address, place: _Place, launch: Launch) -> None:
        try:
            with place.life:
                async with launch() as connection:
                    place.process = process = AgentProcess(connection)
                    with process.cleanup, suppress(RunFailed, trio.TooSlowError):
                        await self._lend_until_unwanted(place, process)
                    place.state = "closing"
        except RunFailed as failure:
            place.failure = failure
        finally:
            del self._places[address]
            self._change(place, "closing")

    async def _lend_until_unwanted(self, place: _Place, process: AgentProcess) -> None:
        connection = process.connection
        while place.state == "starting":
            self._change(place, "lent")
            await self._wait_while(place, "lent")
            with trio.fail_after(CANCEL_GRACE_S):
                await process.cancel()
            await trio.lowlevel.checkpoint_if_cancelled()
            with trio.move_on_after(self._max_idle_s) as place.idling:
                self._change(place, "idle")
                while True:
                    connection.turn_down(await connection.receive())
        place.state = "closing"
        await connection.hang_up()

    async def _wait_while(self, place: _Place, state: _State) -> None:
        while place.state == state:
            await self._changed.park()

    def _change(self, place: _Place, state: _State) -> None:
        place.state = state
        self._changed.unpark_all()
