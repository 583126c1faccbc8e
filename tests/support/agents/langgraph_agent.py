"""A LangGraph agent that serves AG-UI. Arguments: the model's address, a port, and optionally `outcomes`."""

import asyncio
import sys
from pathlib import Path

import uvicorn
from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt


async def ship(order: str, seconds: float = 0) -> str:
    """Ships an order."""
    with Path("effects.txt").open("a") as effects:
        print("ship", order, file=effects)
    await asyncio.sleep(seconds)
    return f"shipped {order}"


async def refund(order: str) -> str:
    """Refunds an order, if a person agrees."""
    if not interrupt(f"Refund {order}?")["approved"]:
        return "The refund was denied."
    with Path("effects.txt").open("a") as effects:
        print("refund", order, file=effects)
    return f"refunded {order}"


model = ChatOpenAI(model="m", base_url=sys.argv[1], api_key="none", max_retries=0, stream_usage=True)
graph = create_agent(model, [ship, refund], checkpointer=InMemorySaver())
agent = LangGraphAgent(name="shop", graph=graph, emit_interrupt_outcome="outcomes" in sys.argv)
app = FastAPI()
add_langgraph_fastapi_endpoint(app, agent, "/agent")
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="warning")
