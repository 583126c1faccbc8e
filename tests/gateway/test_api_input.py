"""What the API makes of a request's bytes."""

import json
import threading
import time
from typing import Any
from unittest.mock import AsyncMock, Mock

import msgspec
import pytest
import trio

from actors.http.reader import HttpHead
from actors.json_values import MAX_VALUES
from gateway.api.messages import NewMessage
from gateway.http import json_body
from gateway.http.call import Call, Services
from gateway.http.decoding_budget import SHARE_OF_LOOP, DecodingBudget
from gateway.http.errors import ApiError
from gateway.http.unknown_fields import Shape


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (r"cut \ud83d", "cut \ufffd"),
        (r"\uDE00 and \ud83d\ude00\ud83d\n", "\ufffd and 😀\ufffd\n"),
        (r"\\ud83d \ud83d", "\\ud83d \ufffd"),
    ],
)
def test_half_of_a_surrogate_pair_is_replaced(written, text):
    assert json_body.decode(b'{"text": "%b"}' % written.encode(), NewMessage).text == text


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (rb'{"text": "\ud83d" "id": "a"}', "expected ','"),
        (b'{"metadata": {"a": 1e999}}', "out of range - at `$.metadata"),
        (rb'{"text": "\ud83d", "mode": 1}', "mode"),
        pytest.param(b'{"mode": "%b"}' % (b"x" * 9999), "left out", id="a long value"),
        ('{"text": "x"}'.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_refusal_names_the_true_cause(body, cause):
    with pytest.raises(ApiError) as refusal:
        json_body.decode(body, NewMessage)
    assert cause in refusal.value.body.error.message


@pytest.mark.parametrize(
    ("piece", "counts"), [([], True), (0, True), ("", True), ({"a": "b"}, True), ('[{,"\\', False)]
)
def test_values_are_counted_but_not_what_looks_like_them_in_text(piece, counts):
    many = [piece] * (MAX_VALUES + 1) if counts else piece * MAX_VALUES
    assert json_body.has_too_many_values(json.dumps({"a\\": "\\", "b": many}).encode()) == counts


def test_the_longest_history_is_within_the_count():
    call = {"id": "c", "type": "function", "function": {"name": "add", "arguments": '{"a": [1, 2]}'}}
    message = {"role": "assistant", "content": [{"type": "text", "text": "a, b"}], "tool_calls": [call]}
    assert len(json_body.decode(json.dumps([message] * 10_000).encode(), Any)) == 10_000


def test_unknown_fields_are_found_at_any_depth_but_not_in_free_form_ones():
    image = {"type": "image_url", "image_url": {"url": "u", "detail": "low"}, "text": "a"}
    body = {"content": [{"type": "text", "text": "a"}, image], "metadata": {"any": {"thing": 1}}, "x": None}
    found = Shape(msgspec.inspect.type_info(NewMessage)).unknown_fields(body)
    assert list(found) == ["content[1].image_url.detail", "content[1].text", "x"]


async def test_a_flood_of_bodies_gets_only_its_share_of_the_loop(autojump_clock):
    budget, starts = DecodingBudget(), []

    def decode():
        starts.append(trio.current_time())
        autojump_clock.jump(1)

    async with trio.open_nursery() as tasks:
        for _ in range(3):
            tasks.start_soon(budget.spend, decode)
    assert starts == pytest.approx([0, 1 / SHARE_OF_LOOP, 2 / SHARE_OF_LOOP], abs=0.2)


def test_a_long_number_counts_by_its_digits_but_not_in_a_text():
    assert json_body.has_too_many_values(json.dumps([10**4000] * 51).encode())
    assert not json_body.has_too_many_values(json.dumps([10**4000] * 49 + ["1" * 10**6]).encode())


def test_a_field_is_found_beside_half_of_a_surrogate_pair():
    assert bytes(json_body.peek(rb'{"text": "\ud83d", "id": "m"}', "id")["id"]) == b'"m"'


@pytest.mark.parametrize(
    ("body", "in_thread"),
    [(b'{"text": "Hi."}', False), (b"[%b0]" % (b"0," * 20_000), True), (b'"%b"' % (b"a" * 2**20), True)],
    ids=["ordinary", "many values", "many bytes"],
)
async def test_only_a_heavy_body_is_read_in_a_thread(body, in_thread):
    exchange = Mock(head=HttpHead({}, "1.1", True), read=AsyncMock(side_effect=[body, b""]))
    await (call := Call(Services(None, None, None, None), exchange)).read_body()
    for run in (call.decode, call.offload):
        assert (await run(threading.get_ident) != threading.get_ident()) == in_thread


async def test_a_threads_decoding_is_charged_to_the_tenant(monkeypatch, mock_clock):
    monkeypatch.setattr(time, "thread_time", iter([0, 1]).__next__)
    await (budget := DecodingBudget()).spend(list, in_thread=True)
    mock_clock.autojump_threshold = 0
    assert await budget.spend(trio.current_time) == pytest.approx(1 / SHARE_OF_LOOP, abs=0.2)
