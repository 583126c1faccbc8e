"""A model that a tenant has defined, whose server may mean harm."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from actors.conversation import UserMessage
from actors.http import client, ration
from actors.http.reach import Reach
from actors.models import reply
from actors.models.errors import ModelError
from actors.prompt import Prompt
from gateway.config.build.models import build_model
from gateway.config.convert import convert_table
from gateway.config.models import ModelSettings
from tests.actors.models.conftest import Heard
from tests.support.names import serve_http

STREAM = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"
DONE = b"data: [DONE]\n\n"
JUNK = [[]] * 500


def frame(**fields):
    return f"data: {json.dumps(fields)}\n\n".encode()


def call(arguments, index=0):
    fragment = {"index": index, "function": {"name": "a", "arguments": arguments}}
    return frame(choices=[{"delta": {"tool_calls": [fragment]}, "finish_reason": "stop" if index else None}])


async def failure_of(port, hosts, api="openai"):
    given = {"base_url": f"http://127.0.0.1:{port}", "model": "m", "api": api}
    with (
        closing(
            build_model("own", convert_table(given, ModelSettings, Path.cwd()), Reach(lambda: hosts))
        ) as own,
        pytest.raises(ModelError) as failure,
    ):
        await own.stream(Prompt(system="", items=[UserMessage(("hi",))], tokens=9), Heard())
    return failure.value


async def test_a_refusal_is_final(nursery):
    error = await failure_of(await serve_http(nursery, None), [])
    assert "not among the hosts" in error.message and not error.retryable


@pytest.mark.parametrize(
    ("api", "head", "piece", "cause"),
    [
        ("openai", STREAM, b":" * 60_000 + b"\n", "more than 3 MiB"),
        ("openai", b"", b"HTTP/1.1 103 Wait\r\nx: " + b"x" * 30_000 + b"\r\n\r\n", "more than 3 MiB"),
        ("openai", STREAM, b"x" * 60_000, "frame of more than 2 MiB"),
        ("openai", STREAM, frame(choices=[{"delta": {"reasoning_details": [{"data": JUNK}]}}]), "too much"),
        ("anthropic", STREAM, frame(type="content_block_start", content_block={"a": JUNK}), "too much"),
        ("responses", STREAM, frame(type="response.output_item.done", item={"a": JUNK}), "too much"),
        ("openai", STREAM, frame(junk=[0] * 200_001), "frame of more than 200,000 JSON values"),
        ("openai", STREAM, frame(choices=[{"delta": {"tool_calls": [{}] * 5000}}]), "4096 parts"),
        ("openai", STREAM + call("[" * 100), call("{}") * 400, "too much"),
        (
            "openai",
            STREAM + call(str([0] * 120_000), 1) + call(str([0] * 120_000), 2),
            DONE,
            "calls have more",
        ),
    ],
    ids=range(10),
)
async def test_an_endless_reply_is_ended(nursery, monkeypatch, api, head, piece, cause):
    monkeypatch.setattr(client, "MAX_RESPONSE_BYTES", 3 * 2**20)
    monkeypatch.setattr(ration, "BYTES_PER_S", 2**40)
    monkeypatch.setattr(reply, "MAX_KEPT_VALUES", 10_000)

    async def flood(request, body, stream):
        await stream.send_all(head)
        for _ in range(200):
            await stream.send_all(piece)
        await stream.aclose()

    assert cause in (await failure_of(await serve_http(nursery, flood), ["127.0.0.1:*"], api)).message
