"""What is kept of an AG-UI thread between runs, besides the history."""

import secrets
from typing import Any, Self

import msgspec
from msgspec import Struct, field

from actors.conversation import ToolCall
from actors.session.running_turn import RunningTurn

_RECORD = "ag-ui thread"


class Question(Struct, omit_defaults=True):
    """An interrupt, as the approval that it becomes."""

    interrupt: str
    call: ToolCall
    is_stand_in: bool = False
    """The interrupt was about no call, so we made one up."""


class Pause(Struct, omit_defaults=True):
    """Where a run that ended in interrupts has left the agent."""

    turn: str
    questions: list[Question]
    calls: dict[str, ToolCall]
    """Those that had no result yet, by the agent's ids."""
    result_messages: dict[str, str]
    """For the results that came beside those calls. They are the thread's once all have theirs."""
    wants_command: bool = False
    """It asked with LangGraph's own event, and is answered in LangGraph's own way."""


class Thread(Struct, omit_defaults=True):
    id: str = field(default_factory=lambda: f"thread_{secrets.token_hex(16)}")
    state: Any = field(default_factory=dict)
    pause: Pause | None = None
    """It outlasts a turn that is stopped, since the agent still waits."""
    call_messages: dict[str, str] = {}
    """By a call's id in our log: the agent's id for the message that made it."""
    result_messages: dict[str, str] = {}
    """Likewise, for the message with its result."""


class StoredThread:
    def __init__(self, turn: RunningTurn, stored: bytes | None) -> None:
        self._turn = turn
        self._stored = stored
        self.value = msgspec.json.decode(stored, type=Thread) if stored else Thread()

    @classmethod
    async def recall(cls, turn: RunningTurn) -> Self:
        return cls(turn, await turn.recall(_RECORD))

    async def save(self) -> None:
        """Writes nothing if nothing has changed."""
        if (encoded := msgspec.json.encode(self.value)) != self._stored:
            await self._turn.remember(_RECORD, encoded)
            self._stored = encoded
