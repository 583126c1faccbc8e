"""Each served protocol, through its official SDK, in front of each model protocol.

The task has an image, reasoning, two calls at once and an answer. The models are stand-ins.
"""

import base64
import json
from dataclasses import dataclass

import anthropic
import httpx2
import openai
import pytest

from tests.support.daemon import KEY

PICTURE = base64.b64encode(b"\x89PNG a map").decode()
PICTURE_URL = f"data:image/png;base64,{PICTURE}"
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}}
CITIES = [{"city": "Oslo"}, {"city": "Zürich"}]
THOUGHT, REMARK, ANSWER = "Two cities.", "Looking.", "Snow in both ☃"


def chat_model(call, text, cities):
    calls = [
        {"index": index, "id": f"c{index}", "function": {"name": "weather", "arguments": json.dumps(city)}}
        for index, city in enumerate(cities)
    ]
    call.frames({"choices": [{"delta": {"reasoning_content": THOUGHT}}]}).say(text)
    call.frames({"choices": [{"delta": {"tool_calls": calls}}]}).answer("")


def anthropic_model(call, text, cities):
    blocks = [
        ({"type": "thinking", "signature": "signed"}, {"type": "thinking_delta", "thinking": THOUGHT}),
        ({"type": "text"}, {"type": "text_delta", "text": text}),
    ]
    for index, city in enumerate(cities):
        block = {"type": "tool_use", "id": f"toolu_{index}", "name": "weather"}
        blocks.append((block, {"type": "input_json_delta", "partial_json": json.dumps(city)}))
    call.frames(
        {"type": "message_start", "message": {"usage": {"input_tokens": 8, "cache_read_input_tokens": 32}}}
    )
    for index, (block, delta) in enumerate(blocks):
        call.frames(
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        )
    stop = {"stop_reason": "tool_use" if cities else "end_turn"}
    call.frames(
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 7}}, {"type": "message_stop"}
    ).end()


def responses_model(call, text, cities):
    items = [{"type": "reasoning", "encrypted_content": "signed"}, {"type": "message"}]
    items += [
        {"type": "function_call", "call_id": f"fc{index}", "name": "weather", "arguments": json.dumps(city)}
        for index, city in enumerate(cities)
    ]
    done = [
        {"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(items)
    ]
    usage = {"input_tokens": 40, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 32}}
    call.frames(
        {"type": "response.reasoning_summary_text.delta", "delta": THOUGHT},
        done[0],
        {"type": "response.output_text.delta", "delta": text},
        *done[1:],
        {"type": "response.completed", "response": {"status": "completed", "usage": usage}},
    ).end()


MODELS = {"openai": chat_model, "anthropic": anthropic_model, "responses": responses_model}


@dataclass
class Heard:
    text: str
    thought: str
    calls: list
    tokens: tuple
    """The whole input, the cached part of it, and the output."""


