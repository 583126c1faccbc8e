"""Runs an operator's hooks at a turn's four boundaries, and applies what they answer."""

import traceback
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec
import trio
from msgspec.structs import replace

from actors.context import Context
from actors.conversation import AssistantMessage, Item, ToolCall, UserMessage, text_of
from actors.engines.common.agent import Plugin, Policies
from actors.offload import offload
from actors.policies import intercept
from actors.policies.intercept import Terminate
from actors.prompt import Prompt
from actors.session.core.endings import Error, Failure, Termination
from actors.session.core.policy_records import Boundary
from actors.session.running_turn import RunningTurn
from actors.text import keep_ends, well_formed
from actors.tools.arguments import repair_call
from actors.tools.tool import Result
from actors.tools.user_code import UserCodeFailed

Subject = TypeVar("Subject", intercept.Request, intercept.Response, intercept.ToolCall, intercept.ToolResult)
T = TypeVar("T")
MAX_REASON_BYTES = 1000


class Interceptor:
    """A method whose hook terminates or fails does not return: the turn's ending cancels it."""

    def __init__(self, turn: RunningTurn, policies: Policies) -> None:
        self._turn = turn
        self._hooks = policies.hooks
        self._tools = policies.tools
        self._timeout_s = policies.hook_timeout_s

    def watch(self, boundary: Boundary) -> bool:
        return bool(self._hooks.get(boundary))

    async def request(self, prompt: Prompt) -> Prompt:
        if not self.watch("request"):
            return prompt
        seen = intercept.Request(await self._context(), prompt.system, tuple(_messages(prompt)))

        def apply(request: intercept.Request) -> Prompt:
            if (request.system, tuple(request.messages)) == (seen.system, seen.messages):
                return prompt
            if [message.role for message in request.messages] != [message.role for message in seen.messages]:
                raise ValueError("it may not add, remove or reorder messages")
            texts = (
                _text(message.text, may_be_empty=not was.text)
                for message, was in zip(request.messages, seen.messages, strict=True)
            )
            return prompt.rewritten(
                _text(request.system), [_with_texts(item, texts) for item in prompt.items]
            )

        return await self._run("request", seen, apply, prompt)

    async def response(self, message: AssistantMessage) -> AssistantMessage:
        text, calls = message.text, []
        if self.watch("response"):
            seen = intercept.Response(await self._context(), text)
            text = await self._run("response", seen, lambda response: _text(response.text), text)
        for call in message.calls:
            calls.append(await self.tool_call(call))
        # The reasoning behind a rewritten reply may hold just what the hook took out.
        return (
            message
            if (text, tuple(calls)) == (message.text, message.calls)
            else AssistantMessage(text, tuple(calls))
        )

    async def tool_result(self, call: ToolCall, result: Result) -> Result:
        if not self.watch("tool_result"):
            return result
        context = await self._context(call.id)
        seen = intercept.ToolResult(
            context, call.name, call.legal_arguments(), result.status, result.output, result.exit_code
        )

        def apply(new: intercept.ToolResult) -> Result:
            # An image may show just what the hook took out.
            return (
                result
                if new.output == result.output
                else replace(result, output=_text(new.output), images=())
            )

        return await self._run("tool_result", seen, apply, result)

    async def tool_call(self, call: ToolCall) -> ToolCall:
        if not self.watch("tool_call"):
            return call
        # A hook judges what will run, so JSON inside a string hides nothing from it.
        with self._turn.clocks.paused():
            tool = (await self._tools.toolbox(self._turn)).tools.get(call.name)
        repaired = (
            await offload(repair_call, call, tool.schema.parameters, when=call.is_long) if tool else call
        )

        def apply(new: intercept.ToolCall) -> ToolCall:
            if (new.name, new.arguments) == (call.name, repaired.legal_arguments()):
                return call
            return ToolCall(call.id, _text(new.name), msgspec.json.encode(dict(new.arguments)).decode())

        seen = intercept.ToolCall(await self._context(call.id), call.name, repaired.legal_arguments())
        return await self._run("tool_call", seen, apply, call)

    async def _context(self, call_id: str | None = None) -> Context:
        return await self._turn.context(call_id)

    async def _run(
        self, boundary: Boundary, subject: Subject, apply: Callable[[Subject], T], outcome: T
    ) -> T:
        for hook in self._hooks[boundary]:
            answer = await self._call(hook, subject)
            if isinstance(answer, Terminate):
                reason = keep_ends(answer.reason, MAX_REASON_BYTES)
                await self._turn.terminate(Termination(reason, hook.name, boundary, float(answer.score)))
            if not isinstance(answer, type(subject) | None):
                await self._fail(hook, f"returned a {type(answer).__name__}")
            try:
                outcome = apply(subject := answer or subject)
            except (ValueError, TypeError, AttributeError, RecursionError) as error:
                await self._fail(hook, f"returned a bad replacement: {error}")
        return outcome

    async def _call(self, hook: Plugin, subject: object) -> Any:
        try:
            with self._turn.clocks.paused(), trio.fail_after(self._timeout_s):
                return await hook.call(self._turn.address.tenant, subject)
        except trio.TooSlowError:
            await self._fail(hook, f"did not return within {self._timeout_s:g} s")
        except UserCodeFailed as failure:
            # Not its message, which may quote what the hook was about to keep back.
            error = failure.__cause__ or failure
            place = traceback.extract_tb(error.__traceback__)[-1]
            await self._fail(hook, f"raised {type(error).__name__} in {place.name}, line {place.lineno}")

    async def _fail(self, hook: Plugin, problem: str) -> None:
        await self._turn.report(Failure("hook_error", Error(f"{hook.name} {problem}")))


def _text(value: object, *, may_be_empty: bool = True) -> str:
    if not isinstance(value, str):
        raise TypeError(f"a text must be a str, not a {type(value).__name__}")
    return str(well_formed(value)) if may_be_empty or value.strip() else "[Removed.]"


def _messages(prompt: Prompt) -> Iterator[intercept.Message]:
    for item in prompt.items:
        if isinstance(item, UserMessage):
            yield intercept.Message("user", text_of(item.content))
        else:
            yield intercept.Message("assistant", item.text)
            yield from (intercept.Message("tool", result.output) for result in item.results)


def _with_texts(item: Item, texts: Iterator[str]) -> Item:
    text = next(texts)
    if isinstance(item, AssistantMessage):
        return replace(
            item.with_text(text), results=tuple(replace(r, output=next(texts)) for r in item.results)
        )
    images = (part for part in item.content if not isinstance(part, str))
    return item if text == text_of(item.content) else UserMessage((text, *images))
