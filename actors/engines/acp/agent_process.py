"""An agent's process as it passes from turn to turn, with what we and it still owe each other."""

import secrets
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from decimal import Decimal

from actors.conversation import Json, Usage
from actors.engines.acp.connection import ASKS_PERMISSION, RpcConnection, RpcMessage
from actors.engines.acp.tool_loan import ToolLoan


@dataclass(eq=False)
class AgentProcess:
    connection: RpcConnection
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    session: str = ""
    """The agent's id for it. Empty until that is open."""
    told: int = 0
    """The `seq` of the last item of our history that the session has been sent."""
    takes_images: bool = False
    spent: Usage | None = None
    """The running total, of an agent that reports one."""
    dollars: Decimal | None = None
    """The same for its session's cost. Of a resumed session, it is unknown until the agent tells it."""
    loan: ToolLoan = field(default_factory=ToolLoan)
    must_end: bool = False
    """It is not kept for the next turn."""
    give_way: Callable[[], bool] | None = None
    """Asks the turn that has it to do without. True if it will."""
    cleanup: ExitStack = field(default_factory=ExitStack)
    """Closed when the process ends."""
    _prompt: int | None = None
    """The request that it is working on."""
    _asking: list[RpcMessage] = field(default_factory=list)
    """Its requests for permission that have no answer yet."""

    def cost_since(self, total: Decimal | None) -> Decimal | None:
        return None if total is None or self.dollars is None or self.dollars < total else self.dollars - total

    def prompt(self, blocks: list[Json]) -> None:
        params = {"sessionId": self.session, "prompt": blocks}
        self._prompt = self.connection.request("session/prompt", params)

    async def receive(self) -> RpcMessage:
        """An update, a request for permission or the prompt's response.

        What it changes is noted at once, since the turn may be cancelled before it has acted on it.
        """
        while True:
            message = await self.connection.receive()
            if message.method == ASKS_PERMISSION:
                self._asking.append(message)
            elif not message.method and message.id == self._prompt:
                self._prompt = None
            elif message.method != "session/update":
                self.connection.turn_down(message)
                continue
            return message

    def answer(self, request: RpcMessage, option: str | None) -> None:
        """None if there is no option to choose."""
        self._asking.remove(request)
        if option is None:
            self.connection.turn_down(request)
        else:
            self.connection.answer(request, {"outcome": {"outcome": "selected", "optionId": option}})

    async def cancel(self) -> None:
        """Returns once it has no prompt. The cancel goes first, or it would take the rest for denials."""
        if self._prompt is not None:
            self.connection.notify("session/cancel", {"sessionId": self.session})
        while self._asking or self._prompt is not None:
            if self._asking:
                self.answer(self._asking[0], None)
            else:
                await self.receive()
