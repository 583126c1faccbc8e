"""Asks the checker model about a held answer. It is told the turn's events, so a takeover changes nothing."""

import structlog
import trio

from actors.conversation import AssistantMessage, Usage, UserMessage
from actors.engines.common.agent import Checker
from actors.engines.common.checker_case import case_of, earlier_items
from actors.engines.common.interception import Interceptor
from actors.engines.common.model_call import call_model
from actors.models.attempts import Attempts
from actors.models.errors import ContextOverflow, ModelError
from actors.models.model import Model
from actors.policies.completion import checker
from actors.prompt import Prompt
from actors.session.core.events import CompletionChecked, Event, MessageApplied, ModelResponded
from actors.session.core.inputs import Consulted
from actors.session.core.policy_records import Verdict
from actors.session.draft import Draft
from actors.session.running_turn import RunningTurn
from actors.text import BYTES_PER_TOKEN, estimate_tokens

MAX_CASE_TOKENS = 24_000
CASE_SHARE = 0.5
"""Of the model's context. JSON has more tokens than the estimate, and the reply needs room too."""
MAX_REPLY_CHARACTERS = 64_000
MAX_OVERFLOWS = 2


class CheckerCall:
    def __init__(self, settings: Checker, turn: RunningTurn, hooks: Interceptor) -> None:
        self._settings = settings
        self._turn = turn
        self._hooks = hooks
        self._checked: CompletionChecked | None = None
        self._has_sent_back = False

    def observe(self, event: Event) -> None:
        match event:
            case ModelResponded():
                self._checked = None
            case CompletionChecked():
                self._checked = event
            case MessageApplied(origin="policy") if event.text.startswith(checker.SENT_BACK):
                self._has_sent_back = True

    async def verdict_on(self, answer: str) -> Verdict | None:
        """None if there is none to be had."""
        if not self._checked:
            await self._turn.report(Consulted(await self._check(answer)))
        assert self._checked
        return self._checked.verdict

    async def may_send_back(self) -> bool:
        """With the budget used up, the turn would fail and lose the answer that it has."""
        return not (self._has_sent_back or await self._turn.budget_refusal())

    async def _check(self, answer: str) -> CompletionChecked:
        turn, attempts = self._turn, Attempts(self._settings.models)
        verdict = problem = None
        try:
            with turn.clocks.paused(), trio.fail_after(self._settings.timeout_s):
                verdict = await self._read(await self._ask(attempts, answer))
        except trio.TooSlowError:
            problem = f"it gave no verdict within {self._settings.timeout_s:g} s"
        except ModelError as error:
            problem = str(error)
        if problem:
            structlog.get_logger().warning("checker.failed", model=attempts.model.name, error=problem)
        usage = turn.draft.snapshot().usage if turn.draft else Usage()
        return CompletionChecked(turn.state.id, attempts.model.name, usage, verdict, problem)

    async def _ask(self, attempts: Attempts, answer: str) -> str:
        turn, overflows = self._turn, 0
        earlier, events = earlier_items(turn.history, turn.state.id), list(await turn.events())
        case = await trio.to_thread.run_sync(case_of, earlier, events, answer)
        while True:
            await trio.sleep(attempts.delay_s())
            if refusal := await turn.budget_refusal():
                raise ModelError(f"the budget is used up: {refusal}")
            tokens = int(min(CASE_SHARE * attempts.model.context_tokens, MAX_CASE_TOKENS)) >> overflows
            shown = await trio.to_thread.run_sync(case.as_json, tokens * BYTES_PER_TOKEN)
            try:
                return await self._call(attempts.model, shown)
            except ContextOverflow:
                if (overflows := overflows + 1) > MAX_OVERFLOWS:
                    raise
            except ModelError as error:
                if not attempts.failed(error):
                    raise

    async def _call(self, model: Model, case: str) -> str:
        draft = await self._turn.open_model_call(reads_steers=False)
        tokens = estimate_tokens(checker.INSTRUCTIONS + case)
        prompt = Prompt(checker.INSTRUCTIONS, [UserMessage((case,))], tokens, schema=checker.SCHEMA)
        prompt = await self._hooks.request(prompt)
        reply = await call_model(self._turn, model, prompt, draft, shown=False, through=_Bounded(draft))
        if reply.finish != "stop":  # What it has so far may be a first thought.
            raise ModelError("its reply was cut short", retryable=False)
        return reply.message.text

    async def _read(self, reply: str) -> Verdict:
        verdict = await trio.to_thread.run_sync(checker.read_verdict, reply)
        if verdict and verdict.has_faults and self._hooks.watch("response"):  # The user may get to read them.
            passed = await self._hooks.response(AssistantMessage(reply))
            verdict = await trio.to_thread.run_sync(checker.read_verdict, passed.text)
        if not verdict:
            raise ModelError("its reply has no verdict in JSON")
        return verdict


class _Bounded:
    """Hears a reply for a draft, and ends one that runs on."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._characters = 0

    def on_bytes(self) -> None:
        self._draft.on_bytes()

    def on_usage(self, usage: Usage) -> None:
        self._draft.on_usage(usage)

    def on_text_taken_back(self) -> None:
        pass

    def on_text(self, text: str) -> None:
        self._draft.on_text(text)
        self._characters += len(text)
        if self._characters > MAX_REPLY_CHARACTERS:
            raise ModelError(f"its reply is longer than {MAX_REPLY_CHARACTERS} characters", retryable=False)

    on_reasoning = on_arguments = on_text
