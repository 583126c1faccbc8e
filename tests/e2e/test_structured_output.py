"""Answers that must fit a schema."""

import openai
import pydantic
import pytest

from tests.support.daemon import KEY

TOTAL = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}
RULES = """
from dataclasses import replace
from gateway.plugins import on_response

@on_response
def mask(response):
    return replace(response, text=response.text.replace("secret", "masked"))

def length(turn):
    return len(turn.text)
"""


class Sum(pydantic.BaseModel):
    total: int


def test_any_value_is_an_output_and_the_schema_holds_for_one_turn(start, model):
    session = start().session()
    refused = session.request("POST", "/messages", text="go", schema={"$ref": "other.json"})
    assert refused.status_code == 400 and "schema: $ref" in refused.text
    for text, value in (("null", None), ("false", False), ("```json\n0\n```", 0)):
        model.always_answer(text)
        assert session.ask("go", schema={})["output"] is value
    model.always_answer("Words.")
    assert "output" not in session.ask("and now?")
    before, last = (call.body for call in model.calls[-2:])
    assert "response_format" in before and "response_format" not in last
    assert last["messages"][: len(before["messages"])] == before["messages"]


def test_the_tries_are_counted_across_a_crash(start, model):
    daemon = start()
    session = daemon.session()
    session.send("Sum?", schema=TOTAL)
    model.next().answer('{"total": "three"}')
    second = model.next()
    assert "$.total: 'three' is not of type 'integer'" in second.texts("user")[-1]
    second.answer("Three.")
    model.next()
    daemon.kill()
    daemon.start()
    model.next().answer("{}")
    ended = session.ending()
    assert (ended["status"], ended["exit_reason"], ended["text"]) == ("failed", "invalid_output", "")
    assert "'total' is a required property" in ended["notice"] and "output" not in ended


def test_the_latest_schema_holds(start, model):
    session = start().session()
    session.send("Sum?", schema=TOTAL)
    model.next()
    session.send("As a list.", "redirect", schema={"type": "array"})
    model.next().answer("[3]")
    assert session.ending()["output"] == [3]


def test_a_stream_has_only_the_valid_answer(start, model):
    daemon = start({"agents.default.tools": ["files"]})
    plays = iter(
        [
            lambda call: call.say("Let me look.").use("read_file", path="none"),
            lambda call: call.answer("It is three."),
            lambda call: call.answer('```json\n{"total": 3}\n```'),
        ]
    )
    model.autopilot = lambda call: next(plays)(call)
    request = {"model": "default", "messages": [{"role": "user", "content": "Sum?"}]}
    with openai.OpenAI(base_url=daemon.url + "/v1", api_key=KEY) as client:
        with client.chat.completions.stream(**request, response_format=Sum) as stream:
            message = stream.get_final_completion().choices[0].message
        assert (message.content, message.parsed) == ('{"total": 3}', Sum(total=3))
        model.always_answer("[]")
        with pytest.raises(openai.InternalServerError, match="does not fit its schema"):
            client.chat.completions.create(**request, response_format={"type": "json_object"})
    assert len(model.calls) == 6


def test_hooks_come_first_and_the_gate_leaves_the_json_alone(start, model, tmp_path):
    (tmp_path / "rules.py").write_text(RULES)
    policies = {"hooks": ["rules:mask"], "scorers": ["rules:length"], "completion_gate": True}
    settings = {f"agents.default.{key}": value for key, value in (policies | {"tools": ["files"]}).items()}
    session = start(settings).session()
    session.send("Run the tests.", schema={"type": "string"})
    model.next().answer("A secret.")
    model.next().answer('"All tests pass. A secret."')
    ended = session.ending()
    assert (ended["output"], ended["text"]) == ("All tests pass. A masked.", '"All tests pass. A masked."')
    assert ended["can_complete"] is False and ended["notice"] and len(ended["scores"]) == 1
    assert "secret" not in str(session.events())


def test_a_jobs_webhook_gets_the_output(start, model, webhook, receiver):
    daemon = start(webhook)
    job = {"schedule": {"every": "100d"}, "prompt": "Sum?", "deliver": {"channel": "hook"}}
    assert daemon.http.put("/v1/jobs/j", json=job | {"schema": {"type": "int"}}).status_code == 400
    daemon.http.put("/v1/jobs/j", json=job | {"schema": TOTAL}).raise_for_status()
    daemon.http.post("/v1/jobs/j/runs").raise_for_status()
    model.next().answer('{"total": 3}')
    assert receiver.next().body["data"]["output"] == {"total": 3}