class ChatClient:
    def __init__(self, daemon, stream):
        self.sdk = openai.OpenAI(base_url=f"{daemon.url}/v1", api_key=KEY, http_client=daemon.client(KEY))
        self.stream = stream
        image = {"type": "image_url", "image_url": {"url": PICTURE_URL}}
        self.history = [{"role": "user", "content": [{"type": "text", "text": "Weather?"}, image]}]

    def step(self, agent):
        tools = [{"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}]
        request = {"model": agent, "messages": self.history, "tools": tools}
        if self.stream:
            with self.sdk.chat.completions.stream(
                **request, stream_options={"include_usage": True}
            ) as stream:
                completion = stream.get_final_completion()
        else:
            completion = self.sdk.chat.completions.create(**request)
        message, usage = completion.choices[0].message, completion.usage
        calls = message.tool_calls or []
        self.history.append(message.to_dict())
        self.history += [{"role": "tool", "tool_call_id": call.id, "content": "snow"} for call in calls]
        return Heard(
            message.content,
            getattr(message, "reasoning_content", ""),
            [json.loads(call.function.arguments) for call in calls],
            (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens),
        )


class ResponsesClient(ChatClient):
    def __init__(self, daemon, stream):
        super().__init__(daemon, stream)
        image = {"type": "input_image", "image_url": PICTURE_URL, "detail": "auto"}
        self.history = [{"role": "user", "content": [{"type": "input_text", "text": "Weather?"}, image]}]

    def step(self, agent):
        tools = [{"type": "function", "name": "weather", "parameters": PARAMETERS, "strict": False}]
        request = {"model": agent, "input": self.history, "tools": tools, "store": False}
        if self.stream:
            with self.sdk.responses.stream(**request) as stream:
                response = stream.get_final_response()
        else:
            response = self.sdk.responses.create(**request)
        calls = [item for item in response.output if item.type == "function_call"]
        thoughts = [
            part.text for item in response.output if item.type == "reasoning" for part in item.summary
        ]
        self.history += [item.to_dict() for item in response.output]
        self.history += [
            {"type": "function_call_output", "call_id": c.call_id, "output": "snow"} for c in calls
        ]
        usage = response.usage
        return Heard(
            response.output_text,
            "".join(thoughts),
            [json.loads(call.arguments) for call in calls],
            (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens),
        )


class MessagesClient:
    def __init__(self, daemon, stream):
        http = httpx2.Client(trust_env=False)
        self.sdk = anthropic.Anthropic(base_url=daemon.url, api_key=KEY, http_client=http).messages
        self.stream = stream
        image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE}}
        self.history = [{"role": "user", "content": [{"type": "text", "text": "Weather?"}, image]}]

    def step(self, agent):
        request = {
            "model": agent,
            "messages": self.history,
            "max_tokens": 4000,
            "thinking": {"type": "adaptive"},
        }
        request["tools"] = [{"name": "weather", "input_schema": PARAMETERS}]
        if self.stream:
            with self.sdk.stream(**request) as stream:
                message = stream.get_final_message()
        else:
            message = self.sdk.create(**request)
        calls = [block for block in message.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": "snow"} for call in calls]
        self.history += [
            {"role": "assistant", "content": message.content},
            {"role": "user", "content": results},
        ]
        usage = message.usage
        return Heard(
            "".join(block.text for block in message.content if block.type == "text"),
            "".join(block.thinking for block in message.content if block.type == "thinking"),
            [call.input for call in calls],
            (
                usage.input_tokens + usage.cache_read_input_tokens,
                usage.cache_read_input_tokens,
                usage.output_tokens,
            ),
        )


@pytest.mark.parametrize("client_type", [ChatClient, ResponsesClient, MessagesClient])
def test_in_front_of_each_model_protocol(start, model, client_type):
    settings = {}
    for api in MODELS:
        settings |= {
            f"models.{api}.api": api,
            f"models.{api}.base_url": model.url,
            f"models.{api}.model": "m",
        }
        settings[f"agents.{api}.model"] = api
    daemon = start(settings)
    for api, play in MODELS.items():
        for stream in (True, False):
            client, pair = client_type(daemon, stream), f"{api}, {stream=}"
            model.autopilot = lambda call, play=play: play(call, REMARK, CITIES)
            assert client.step(api) == Heard(REMARK, THOUGHT, CITIES, (40, 32, 7)), pair
            model.autopilot = lambda call, play=play: play(call, ANSWER, [])
            assert client.step(api) == Heard(ANSWER, THOUGHT, [], (40, 32, 7)), pair
            prompt = model.calls[-1].raw.decode()
            assert (prompt.count(PICTURE), prompt.count(REMARK), prompt.count("snow")) == (1, 1, 2), pair
            assert ("signed" in prompt) == (api != "openai"), pair
    assert len(daemon.http.get("/v1/sessions").json()["sessions"]) == 2 * len(MODELS)
