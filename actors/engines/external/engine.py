"""The turn loop for an agent that someone else wrote. Its protocol carries out one run at a time.

A run is one request to the agent, in which it may call its model and its tools many times. A turn has
several if steers follow an answer, or if the agent comes back for an approval or a tool of ours.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import structlog
import trio

from actors.context import Context
from actors.engines.common.agent import Agent
from actors.engines.common.output_check import OutputCheck
from actors.engines.common.scoring import rescore
from actors.engines.common.take_up import take_up_hooks
from actors.engines.external.errors import RunFailed
from actors.engines.external.recorder import Recorder
from actors.models.attempts import FIRST_BACKOFF_S, MAX_RETRY_AFTER_S
from actors.redaction import Redactor
from actors.session.core.endings import Error, Failure
from actors.session.core.events import Event
from actors.session.core.inputs import Concluded
from actors.session.running_turn import RunningTurn
from actors.text import keep_ends

RETRIES = 3
_MAX_CAUSE_BYTES = 2000


class AgentClient(Protocol):
    redactor: Redactor

    async def run(self, recorder: Recorder) -> None:
        """Sends one run, and tells the recorder all that comes of it. Raises `RunFailed`."""

    async def probe(self) -> str:
        """What `doctor` says of an agent that works. It calls no model. Raises `RunFailed`."""


@dataclass(frozen=True)
class ExternalEngine:
    agent: Agent
    client: AgentClient
    summarises = False

    @property
    def tool_names(self) -> list[str]:
        return [tool.schema.name for tool in self.agent.tools.own]

    async def run(self, turn: RunningTurn) -> Concluded:
        hooks = await take_up_hooks(self.agent, turn)
        output = await OutputCheck.take_up(turn, hooks)
        failures = 0
        while True:
            await output.settle_held_answer()
            recorder = Recorder(turn, hooks, output)
            try:
                await self.client.run(recorder)
                failures = 0
            except RunFailed as failed:
                cause = keep_ends(self.client.redactor.hide_secrets(str(failed)), _MAX_CAUSE_BYTES)
                structlog.get_logger().warning("engine.failed", agent=turn.state.agent, error=cause)
                await recorder.break_off()
                if recorder.has_shown or (delay_s := _delay_s(failed, failures)) is None:
                    await recorder.record_begun_calls()
                    await recorder.give_up_calls("the agent failed")
                    return await hooks.on_failure(Failure(failed.reason, Error(cause, failed.status)))
                failures += 1
                with turn.clocks.backing_off():
                    await trio.sleep(delay_s)

    async def rescore(self, turn_events: Sequence[Event], context: Context) -> dict[str, float] | None:
        return await rescore(self.agent.policies, turn_events, context)


def _delay_s(failed: RunFailed, failures: int) -> float | None:
    """Before the next try. None if there is to be none."""
    asked_s = failed.retry_after_s or 0
    if not failed.retryable or failures >= RETRIES or asked_s > MAX_RETRY_AFTER_S:
        return None
    return max(asked_s, random.uniform(0.5, 1) * (FIRST_BACKOFF_S << failures))
