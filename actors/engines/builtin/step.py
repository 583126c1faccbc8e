"""Gets one step's reply from a model: through retries, fallbacks, compaction and, at worst, omissions."""

import hashlib
from collections.abc import Sequence

import trio
from msgspec.structs import replace

from actors.conversation import Reply, ToolChoice
from actors.engines.builtin.compaction import Compactor
from actors.engines.builtin.recovery import is_proven, omissions_to_try
from actors.engines.common.attachments import put_in_workspace
from actors.engines.common.model_call import call_model
from actors.engines.common.output_check import HoldBack, OutputCheck
from actors.engines.common.turn_hooks import TurnHooks
from actors.models.attempts import Attempts
from actors.models.errors import ContextOverflow, ModelError
from actors.models.model import Model
from actors.prompt import Prompt
from actors.session.core.endings import Error, Failure
from actors.session.core.events import HistoryOmitted, ModelResponded, Omission, ToolRequested
from actors.session.core.inputs import Noted, Responded
from actors.session.core.mail import CallerSetup
from actors.session.draft import Draft
from actors.session.omissions import notice_of
from actors.session.running_turn import RunningTurn
from actors.tools.toolbox import Toolbox


class _BudgetSpent(Exception):
    pass


class Step:
    def __init__(
        self, turn: RunningTurn, hooks: TurnHooks, toolbox: Toolbox, setup: CallerSetup, output: OutputCheck
    ) -> None:
        self._turn = turn
        self._hooks = hooks
        self._setup = setup
        self._output = output
        self._history = turn.history
        self._tools = [tool.schema for tool in toolbox.tools.values()]
        self._toolbox = toolbox

    async def ask(self) -> Responded | Failure:
        try:
            return await self._ask_with_whole_history()
        except _BudgetSpent as refusal:
            return Failure("budget_exhausted", Error(str(refusal)))

    async def _ask_with_whole_history(self) -> Responded | Failure:
        attempts, compactor = await self._new_attempts(), Compactor(self._history, self._turn.state.id)
        while True:
            draft, prompt = await self._begin_attempt(attempts)
            compaction = compactor.plan(prompt, attempts.model.context_tokens)
            try:
                reply = await self._call(
                    attempts.model, draft, compaction.prompt if compaction else prompt, shown=not compaction
                )
            except ContextOverflow as overflow:
                if not compactor.overflowed(overflow, prompt, compaction):
                    failure = Failure("context_overflow", Error(overflow.message, overflow.status))
                    return (
                        await self._ask_with_less([(attempts.model, overflow)], attempts.own_model) or failure
                    )
            except ModelError as error:
                if attempts.failed(error):
                    continue
                if not (compaction and compactor.refused(error)):
                    recovered = await self._ask_with_less(attempts.refusals, attempts.own_model)
                    return recovered or Failure("provider_error", Error(error.message, error.status))
                attempts = await self._new_attempts()
            else:
                if not compaction:
                    return await self._respond(reply, draft)
                await self._turn.report(compaction.result(reply))
                compactor.compacted()
                attempts = await self._new_attempts()

    async def _ask_with_less(
        self, refusals: list[tuple[Model, ModelError]], own_model: Model
    ) -> Responded | None:
        turn = self._turn.state.id
        for model, refusal in refusals:
            for omissions in omissions_to_try(self._history, turn, refusal):
                try:
                    reply, draft = await self._call_without(omissions, model)
                except ModelError as error:
                    if error.may_blame_request:
                        continue
                    break
                # What only a fallback refuses is kept for the agent's own model.
                lasting = model is own_model and is_proven(omissions, self._history, refusal)
                notice = notice_of(omissions)
                await self._turn.report(
                    Noted(HistoryOmitted(turn, omissions, lasting, notice), notice=notice)
                )
                return await self._respond(reply, draft)
        return None

    async def _call_without(self, omissions: Sequence[Omission], model: Model) -> tuple[Reply, Draft]:
        attempts = Attempts([model])
        while True:
            draft, whole = await self._begin_attempt(attempts)
            items = self._history.items_without(omissions, self._turn.state.id)
            try:
                return await self._call(
                    model, draft, replace(whole, items=items, revision=-1, encodings={})
                ), draft
            except ModelError as error:
                if error.may_blame_request or not attempts.failed(error):
                    raise

    async def _new_attempts(self) -> Attempts:
        return Attempts(await self._hooks.choose_models())

    async def _begin_attempt(self, attempts: Attempts) -> tuple[Draft, Prompt]:
        turn = self._turn
        if delay_s := attempts.delay_s():
            with turn.clocks.backing_off():
                await trio.sleep(delay_s)
        if refusal := await turn.budget_refusal():
            raise _BudgetSpent(refusal)
        draft = await turn.open_model_call()
        cache_key = hashlib.blake2b(repr(turn.address).encode(), digest_size=16).hexdigest()
        effort = self._hooks.effort or self._setup.effort
        system = await self._hooks.agent.system_prompt(turn, self._toolbox, self._setup)
        prompt = await turn.read(lambda: self._history.prompt(system, self._tools, effort, cache_key))
        return draft, replace(
            prompt,
            tool_choice=await self._tool_choice(),
            schema=self._output.schema,
            answer_is_due=self._output.answer_is_due,
        )

    async def _tool_choice(self) -> ToolChoice | None:
        """A call is required once for each request of the caller's. Else our own tools never end."""
        choice = self._setup.tool_choice
        if choice and choice.mode == "required":
            for event in reversed(await self._turn.events()):
                if isinstance(event, ToolRequested):
                    break
                if isinstance(event, ModelResponded) and event.finish != "aborted":
                    return ToolChoice(parallel=choice.parallel)
        return choice

    async def _call(self, model: Model, draft: Draft, prompt: Prompt, *, shown: bool = True) -> Reply:
        request = await self._hooks.before_call(prompt, draft)
        if shown:  # A summary's request does not have the new files, so no hook has seen them.
            await put_in_workspace(self._turn, self._hooks.agent)
        if self._output.schema is not None:
            draft.filter_text(HoldBack)
        return await call_model(self._turn, model, request, draft, shown=shown)

    async def _respond(self, reply: Reply, draft: Draft) -> Responded:
        reply = self._history.with_unique_call_ids(reply, self._setup.call_id_prefix)
        if self._output.schema is not None:
            return await self._output.respond(reply)
        return await self._hooks.after_reply(reply, draft)
