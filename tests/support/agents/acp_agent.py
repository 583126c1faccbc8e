"""A small agent on the Agent Client Protocol's own SDK. It asks before each call, and stores no session."""

import asyncio
import json
from uuid import uuid4

import acp
from acp import schema

from tests.support.agents.bank import refund

OPTIONS = [
    schema.PermissionOption(option_id=kind, name=kind, kind=kind) for kind in ("allow_once", "reject_once")
]


class Agent:
    def __init__(self, openai):
        self._openai = openai
        self._messages = []
        self._work = None

    def on_connect(self, client):
        self._client = client

    async def initialize(self, protocol_version, **_):
        return schema.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, **_):
        self._session = uuid4().hex
        return schema.NewSessionResponse(session_id=self._session)

    async def prompt(self, session_id, prompt, **_):
        self._messages.append({"role": "user", "content": "\n".join(block.text for block in prompt)})
        self._work = work = asyncio.create_task(self._answer())
        await asyncio.wait([work])
        return schema.PromptResponse(stop_reason="cancelled" if work.cancelled() else work.result())

    async def cancel(self, session_id=None, **_):
        if self._work:
            self._work.cancel()

    async def _answer(self):
        while calls := await self._ask_model():
            for call in calls:
                await self._run(call)
        return "end_turn"

    async def _ask_model(self):
        text, calls = "", []
        request = {"model": "large", "messages": self._messages, "stream": True}
        async with await self._openai.chat.completions.create(**request) as stream:
            async for chunk in stream:
                delta = chunk.choices[0].delta
                calls += [call.function for call in delta.tool_calls or ()]
                if delta.content:
                    text += delta.content
                    await self._tell(schema.AgentMessageChunk(content=_block(delta.content)))
        if text:
            self._messages.append({"role": "assistant", "content": text})
        return calls

    async def _run(self, function):
        call, arguments = uuid4().hex, json.loads(function.arguments)
        result = {"role": "tool", "tool_call_id": call, "content": "Cancelled."}
        asked = {"id": call, "type": "function", "function": function.model_dump()}
        self._messages += [{"role": "assistant", "content": None, "tool_calls": [asked]}, result]
        await self._tell(schema.ToolCallStart(tool_call_id=call, title=function.name, raw_input=arguments))
        answer = await self._client.request_permission(
            session_id=self._session, tool_call=schema.ToolCallUpdate(tool_call_id=call), options=OPTIONS
        )
        if answer.outcome.outcome == "cancelled":
            raise asyncio.CancelledError
        if answer.outcome.option_id == "allow_once":
            await self._tell(schema.ToolCallProgress(tool_call_id=call, status="in_progress"))
            status, result["content"] = "completed", await asyncio.to_thread(refund, **arguments)
        else:
            status, result["content"] = "failed", "Denied."
        await self._tell(
            schema.ToolCallProgress(tool_call_id=call, status=status, raw_output=result["content"])
        )

    async def _tell(self, update):
        await self._client.session_update(session_id=self._session, update=update)


def _block(text):
    return schema.TextContentBlock(text=text)


async def serve(openai, reader, writer):
    agent = Agent(openai)
    try:
        await acp.run_agent(agent, writer, reader)
    finally:
        await agent.cancel()
        writer.close()
