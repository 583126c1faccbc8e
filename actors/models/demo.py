"""A scripted stand-in for a model, so that the gateway can be tried with nothing attached."""

import json
import re
from collections.abc import Sequence

import trio

from actors.conversation import NOTICE_HEADING, AssistantMessage, Item, Reply, UserMessage, text_of
from actors.models.model import CoolDown, Listener
from actors.models.reply import ReplyBuilder
from actors.prompt import Prompt

HOW_TO_ATTACH_A_MODEL = (
    "To attach a real model, set TURNKEEPER_MODEL together with OPENAI_API_KEY, ANTHROPIC_API_KEY or"
    " OPENAI_BASE_URL, and start the daemon again."
)
_WORD_INTERVAL_S = 0.03
_MENU = f"""I am the **scripted demo model**, not a language model. Try:

- `count`: a slow answer. Type while it runs to redirect it, or kill the daemon and start it again.
- `build`: a slow command. Approve it, then type while it runs, and it moves to the background.
- `hang`: silence, until the liveness watchdog ends the turn.

{HOW_TO_ATTACH_A_MODEL}"""
_SLOW_COMMAND = 'for step in $(seq 20); do echo "step $step of 20"; sleep 1; done'


class DemoModel:
    name = "demo"
    context_tokens = 10**9
    retries = 0
    cool_down = CoolDown()

    async def find_price(self) -> None:
        return None

    async def stream(self, prompt: Prompt, listener: Listener) -> Reply:
        reply = ReplyBuilder(listener)
        match prompt.items[-2:]:
            case [*_, AssistantMessage(results=[*_, result])]:
                await _say(reply, f"The tool call ended with: `{_last_line(result.output)}`")
            case [*_, UserMessage((heading, str(notice)))] if heading == NOTICE_HEADING:
                await _say(reply, f"{notice.partition(' Its last output')[0]} The gateway has just told me.")
            case [*earlier, UserMessage(content)]:
                await _follow_script(reply, text_of(content).strip(), earlier)
        reply.finish = "stop"
        return reply.build(self.name, "demo", prompt.tokens)


async def _follow_script(reply: ReplyBuilder, heard: str, earlier: Sequence[Item]) -> None:
    match heard.lower(), earlier:
        case "hang", _:
            await trio.sleep_forever()
        case "count", _:
            await _say(reply, " ".join(f"{number}," for number in range(1, 60)) + " 60.", interval_s=0.5)
        case "build", _:
            await _say(reply, "I will run a command that takes 20 seconds.")
            reply.arguments(reply.begin_call(name="shell"), json.dumps({"command": _SLOW_COMMAND}))
        case _, [AssistantMessage(results=[*_, result])]:
            await _say(reply, f"You said: {heard[:200]}\n\nAs for the command: `{_last_line(result.output)}`")
        case _:
            await _say(reply, f"You said: {heard[:200]}\n\n{_MENU}")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


async def _say(reply: ReplyBuilder, text: str, interval_s: float = _WORD_INTERVAL_S) -> None:
    for word in re.findall(r"\S+\s*", text):
        reply.text(word)
        await trio.sleep(interval_s)
