"""The turn loop. It starts from the turn's stored state, so a redirect and a takeover just run it anew."""

import hashlib

import structlog
import trio

from actors.agent.agent import Agent
from actors.agent.checkpoints import Checkpoints
from actors.agent.compaction import Compactor
from actors.agent.history import History
from actors.agent.oversight import Oversight
from actors.agent.tool_calls import run_open_calls
from actors.models.attempts import Attempts
from actors.models.conversation import ToolSchema
from actors.models.errors import ContextOverflow, ModelError
from actors.policies import streak
from actors.session.allowance import is_spent
from actors.session.endings import Error, Failure
from actors.session.inputs import Concluded, Responded
from actors.session.running import RunningTurn
from persistence.patience import patiently

log = structlog.get_logger()


async def run_turn(turn: RunningTurn, agent: Agent, history: History) -> Concluded:
    """Returns only if the turn fails. Any other ending, an answer too, cancels it."""
    policies = await Oversight.take_up(agent, agent.policies, turn) if agent.policies else Checkpoints(agent)
    while True:
        with turn.vitals.excused():
            tools = await agent.tools(turn)
        await run_open_calls(turn, policies, tools, history)
        await policies.after_tools()
        schemas = [tool.schema for tool in tools.values()]
        outcome = _reached_limit(turn, policies) or await _ask_model(turn, policies, schemas, history)
        if isinstance(outcome, Failure):
            return await policies.on_failure(outcome)
        await turn.report(outcome)


def _reached_limit(turn: RunningTurn, policies: Checkpoints) -> Failure | None:
    if turn.state.streak.length >= streak.LIMIT:
        return Failure(
            "repeated_tool_failure", Error(f"it failed in the same way {streak.LIMIT} times in a row")
        )
    if turn.state.replies >= policies.max_steps:
        return Failure("max_steps", Error(f"there was no answer after {policies.max_steps} steps"))
    return None


async def _ask_model(
    turn: RunningTurn, policies: Checkpoints, tools: list[ToolSchema], history: History
) -> Responded | Failure:
    """Gets one step's reply, through retries, fallbacks and compaction."""
    system = "\n\n".join(filter(None, (policies.agent.system, turn.settings.instructions)))
    cache_key = hashlib.blake2b(repr(turn.address).encode(), digest_size=16).hexdigest()
    attempts, compactor = Attempts(await policies.choose_models()), Compactor(history, turn.state.id)
    while True:
        if delay_s := attempts.delay_s():
            with turn.vitals.backing_off():
                await trio.sleep(delay_s)
        if await patiently(lambda: is_spent(turn.log.store, turn.address.tenant, turn.allowance())):
            return Failure("budget_exhausted", Error("it is renewed at midnight UTC"))
        draft, model = await turn.open_model_call(), attempts.model
        prompt = await patiently(lambda: history.prompt(system, tools, policies.effort, cache_key))
        compaction = compactor.plan(prompt, model.context_tokens)
        request = await policies.before_call(compaction.prompt if compaction else prompt, draft)
        try:
            reply = await draft.call(model, request, shown=not compaction)
        except ContextOverflow as overflow:
            if not compactor.overflowed(overflow, prompt, compaction):
                return Failure("context_overflow", Error(overflow.message, overflow.status))
        except ModelError as error:
            log.warning("model.failed", model=model.name, status=error.status, error=error.message)
            if not attempts.failed(error):
                if not (compaction and compactor.refused(error)):
                    return Failure("provider_error", Error(error.message, error.status))
                attempts = Attempts(await policies.choose_models())
        else:
            if not compaction:
                return await policies.after_reply(history.with_unique_call_ids(reply), draft)
            await turn.report(compaction.result(reply))
            compactor.compacted()
            attempts = Attempts(await policies.choose_models())
        turn.vitals.alive()
