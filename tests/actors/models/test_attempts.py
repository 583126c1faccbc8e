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
    ],
)
def test_overflow_is_recognised(message, window):
    error = classify({"error": {"message": message}}, 400)
    assert isinstance(error, ContextOverflow) and error.stated_window == window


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
