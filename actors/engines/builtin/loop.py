"""The turn loop. It starts from the turn's stored state, so a redirect and a takeover just run it anew."""

from actors.engines.builtin.agent import Agent
from actors.engines.builtin.policy_runner import PolicyRunner
from actors.engines.builtin.step import Step
from actors.engines.builtin.tool_calls import run_open_calls
from actors.engines.builtin.turn_hooks import TurnHooks
from actors.policies import streak
from actors.session.core.endings import Error, Failure
from actors.session.core.inputs import Concluded
from actors.session.history import History
from actors.session.running_turn import RunningTurn


async def run_turn(turn: RunningTurn, agent: Agent, history: History) -> Concluded:
    """Returns only if the turn fails. Any other ending, an answer too, cancels it."""
    policies = await PolicyRunner.take_up(agent, agent.policies, turn) if agent.policies else TurnHooks(agent)
    while True:
        with turn.clocks.paused():
            toolbox = await agent.tools.toolbox(turn)
        await run_open_calls(turn, policies, toolbox.tools, history)
        await policies.after_tools()
        outcome = _reached_limit(turn, policies) or await Step(turn, policies, history, toolbox).ask()
        if isinstance(outcome, Failure):
            return await policies.on_failure(outcome)
        await turn.report(outcome)


def _reached_limit(turn: RunningTurn, policies: TurnHooks) -> Failure | None:
    if turn.state.streak.length >= streak.LIMIT:
        return Failure(
            "repeated_tool_failure", Error(f"it failed in the same way {streak.LIMIT} times in a row")
        )
    if turn.state.replies >= policies.max_steps:
        return Failure("max_steps", Error(f"there was no answer after {policies.max_steps} steps"))
    return None
