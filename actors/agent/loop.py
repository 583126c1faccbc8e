"""The turn loop. It starts from the turn's stored state, so a redirect and a takeover just run it anew."""

import hashlib

import structlog
import trio

from actors.agent.agent import Agent
from actors.agent.compaction import Compactor
from actors.agent.history import History
from actors.agent.tool_calls import run_open_calls
from actors.models.attempts import Attempts
from actors.models.conversation import Reply, ToolSchema
from actors.models.errors import ContextOverflow, ModelError
from actors.session.allowance import is_spent
from actors.session.endings import Error, Failure
from actors.session.inputs import Responded
from actors.session.mailbox import patiently
from actors.session.running import RunningTurn

log = structlog.get_logger()


class _OverBudget(Exception):
    pass


async def run_turn(turn: RunningTurn, agent: Agent, history: History) -> Failure:
    """Returns only if the turn fails. Any other ending, an answer too, cancels it."""
    while True:
        with turn.vitals.excused():
            tools = await agent.tools(turn.address.tenant)
        await run_open_calls(turn, agent, tools, history)
        if turn.state.replies >= agent.max_steps:
            return Failure("max_steps", Error(f"there was no answer after {agent.max_steps} steps"))
        try:
            reply = await _ask_model(turn, agent, [tool.schema for tool in tools.values()], history)
        except _OverBudget:
            return Failure("budget_exhausted", Error("it is renewed at midnight UTC"))
        except ContextOverflow as overflow:
            return Failure("context_overflow", Error(overflow.message, overflow.status))
        except ModelError as error:
            return Failure("provider_error", Error(error.message, error.status))
        await turn.report(Responded(history.with_unique_call_ids(reply)))


async def _ask_model(turn: RunningTurn, agent: Agent, tools: list[ToolSchema], history: History) -> Reply:
    """Gets one step's reply, through retries, fallbacks and compaction."""
    system = "\n\n".join(filter(None, (agent.system, turn.settings.instructions)))
    cache_key = hashlib.blake2b(repr(turn.address).encode(), digest_size=16).hexdigest()
    attempts, compactor = Attempts(agent.models), Compactor(history, turn.state.id)
    while True:
        if delay_s := attempts.delay_s():
            with turn.vitals.backing_off():
                await trio.sleep(delay_s)
        if await patiently(lambda: is_spent(turn.log.store, turn.address.tenant, turn.allowance())):
            raise _OverBudget
        draft = await turn.open_model_call()
        model = attempts.model
        prompt = await patiently(lambda: history.prompt(system, tools, agent.effort, cache_key))
        compaction = compactor.plan(prompt, model.context_tokens)
        try:
            if not compaction:
                return await draft.call(model, prompt)
            summary = await draft.call(model, compaction.prompt, shown=False)
        except ContextOverflow as overflow:
            if not compactor.overflowed(overflow, prompt, compaction):
                raise
        except ModelError as error:
            log.warning("model.failed", model=model.name, status=error.status, error=error.message)
            if not attempts.failed(error):
                raise
        else:
            await turn.report(compaction.result(summary))
            compactor.compacted()
            attempts.succeeded()
        turn.vitals.alive()
