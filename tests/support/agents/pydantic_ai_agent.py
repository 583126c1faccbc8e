"""A Pydantic AI agent that serves AG-UI. Arguments: the model's address, and a port."""

import asyncio
import sys
from pathlib import Path

import uvicorn
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=sys.argv[1], api_key="none"))
agent = Agent(model, output_type=[str, DeferredToolRequests])


@agent.tool_plain
async def ship(order: str, seconds: float = 0) -> str:
    with Path("effects.txt").open("a") as effects:
        print("ship", order, file=effects)
    await asyncio.sleep(seconds)
    return f"shipped {order}"


@agent.tool_plain(requires_approval=True)
def refund(order: str) -> str:
    with Path("effects.txt").open("a") as effects:
        print("refund", order, file=effects)
    return f"refunded {order}"


async def run(request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)


app = Starlette(routes=[Route("/agent", run, methods=["POST"])])
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="warning")
