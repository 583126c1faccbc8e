"""What is done for speed must give what the plain way gives."""

import json

import msgspec
import pytest

from actors.conversation import AssistantMessage, UserMessage
from actors.models import exchange as exchanges
from actors.models.chat_completions import ChatCompletions
from actors.models.dialect import Dialect
from actors.models.errors import ModelError
from actors.models.receiving import _read_frames
from actors.models.reply import ReplyBuilder
from actors.prompt import Prompt
from tests.actors.models.conftest import Heard


class WithoutShortcut(ChatCompletions):
    def text_alone(self, data):
        return None


def text(content, *, choice={}, frame={}, **delta):  # noqa: B006
    return {"choices": [{"delta": {"content": content, **delta}, **choice}], **frame}


def outcome(protocol, frames):
    heard = Heard()
    exchange = protocol("m", Dialect(), Prompt("", [], 9), ReplyBuilder(heard))
    last = json.dumps(text(None, choice={"finish_reason": "stop"}))
    try:
        _read_frames(exchange, [(b"", data) for data in (*map(json.dumps, frames), last, "[DONE]")])
        exchange.end()
        result = exchange.reply.build("m", "binding", 9)
    except ModelError as error:
        result = error.message
    return result, heard.text, heard.reasoning, exchange.observed


CALL = {"index": 0, "id": "c", "function": {"name": "f", "arguments": "{}"}}
USAGE = {"prompt_tokens": 3, "completion_tokens": 4}


@pytest.mark.parametrize(
    "frame",
    [
        text("é", role="assistant", reasoning=None, frame={"id": "x", "usage": None}),
        text(""),
        text(7),
        text([{"type": "text", "text": "b"}]),
        text("b", reasoning="why"),
        text("b", reasoning_content="", tool_calls=[CALL]),
        text("b", reasoning_text="why"),
        text("b", reasoning_details=[{"type": "t", "text": "why"}]),
        text("b", refusal="no"),
        text("b", choice={"finish_reason": "error"}),
        text("b", choice={"error": {"message": "broke"}}),
        text("b", choice={"message": {"content": "other"}}),
        text("b", frame={"usage": USAGE}),
        text("b", frame={"x_groq": {"usage": USAGE}}),
        text("b", frame={"error": {"message": "broke"}}),
        text("b", frame={"object": "error"}),
        {"choices": [{"delta": {"content": "b"}}, {"delta": {"content": "other"}}]},
    ],
    ids=range(17),
)
def test_a_frame_amid_plain_text_is_read_as_without_the_shortcut(frame):
    frames = [text("a"), frame, text("c")]
    assert outcome(ChatCompletions, frames) == outcome(WithoutShortcut, frames)


@pytest.mark.parametrize(
    "pieces",
    [
        [" <th", "ink>why</", "think>", "\n", "So."],
        ["why", "</think>", "So."],
        ["Write ", "</think>", " to end it."],
        ["a", "\ud83c", "\udf89", "b"],
        ["a", "\ud83c", "b"],
    ],
    ids=range(5),
)
def test_text_that_came_together_is_read_as_if_it_had_not(pieces):
    frames = [*map(text, pieces), {"usage": USAGE}]  # An estimate would count text that was taken back.
    assert ChatCompletions("m", Dialect(), Prompt("", [], 9), None).text_alone(json.dumps(frames[0]))
    assert outcome(ChatCompletions, frames) == outcome(WithoutShortcut, frames)


def test_a_history_encoded_in_slices_by_several_requests_is_the_same(monkeypatch):
    items = [AssistantMessage(f"a{n}") if n % 4 == 3 else UserMessage((f"u{n}",)) for n in range(30)]

    def asking(prompt):
        return ChatCompletions("m", Dialect(), prompt, ReplyBuilder(Heard()))

    at_once = msgspec.json.encode(asking(Prompt("", items, 9)).request({}))
    monkeypatch.setattr(exchanges, "SLICE_BYTES", 0)
    prompt, slices = Prompt("", items, 9), 1
    while asking(prompt).encode_some():
        slices += 1
    assert (slices, msgspec.json.encode(asking(prompt).request({}))) == (len(items), at_once)
