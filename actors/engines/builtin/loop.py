"""The turn loop. It starts from the turn's stored state, so a redirect and a takeover just run it anew."""

from collections.abc import Sequence
from dataclasses import dataclass

from actors.context import Context
from actors.engines.builtin.failure_streak import FailureStreak
from actors.engines.builtin.step import Step
from actors.engines.common.agent import Agent
from actors.engines.common.output_check import OutputCheck
from actors.engines.common.scoring import rescore
from actors.engines.common.take_up import take_up_hooks
from actors.engines.common.tool_calls import run_open_calls
from actors.engines.common.turn_hooks import TurnHooks
from actors.session.core.endings import Error, Failure
from actors.session.core.events import Event
from actors.session.core.inputs import Concluded
from actors.session.running_turn import RunningTurn


@dataclass(frozen=True)
class BuiltinEngine:
    agent: Agent
    summarises = True

    @property
    def tool_names(self) -> list[str]:
        return [tool.schema.name for tool in self.agent.tools.own]

    async def run(self, turn: RunningTurn) -> Concluded:
        agent = self.agent
        hooks = await take_up_hooks(agent, turn)
        streak = await FailureStreak.take_up(turn)
        output = await OutputCheck.take_up(turn, hooks)
        while True:
            await output.settle_held_answer()
            with turn.clocks.paused():
                toolbox = await agent.tools.toolbox(turn)
            await run_open_calls(turn, hooks, toolbox.tools)
            await hooks.after_tools()
            setup = await turn.caller_setup()
            outcome = (
                streak.failure
                or _out_of_steps(turn, hooks)
                or await Step(turn, hooks, toolbox, setup, output).ask()
            )
            if isinstance(outcome, Failure):
                return await hooks.on_failure(outcome)
            await turn.report(outcome)

    async def rescore(self, turn_events: Sequence[Event], context: Context) -> dict[str, float] | None:
        return await rescore(self.agent.policies, turn_events, context)


def _out_of_steps(turn: RunningTurn, hooks: TurnHooks) -> Failure | None:
    if turn.state.replies < hooks.max_steps:
        return None
    return Failure("max_steps", Error(f"there was no answer after {hooks.max_steps} steps"))
