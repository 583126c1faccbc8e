"""Keeps the event loop's rounds short when thousands of tasks have work at once.

A lease's renewal takes several rounds. If one round served every open turn, the node would lose them all.
"""

import trio


class Throttle:
    """Admits so many tasks in a round. The others wait, in the order in which they came."""

    def __init__(self, per_round: int) -> None:
        self._per_round = per_round
        self._queues = trio.lowlevel.RunVar[_Queue | None]("throttle", None)

    async def admit(self) -> None:
        """It does not count rounds, which would cost in each. So on a quiet loop, too, the odd task waits."""
        if not (queue := self._queues.get()):
            self._queues.set(queue := _Queue(self._per_round))
        if queue.places:
            queue.places -= 1
            return
        if not queue.is_refilling:
            queue.is_refilling = True
            trio.lowlevel.spawn_system_task(queue.refill, self._per_round, name="throttle")
        await queue.waiting.park()


class _Queue:
    def __init__(self, places: int) -> None:
        self.places = places
        self.waiting = trio.lowlevel.ParkingLot()
        self.is_refilling = False

    async def refill(self, per_round: int) -> None:
        while len(self.waiting) > per_round:
            self.waiting.unpark(count=per_round)
            await trio.lowlevel.checkpoint()
        self.places = per_round - len(self.waiting.unpark_all())
        self.is_refilling = False
