"""Records one run of an external agent as the steps and calls that our own agent would have made.

A call is on record as soon as it is known, since the agent runs it without waiting for us. So each call
ends a step, and the next step opens while that call is still open.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import trio
from msgspec.structs import replace

from actors.call_profile import CallProfile
from actors.conversation import (
    AssistantMessage,
    Finish,
    Json,
    Replay,
    Reply,
    Thought,
    ToolCall,
    Usage,
)
from actors.engines.common.attachments import put_in_workspace
from actors.engines.common.output_check import HoldBack, OutputCheck
from actors.engines.common.turn_hooks import TurnHooks
from actors.engines.external.errors import RunFailed
from actors.models.errors import unpriced
from actors.models.reply import MAX_CALLS, MAX_REPLY_CHARACTERS
from actors.offload import offload
from actors.prices import costing, priced
from actors.prompt import Prompt
from actors.session.core import events
from actors.session.core.inputs import AskingApproval, Nudged, Responded, StartingTool, ToolReturned
from actors.session.core.state import OpenCall
from actors.session.draft import Draft
from actors.session.running_turn import RunningTurn
from actors.text import BYTES_PER_TOKEN, keep_ends
from actors.tools.analysis.known_tools import profile_of
from actors.tools.tool import MAX_OUTPUT_BYTES, Result
from actors.tools.toolbox import Toolbox

GO_ON = (
    "Your work was cut short by a restart of the gateway. Go on from where you stopped. Do not repeat what"
    " is done, and check first whether a call whose outcome is unknown has had its effect."
)
ENDED_WITHOUT_RESULT = "the agent ended its run without the result"
_CALLS_BEGUN = "calls-begun"


@dataclass(frozen=True)
class ProtocolNote:
    """What a protocol keeps with a step, and finds again in the history."""

    protocol: str
    content: Json


class Recorder:
    def __init__(self, turn: RunningTurn, hooks: TurnHooks, output: OutputCheck) -> None:
        self.turn = turn
        self.hooks = hooks
        self.agent = hooks.agent
        self.has_shown = False
        self._output = output
        self._prompt_tokens = 0
        self._characters = 0
        self._text: list[str] = []
        self._begun_calls: dict[str, str] = {}
        self._repeat_is_forbidden = False

    @property
    def _draft(self) -> Draft:
        assert self.turn.draft, "the run has not begun"
        return self.turn.draft

    # Before the run

    async def check_limits(self) -> None:
        turn, most = self.turn, self.hooks.max_steps
        if turn.state.replies >= most:
            raise RunFailed(f"there was no answer after {most} runs", reason="max_steps")
        if refusal := await turn.budget_refusal():
            raise RunFailed(refusal, reason="budget_exhausted")
        if not self.agent.price and turn.tenant_limits().needs_prices:
            raise RunFailed(unpriced(turn.state.agent).message)

    async def begin(self, toolbox: Toolbox, *, reads_steers: bool = True) -> Prompt:
        """Gives the conversation as the hooks have left it."""
        turn = self.turn
        tools = [tool.schema for tool in toolbox.tools.values()]
        notice = GO_ON if reads_steers and await self._was_cut_short() else None
        draft = await turn.open_model_call(reads_steers=reads_steers, notice=notice)
        system = await self.agent.system_prompt(turn, toolbox, await turn.caller_setup())
        prompt = await turn.read(lambda: turn.history.prompt(system, tools, None, ""))
        prompt = await self.hooks.before_call(prompt, draft)
        await put_in_workspace(turn, self.agent)
        self._prompt_tokens = prompt.tokens
        self._prepare_draft()
        return prompt

    async def _was_cut_short(self) -> bool:
        """Whether a run that had begun a call was lost with its node. It must not be sent again."""
        for event in reversed(await self.turn.events()):
            if isinstance(event, events.TurnResumed):
                return await self.turn.recall(_CALLS_BEGUN) == self._run_name
            if isinstance(event, events.MessageApplied | events.ModelResponded):
                break
        return False

    @property
    def _run_name(self) -> bytes:
        return str(self.turn.state.latest_message).encode()

    def _prepare_draft(self) -> None:
        self.hooks.prepare_draft(draft := self._draft)
        if self._output.schema is not None:
            draft.filter_text(HoldBack)
        draft.begin(self.turn.state.agent, self._prompt_tokens, self.agent.price)
        draft.has_begun_call = bool(self._begun_calls)

    # What the agent says

    def text(self, text: str) -> None:
        if self.count(text):
            self._text.append(text)
            self._draft.on_text(text)

    def paragraph(self) -> None:
        """Parts two of the agent's messages that fall into one step."""
        if self._text and not self._text[-1].endswith("\n"):
            self.text("\n\n")

    def reasoning(self, text: str) -> None:
        if self.count(text):
            self._draft.on_reasoning(text)

    def count(self, output: str) -> int:
        self._characters += len(output)
        self.has_shown |= bool(output)
        if self._characters > MAX_REPLY_CHARACTERS:
            raise RunFailed(f"it wrote more than {MAX_REPLY_CHARACTERS} characters in one run")
        return len(output)

    # Its calls

    async def begin_call(self, their_id: str, name: str) -> None:
        """For a call whose arguments are yet to come. From here on the run is never sent again."""
        if len(self._begun_calls) + len(self.turn.state.calls) >= MAX_CALLS:
            raise RunFailed(f"it has more than {MAX_CALLS} calls open")
        self._begun_calls[their_id] = name
        self._draft.has_begun_call = self.has_shown = True
        await self.forbid_repeat()

    async def forbid_repeat(self) -> None:
        if not self._repeat_is_forbidden:
            self._repeat_is_forbidden = True
            await self.turn.remember(_CALLS_BEGUN, self._run_name)

    async def record_call(self, call: ToolCall, note: ProtocolNote | None = None) -> ToolCall:
        """Gives it with the id that it has in the log."""
        [recorded] = await self._record_mid_run([call], note)
        if replace(recorded, id=call.id) != call:
            raise _cannot_rewrite()
        return recorded

    async def check_call(self, call: ToolCall) -> None:
        """For one whose arguments have changed since the hooks saw it."""
        if (await self.hooks.review_call(call)) != call:
            raise _cannot_rewrite()

    async def profile(self, call: ToolCall) -> CallProfile:
        verifiers = self.agent.tools.verifiers
        return await offload(profile_of, call.name, call.legal_arguments(), verifiers, when=call.is_long)

    def open_call(self, call_id: str) -> OpenCall | None:
        return next((call for call in self.turn.state.calls if call.id == call_id), None)

    async def start_call(self, call: ToolCall, profile: CallProfile) -> None:
        if (stored := self.open_call(call.id)) and not stored.started:
            await self.turn.report(StartingTool(call, profile))

    async def finish_call(self, call_id: str, result: Result) -> None:
        """A call that was denied has its result already."""
        output = keep_ends(result.output, MAX_OUTPUT_BYTES) or "[No output.]"
        await self.turn.report(ToolReturned(call_id, result.status, output, result.exit_code))

    async def ask(self, call: ToolCall, profile: CallProfile, *, suspends: bool) -> None:
        await self.turn.report(AskingApproval(call, profile, self.agent.approval_wait_s(self.turn), suspends))

    async def ask_caller(self, call: ToolCall, profile: CallProfile) -> None:
        """The turn is not suspended."""
        timeout_s = self.agent.tool_timeout_s
        await self.turn.report(StartingTool(call, profile, caller_timeout_s=timeout_s, suspends=False))

    async def await_mail(self, call_id: str) -> OpenCall | None:
        """For the approval or the result of a call that did not suspend the turn. None if that closed it."""
        with self.turn.clocks.paused():
            while (call := self.open_call(call_id)) and call.end_of_wait:
                left_s = (call.end_of_wait - datetime.now(UTC)).total_seconds()
                with trio.move_on_after(max(left_s, 0)) as wait:
                    await self.turn.changed.park()
                if wait.cancelled_caught:
                    await self.turn.report(Nudged())
        return call

    async def record_begun_calls(self) -> None:
        """Those whose arguments never came."""
        if begun := [ToolCall(their_id, name, "{}") for their_id, name in self._begun_calls.items()]:
            await self._record_mid_run(begun, None)

    async def give_up_calls(self, cause: str) -> None:
        output = (
            f"The outcome is unknown: {cause}. It was not run again. Check what it did before you repeat it."
        )
        for call in self.turn.state.calls:
            await self.finish_call(call.id, Result(output, "unknown"))

    # Its end

    async def break_off(self) -> None:
        if self.turn.draft:
            await self.turn.draft.break_off()

    async def end(
        self,
        usage: Usage | None,
        finish: Finish = "stop",
        calls: Sequence[ToolCall] = (),
        note: ProtocolNote | None = None,
        *,
        goes_on: bool = False,
        dollars: Decimal | None = None,
    ) -> None:
        """Unless it `goes_on` or has calls, this is the agent's answer. `calls` are for tools of ours.

        `dollars` is what the agent says that the run has cost.
        """
        output_tokens = -(-self._characters // BYTES_PER_TOKEN)
        usage = usage or Usage(self._prompt_tokens, 0, output_tokens, estimated=True)
        usage = costing(usage, dollars) if dollars else priced(usage, self.agent.price)
        responded = await self._respond(calls, usage, finish, note)
        await self.turn.report(replace(responded, steers_follow=True, mid_run=goes_on))

    async def _record_mid_run(
        self, calls: Sequence[ToolCall], note: ProtocolNote | None
    ) -> Sequence[ToolCall]:
        responded = await self._respond(calls, Usage(), "stop", note)
        await self.turn.report(replace(responded, mid_run=True))
        for call in calls:
            self._begun_calls.pop(call.id, None)
        self._prepare_draft()
        return responded.reply.message.calls

    async def _respond(
        self, calls: Sequence[ToolCall], usage: Usage, finish: Finish, note: ProtocolNote | None
    ) -> Responded:
        turn, draft = self.turn, self._draft
        said, self._text = AssistantMessage("".join(self._text), tuple(calls)), []
        draft.finish(usage)
        prefix = (await turn.caller_setup()).call_id_prefix
        reply = turn.history.with_unique_call_ids(Reply(turn.state.agent, said, usage, finish), prefix)
        if self._output.schema is None:
            responded = await self.hooks.after_reply(reply, draft)
        elif turn.state.calls and not calls:
            responded = Responded(
                replace(reply, message=await self.hooks.review(reply.message), withheld=True)
            )
        else:
            responded = await self._output.respond(reply)
        if not note:
            return responded
        content = note.content | {"call_ids": [call.id for call in calls]}
        message = replace(responded.reply.message, replay=Replay(note.protocol, (Thought(content),)))
        return replace(responded, reply=replace(responded.reply, message=message))


def note_in(message: AssistantMessage, protocol: str) -> Mapping[str, object]:
    """Empty if another engine made that step. `call_ids` has the agent's own ids for the step's calls."""
    layout = message.replay.layout if message.replay and message.replay.binding == protocol else ()
    return next((part.item for part in layout if isinstance(part, Thought)), {})


def _cannot_rewrite() -> RunFailed:
    return RunFailed("a hook replaced a call, and this agent's calls can only be ended", reason="hook_error")
