"""Chooses a turn's hooks. For an agent with no policy, no policy's code runs."""

from actors.engines.common.agent import Agent
from actors.engines.common.policy_runner import PolicyRunner
from actors.engines.common.turn_hooks import TurnHooks
from actors.session.running_turn import RunningTurn


async def take_up_hooks(agent: Agent, turn: RunningTurn) -> TurnHooks:
    return await PolicyRunner.take_up(agent, agent.policies, turn) if agent.policies else TurnHooks(agent)
