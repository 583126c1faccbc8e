"""What is kept of an AG-UI thread between runs, besides the history."""

import secrets
from typing import Any, Self

import msgspec
from msgspec import Struct, field

from actors.conversation import Json, ToolCall
from actors.engines.external.errors import RunFailed
from actors.session.running_turn import RunningTurn

MAX_STATE_BYTES = 4 * 2**20


class Question(Struct):
    """An interrupt, as the approval that it becomes."""

    interrupt: str
    call: ToolCall
    is_stand_in: bool
    """The interrupt was about no call, so we made one up."""


class Thread(Struct, omit_defaults=True):
    id: str = field(default_factory=lambda: f"thread_{secrets.token_hex(16)}")
    state: Any = None
    turn: str = ""
    questions: list[Question] = []
    """Those that the latest run of `turn` ended with, until a run resumes it."""


class StoredThread:
    def __init__(self, turn: RunningTurn, stored: bytes | None) -> None:
        self._turn = turn
        self._stored = stored
        self.value = msgspec.json.decode(stored, type=Thread) if stored else Thread()
        if self.value.turn != turn.state.id:
            self.value.turn, self.value.questions = "", []

    @classmethod
    async def recall(cls, turn: RunningTurn) -> Self:
        return cls(turn, await turn.recall("ag-ui thread"))

    async def save(self) -> None:
        """Writes nothing if nothing has changed."""
        if len(encoded := msgspec.json.encode(self.value)) > MAX_STATE_BYTES:
            raise RunFailed(f"its state is larger than {MAX_STATE_BYTES // 2**20} MiB")
        if encoded != self._stored:
            await self._turn.remember("ag-ui thread", encoded)
            self._stored = encoded


def answer_to(question: Question, *, approved: bool) -> Json:
    return {"interruptId": question.interrupt, "status": "resolved", "payload": {"approved": approved}}
