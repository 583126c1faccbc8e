"""Chooses a turn's hooks. For an agent with no policy, no policy's code is loaded."""

from actors.engines.common.agent import Agent
from actors.engines.common.turn_hooks import TurnHooks
from actors.session.core.inputs import ListingActions
from actors.session.running_turn import RunningTurn


async def take_up_hooks(agent: Agent, turn: RunningTurn) -> TurnHooks:
    is_checked = agent.policies and (agent.policies.has_gate or agent.policies.checker)
    if (is_checked or agent.tools.effects) and turn.state.effects is None:
        await turn.report(ListingActions(dict(agent.tools.effects)))
    if not agent.policies:
        return TurnHooks(agent)
    from actors.engines.common.policy_runner import PolicyRunner

    return await PolicyRunner.take_up(agent, agent.policies, turn)
