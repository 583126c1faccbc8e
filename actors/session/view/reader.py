"""Finds a turn in its session's log, and follows it from any node.

A reader that joins late gets the same blocks, calls, results and ending, in fewer and larger chunks.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from actors.session.core.mail import decode_outcome, receipt_key
from actors.session.core.state import decode_state
from actors.session.follower import Follower
from actors.session.log import SessionLog
from actors.session.view.fold import NeverApplied, TurnFold
from actors.session.view.parts import EndingPart, Part
from persistence.address import Address
from persistence.retry import retry_store
from persistence.store import Store


class UnknownTurn(Exception):
    pass


class TurnView:
    def __init__(self, follower: Follower, fold: TurnFold) -> None:
        self._follower = follower
        self._fold = fold

    @property
    def ending(self) -> EndingPart | None:
        """Set once `receive` has returned it."""
        return self._fold.ending

    @property
    def position(self) -> int:
        """A view opened `after` this goes on from here. A block that is still open begins again."""
        return self._follower.position

    async def receive(self) -> list[Part]:
        """The next parts, which may be none. It waits out an outage, and cancellation skips nothing.

        Raises `SessionGone` if the session is erased, and `NeverApplied` if the message is dropped.
        """
        return self._fold.take(await retry_store(self._follower.receive))


@asynccontextmanager
async def view_turn(
    store: Store, address: Address, turn: str, after: int | None = None
) -> AsyncIterator[TurnView]:
    """All of the turn, or what follows a position in the log."""
    if after is None:
        after = await start_of_turn(store, address, turn)
    async with store.subscribe(address) as subscription:
        follower = Follower(store, address, subscription, after, must_exist=True, gate_notice_as_delta=False)
        yield TurnView(follower, TurnFold(turn=turn))


@asynccontextmanager
async def view_message(
    store: Store, address: Address, message: str, post: Callable[[], Awaitable[int]] | None = None
) -> AsyncIterator[TurnView]:
    """The answer to a message: its turn, from where the message is applied.

    `post` stores a new message, and returns the log's length before it. It is called once the view listens,
    so that the first token waits for no read of the log.
    """
    after = 0 if post else await before_message(store, address, message)
    async with store.subscribe(address, before_posting=bool(post)) as subscription:
        follower = Follower(store, address, subscription, after, must_exist=True, gate_notice_as_delta=False)
        if post:
            follower.start_after(await post())
        yield TurnView(follower, TurnFold(message=message))


@asynccontextmanager
async def view_after_results(
    store: Store,
    address: Address,
    turn: str,
    last_call: str,
    post: Callable[[], Awaitable[int]] | None = None,
) -> AsyncIterator[TurnView]:
    """What follows the calls of one step that the caller has run. `post` is as for `view_message`."""
    after = 0 if post else await _after_request(store, address, last_call)
    async with store.subscribe(address, before_posting=bool(post)) as subscription:
        follower = Follower(store, address, subscription, after, must_exist=True, gate_notice_as_delta=False)
        if post:
            follower.start_after(await post())
        yield TurnView(follower, TurnFold(turn=turn))


async def _after_request(store: Store, address: Address, call: str) -> int:
    requested = await SessionLog(store, address).tool_request(call)
    assert requested, "results are taken only for calls that were requested"
    return requested.seq


async def before_message(store: Store, address: Address, message: str) -> int:
    # Read first: a message that is still pending afterwards can only be applied beyond this.
    head = await store.head(address)
    outcome = decode_outcome(await store.read_receipt(address, receipt_key(message)) or b"")
    if outcome.state == "dropped":
        raise NeverApplied(outcome.reason)
    return await start_of_turn(store, address, outcome.turn) if outcome.turn else head.last_seq


async def start_of_turn(store: Store, address: Address, turn: str) -> int:
    running = decode_state((await store.head(address)).state).turn
    if running and running.id == turn:
        return running.first_seq - 1
    if ended := await SessionLog(store, address).ending(turn):
        return ended.first_seq - 1
    raise UnknownTurn(turn)
