"""A scripted stand-in for a model, so that the gateway can be tried with nothing attached."""

import math
import re

import trio

from actors.models.conversation import Reply, UserMessage, text_of
from actors.models.model import Listener, Prompt
from actors.models.reply import ReplyBuilder

HOW_TO_ATTACH_A_MODEL = (
    "To attach a real model, set TURNKEEPER_MODEL together with OPENAI_API_KEY, ANTHROPIC_API_KEY or"
    " OPENAI_BASE_URL, and start the daemon again."
)
_WORD_INTERVAL_S = 0.03
_MENU = (
    "I am the **scripted demo model**, not a language model. Try:\n\n"
    "- `count`: a slow answer. Type while it runs to redirect it, or kill the daemon and start it again.\n"
    "- `hang`: silence, until the liveness watchdog ends the turn.\n\n" + HOW_TO_ATTACH_A_MODEL
)


class DemoModel:
    name = "demo"
    context_tokens = 10**9
    retries = 0
    cooling_until = -math.inf

    async def stream(self, prompt: Prompt, listener: Listener) -> Reply:
        reply, last = ReplyBuilder(listener), prompt.items[-1]
        heard = text_of(last.content).strip() if isinstance(last, UserMessage) else ""
        match heard.lower():
            case "hang":
                await trio.sleep_forever()
            case "count":
                await _say(reply, " ".join(f"{number}," for number in range(1, 60)) + " 60.", interval_s=0.5)
            case _:
                await _say(reply, f"You said: {heard[:200]}\n\n{_MENU}")
        reply.finish = "stop"
        return reply.build(self.name, "demo", prompt.tokens)


async def _say(reply: ReplyBuilder, text: str, interval_s: float = _WORD_INTERVAL_S) -> None:
    for word in re.findall(r"\S+\s*", text):
        reply.text(word)
        await trio.sleep(interval_s)
