from pathlib import Path

import pytest

from actors.conversation import UserMessage
from actors.prompt import Prompt
from gateway.config.build.models import build_model
from gateway.config.convert import convert_table
from gateway.config.models import ModelSettings


class Heard:
    text = reasoning = ""

    def on_bytes(self):
        pass

    def on_usage(self, usage):
        self.usage = usage

    def on_arguments(self, text):
        pass

    def on_text(self, text):
        self.text += text

    def on_text_taken_back(self):
        self.text = ""

    def on_reasoning(self, text):
        self.reasoning += text


@pytest.fixture
async def exchange(model):
    """Makes one real call, which the server answers with `frames`. Gives the reply and its reasoning."""
    remotes = {}

    async def exchange(api, frames, *items, name="m", settings=None, **prompt):
        if (api, name) not in remotes:
            given = {"api": api, "base_url": model.url + "/", "model": name, "api_key": "secret"}
            given = {key: value for key, value in (given | (settings or {})).items() if value is not None}
            remotes[api, name] = build_model("main", convert_table(given, ModelSettings, Path.cwd()))
        model.autopilot = frames if callable(frames) else lambda call: call.frames(*frames).end()
        heard = Heard()
        prompt = Prompt(
            **{"system": "Be kind.", "items": [UserMessage(("hi",)), *items], "tokens": 9} | prompt
        )
        reply = await remotes[api, name].stream(prompt, heard)
        assert heard.text == reply.message.text
        return reply, heard.reasoning

    yield exchange
    for remote in remotes.values():
        remote.close()
