"""Serves a Pydantic AI agent over AG-UI, and the ACP agent for `relay.py`. It prints their ports."""

import asyncio
import socket
from functools import cache

import uvicorn
from openai import AsyncOpenAI
from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

from tests.support.agents import acp_agent
from tests.support.agents.bank import refund

OPENAI = AsyncOpenAI(api_key="none", max_retries=0)


@cache
def pydantic_agent(model_url, asks):
    provider = OpenAIProvider(openai_client=OPENAI.with_options(base_url=model_url))
    return Agent(
        OpenAIChatModel("large", provider=provider),
        tools=[Tool(refund, requires_approval=asks)],
        output_type=[str, DeferredToolRequests],
    )


async def serve_ag_ui(request):
    agent = pydantic_agent(request.headers["x-model"], request.headers["x-approval"] == "always")
    return await AGUIAdapter.dispatch_request(request, agent=agent)


async def serve_acp(reader, writer):
    model_url = (await reader.readline()).decode().strip()
    await acp_agent.serve(OPENAI.with_options(base_url=model_url), reader, writer)


async def main():
    http, stdio = (socket.create_server(("127.0.0.1", 0)) for _ in range(2))
    print(http.getsockname()[1], stdio.getsockname()[1], flush=True)
    app = Starlette(routes=[Route("/", serve_ag_ui, methods=["POST"])])
    async with await asyncio.start_server(serve_acp, sock=stdio):
        await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([http])


if __name__ == "__main__":
    asyncio.run(main())
