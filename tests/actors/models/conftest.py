import pytest

from actors.models.conversation import UserMessage
from actors.models.model import Prompt
from actors.models.remote import RemoteModel


class Heard:
    text = reasoning = ""

    def on_bytes(self):
        pass

    def on_arguments(self, text):
        pass

    def on_text(self, text):
        self.text += text

    def on_reasoning(self, text):
        self.reasoning += text


@pytest.fixture
async def exchange(model):
    """Makes one real call, which the server answers with `frames`. Gives the reply and its reasoning."""
    remotes = {}

    async def exchange(api, frames, *items, name="m", **prompt):
        if (api, name) not in remotes:
            remotes[api, name] = RemoteModel(
                "main",
                api=api,
                base_url=model.url + "/",
                model=name,
                api_key="secret",
                context_tokens=1000,
                max_output_tokens=None,
                stall_timeout=20,
                retries=0,
                options={},
                headers={},
            )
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
