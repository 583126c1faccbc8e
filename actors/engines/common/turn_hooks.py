"""The points at which the turn loop asks its policies. These answers are those of an agent that has none."""

from collections.abc import Sequence

from actors.call_profile import CallProfile
from actors.conversation import AssistantMessage, Reply, ToolCall
from actors.engines.common.agent import Agent
from actors.models.model import Model
from actors.prompt import Prompt
from actors.session.core.endings import Answer, Failure
from actors.session.core.inputs import Concluded, Responded, Settled
from actors.session.draft import Draft
from actors.tools.tool import Result, RunBy


class TurnHooks:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    @property
    def max_steps(self) -> int:
        return self.agent.max_steps

    @property
    def effort(self) -> str | None:
        return self.agent.effort

    async def after_tools(self) -> None:
        pass

    async def choose_models(self) -> Sequence[Model]:
        return self.agent.models

    async def before_call(self, prompt: Prompt, draft: Draft) -> Prompt:
        return prompt

    def prepare_draft(self, draft: Draft) -> None:
        """The part of `before_call` that a step needs if it sends no request."""

    async def review_call(self, call: ToolCall) -> ToolCall:
        return call

    async def after_reply(self, reply: Reply, draft: Draft) -> Responded:
        return Responded(reply)

    async def review(self, message: AssistantMessage) -> AssistantMessage:
        """With `on_answer`, this stands for `after_reply` in a turn whose answer has a schema."""
        return message

    async def on_answer(self, reply: Reply) -> Responded:
        return Responded(reply)

    async def settle(self, answer: Answer) -> Settled:
        """For one that `on_answer` has held, perhaps on another node and with other settings."""
        return Settled(answer)

    async def before_tool(self, call: ToolCall, fact: CallProfile, run_by: RunBy) -> None:
        pass

    async def after_tool(self, call: ToolCall, fact: CallProfile, run_by: RunBy, result: Result) -> Result:
        return result

    async def on_failure(self, failure: Failure) -> Concluded:
        return Concluded(failure)
