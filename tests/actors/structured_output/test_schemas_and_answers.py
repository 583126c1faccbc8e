import re
from functools import reduce

import pytest

from actors.structured_output import answer
from actors.structured_output.answer import InvalidAnswer, read_answer
from actors.structured_output.schema import BadSchema, check_schema

DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
TREE = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}}


@pytest.mark.parametrize(
    "schema",
    [
        {},
        TREE,
        {"properties": {"$ref": {"const": {"$ref": "nowhere"}}, "type": True}},
        {"$ref": "#/$defs/a~1b", "$defs": {"a/b": {"type": ["string", "null"]}}},
        {"$id": "urn:x", "$ref": "#it", "$defs": {"a": {"$anchor": "it"}}},
        DRAFT_7 | {"items": [{"$ref": "#/definitions/a"}], "definitions": {"a": {"pattern": r"^\d+$"}}},
    ],
)
def test_a_sound_schema_is_taken(schema):
    assert check_schema(schema) == schema


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ([], "as an object"),
        ({"properties": {"a": {"type": "int"}}}, "'int'"),
        ({"required": "a"}, "required"),
        ({"pattern": "("}, "unterminated"),
        ({"items": [{}]}, "prefixItems"),
        (DRAFT_7 | {"$defs": {"unused": {"type": 5}}}, "type"),
        ({"$ref": "http://127.0.0.1:1/schema"}, "nothing inside"),
        ({"items": {"$ref": "other.json"}}, "nothing inside"),
        ({"$ref": "#/$defs/none"}, "nothing inside"),
        ({"$ref": "#/required", "required": []}, "not a valid"),
        ({"anyOf": [{"$ref": "#"}]}, "back to itself"),
        (reduce(lambda inner, _: {"items": inner}, range(64), {}), "64 deep"),
        ({"description": "x" * 2**17}, "128 KiB"),
        ({"pattern": "a" * 16_001}, "16,000 characters"),
        ({"anyOf": [{"$id": str(number)} for number in range(101)]}, "100 ids"),
        ({"$id": "a/" * 2001}, "4,000 characters"),
        ({"$ref": "#/x", "x": {"anyOf": [{}] * 2000}}, "2000 subschemas"),
    ],
)
def test_a_bad_schema_is_refused_with_its_cause(schema, cause):
    with pytest.raises(BadSchema, match=re.escape(cause)):
        check_schema(schema)


@pytest.mark.parametrize(
    ("text", "bare", "value"),
    [
        (" null\n", "null", None),
        ('```json\n{"a": 1}\n```', '{"a": 1}', {"a": 1}),
        ("Here: ```json\r\n[0]\r\n```\r\nAnything else?", "[0]", [0]),
        ('"```x``` y ```"', '"```x``` y ```"', "```x``` y ```"),
    ],
)
async def test_an_answer_is_its_bare_json(text, bare, value):
    assert await read_answer(text, {}) == (bare, value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Sure.", "not one JSON value"),
        ("NaN", "not one JSON value"),
        ("```\n{}\n```\nor\n```\n{}\n```", "not one JSON value"),
        ("[" * 65 + "]" * 65, "64 deep"),
        pytest.param(str([0] * 200_001), "200,000 JSON values", id="too many values"),
        ('{"kids": [{"kids": 1}]}', "$.kids[0].kids: 1 is not of type 'array'"),
    ],
)
async def test_an_invalid_answer_is_told_why(text, cause):
    with pytest.raises(InvalidAnswer, match=re.escape(cause)):
        await read_answer(text, TREE)


DOUBLING = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)} | {"60": False}


@pytest.mark.parametrize("schema", [{"pattern": "^(a+)+$"}, {"$ref": "#/$defs/0", "$defs": DOUBLING}])
async def test_a_check_that_explodes_is_ended(schema, monkeypatch):
    answer.close_workers()
    monkeypatch.setattr(answer, "MAX_CPU_S", 0.1)
    with pytest.raises(InvalidAnswer, match="could not be checked in"):
        await read_answer(f'"{"a" * 60}b"', check_schema(schema))
    monkeypatch.undo()
    assert await read_answer("1", {}) == ("1", 1)
