import math
from types import SimpleNamespace

import pytest

from actors.models.attempts import Attempts
from actors.models.errors import ContextOverflow, classify
from actors.models.model import CoolDown


def chain(*names):
    return [SimpleNamespace(name=name, retries=2, cool_down=CoolDown()) for name in names]


@pytest.mark.parametrize(
    ("error", "status", "headers", "retryable"),
    [
        ("busy", 503, {}, True),
        ("slow", 408, {}, True),
        ("slow down", 429, {}, True),
        ("conflict", 409, {}, False),
        ("bad", 400, {}, False),
        ("busy", 503, {"x-should-retry": "false"}, False),
        ({"error": {"code": "insufficient_quota"}}, 429, {}, False),
        ({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}, 429, {}, False),
        ({"error": {"message": "reduce the length of the messages, at most 6000 TPM"}}, 429, {}, True),
        ({"type": "error", "error": {"type": "overloaded_error"}}, None, {}, True),
        ({"error": {"type": "invalid_request_error"}}, None, {}, False),
        ({"error": {"code": "rate_limit_exceeded", "type": "invalid_request_error"}}, None, {}, True),
        ([{"error": {"code": 403}}], None, {}, False),
        ({"error": "something odd"}, None, {}, True),
        ({"error": "Model does not support images."}, None, {}, False),
        ("still being provisioned", 500, {}, True),
    ],
)
def test_what_is_worth_retrying(error, status, headers, retryable):
    assert classify(error, status, headers).retryable == retryable


@pytest.mark.parametrize(
    ("message", "window"),
    [
        ("This model's maximum context length is 8192 tokens.", 8192),
        ("prompt is too long: 210000 tokens > 200000 maximum", 200_000),
        ("request (2100 tokens) exceeds the available context size (2048 tokens)", 2048),
        ("Your input exceeds the context window of this model.", None),
        ("The number of tokens to keep from the initial prompt is greater than the context length", None),
        ("Invalid request: Your request exceeded model token limit: 8192", 8192),
        ("The input token count (1196265) exceeds the maximum number of tokens allowed", None),
        ("This model's maximum prompt length is 131072 but the request contains 537812 tokens", 131_072),
        ("prompt token count of 70000 exceeds the limit of 64000", 64_000),
        ("Please reduce the length of the messages or completion.", None),
        ("Range of input length should be [1, 30720]", None),
        ("Input validation error: `inputs` must have less than 4096 tokens. Given: 5000", None),
        ("Your conversation is too long.", None),
        ("too many tokens", None),
    ],
)
def test_overflow_is_recognised(message, window):
    error = classify({"error": {"message": message}}, 400)
    assert isinstance(error, ContextOverflow) and error.stated_window == window


@pytest.mark.parametrize(
    ("message", "status", "is_overflow"),
    [
        ("Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000.", 429, True),
        ("Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000", 429, False),
        ("Too many tokens, please wait before trying again.", 400, False),
        ("messages.0.content.1: image exceeds 5 MB maximum", 400, False),
        ("Invalid 'tools': array too long for this request", 400, False),
        ("context deadline exceeded", 500, False),
        ("This request requires more credits, or fewer max_tokens", 402, False),
        ("", 413, True),
        ("Max retries exceeded with url: /v1/messages", 500, False),
        ("Too many concurrent requests", 502, False),
        ("You have exceeded your monthly token limit", 403, False),
        ("maximum context length is 2000 tokens (1900 of text input, 1000 of image input)", 400, True),
        ("The prompt is too large for llama-3.2-11b-vision", 400, True),
    ],
)
def test_what_only_sounds_like_an_overflow(message, status, is_overflow):
    assert isinstance(classify({"error": {"message": message}}, status), ContextOverflow) == is_overflow


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            {
                "error": {
                    "message": "Provider returned error",
                    "metadata": {"raw": '{"error": "No such tool"}'},
                }
            },
            "Provider returned error: No such tool",
        ),
        ({"error": "Bad Request", "message": "No such tool"}, "Bad Request: No such tool"),
        (
            {"message": {"detail": [{"loc": ["body", "seed"], "msg": "Not permitted"}]}},
            "body.seed: Not permitted",
        ),
        ({"error": {"message": "Not for this model", "param": "include"}}, "Not for this model: see include"),
        ({"odd": 1}, '{"odd": 1}'),
    ],
)
def test_the_providers_own_explanation_is_kept(body, message):
    assert classify(body, 400).message == message


def test_a_wait_in_the_body_counts():
    assert classify([{"error": {"details": [{"retryDelay": "37s"}]}}], 429).retry_after_s == 37


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "3", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert classify("wait", 429, headers).retry_after_s == seconds


async def test_each_model_gets_its_retries_with_growing_jittered_delays(mock_clock):
    attempts, tried = Attempts(chain("main", "spare")), []
    while True:
        tried.append((attempts.model.name, math.ceil(attempts.delay_s())))
        assert attempts.delay_s() == 0 or attempts.delay_s() != attempts.delay_s()
        if not attempts.failed(classify("busy", 503)):
            break
    assert tried == [(name, delay_s) for name in ("main", "spare") for delay_s in (0, 1, 2)]


async def test_a_cool_down_is_shared_until_it_is_over(mock_clock):
    models = chain("main", "spare")
    Attempts(models).failed(classify("wait", 429, {"retry-after": "90"}))
    assert Attempts(models).model.name == "spare"
    mock_clock.jump(89)
    assert (Attempts(models).model.name, Attempts(models).delay_s()) == ("spare", 0)
    mock_clock.jump(1)
    Attempts(models).failed(classify("wait", 429, {"retry-after": "30"}))
    assert Attempts(models).model.name == "main" and 30 <= Attempts(models).delay_s() <= 31
    mock_clock.jump(30)
    assert Attempts(models).delay_s() == 0


async def test_one_sessions_bad_request_cools_nobody_down(mock_clock):
    models = chain("main")
    assert not Attempts(models).failed(classify("bad", 400, {"retry-after": "30"}))
    assert Attempts(models).delay_s() == 0
