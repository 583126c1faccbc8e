import json

import jsonschema
import pytest

from actors.conversation import ToolCall
from actors.tools.arguments import repair_call
from actors.tools.files import WriteFile
from actors.tools.json_schema import for_providers
from actors.tools.shell import Shell
from gateway.cron.tool import ScheduleTool

DROPPED = object()
STRING, INTEGER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
POINT = {"type": "object", "properties": {"x": INTEGER, "y": INTEGER}, "required": ["x"]}


def repaired(schema, given):
    return repair_call(ToolCall("1", "tool", json.dumps(given)), schema).parse_arguments()


@pytest.mark.parametrize(
    ("schema", "given", "meant"),
    [
        (STRING, None, DROPPED),
        (STRING, 0, DROPPED),
        (STRING, "", ""),
        (STRING, '{"a": 1}', '{"a": 1}'),
        (STRING | {"format": "date"}, "", DROPPED),
        (STRING | {"pattern": "("}, "", ""),
        (STRING | {"pattern": "(|){99}a"}, "", DROPPED),
        (STRING | {"pattern": "^a*$"}, "", ""),
        (STRING | {"pattern": "a{99999999999}"}, "", ""),
        ({"enum": ["a", "b"]}, "", DROPPED),
        ({"enum": [1, 2]}, "2", 2),
        (INTEGER, "", DROPPED),
        (INTEGER, "null", DROPPED),
        (INTEGER, 0, 0),
        (INTEGER, "7", 7),
        (INTEGER, "seven", "seven"),
        (INTEGER | {"minimum": 1}, 0, DROPPED),
        (INTEGER | {"minimum": 1}, -1, -1),
        ({"type": "boolean"}, 0, False),
        ({"type": "boolean"}, "false", False),
        ({"anyOf": [STRING, NULL]}, None, None),
        ({"type": ["integer", "string"]}, "7", "7"),
        ({}, "[1]", "[1]"),
        ({"type": "array", "items": INTEGER}, "[0, 1]", [0, 1]),
        ({"type": "array", "items": POINT}, ['{"x": "1", "y": ""}'], [{"x": 1}]),
        ({"anyOf": [{"$ref": "#/$defs/point"}, NULL]}, '{"x": 0, "y": null}', {"x": 0}),
        ({"$ref": "#/$defs/point"}, {}, DROPPED),
        ({"$ref": "#/$defs/point"}, {"x": None}, {"x": None}),
        ({"$ref": "#/$defs/circle"}, "", ""),
        ({"$ref": "#/nowhere"}, None, None),
    ],
)
def test_an_optional_value(schema, given, meant):
    definitions = {"point": POINT, "circle": {"anyOf": [{"$ref": "#/$defs/circle"}] * 2}}
    root = {"type": "object", "properties": {"it": schema}, "$defs": definitions}
    assert repr(repaired(root, {"it": given})) == repr({} if meant is DROPPED else {"it": meant})


@pytest.mark.parametrize(
    ("tool", "given", "meant"),
    [
        (WriteFile, {"path": "a", "content": ""}, {"path": "a", "content": ""}),
        (WriteFile, '{"path": "a", "content": "[]"}', {"path": "a", "content": "[]"}),
        (Shell, {"command": "ls", "timeout": 0, "background": ""}, {"command": "ls"}),
        (
            ScheduleTool,
            {"action": "", "after": "20m", "at": "", "cron": "", "every": 0, "timezone": None},
            {"after": "20m"},
        ),
    ],
)
def test_built_in_tools(tool, given, meant):
    assert repaired(tool.schema.parameters, given) == meant


@pytest.mark.parametrize("text", ['{ "x": 1 }', "{broken", '"words"', "[]", '"' + "[" * 5000 + '"'])
def test_a_call_that_is_sound_or_beyond_repair_stays_as_written(text):
    call = ToolCall("1", "tool", text)
    assert repair_call(call, POINT) is call


BY_ID = {"properties": {"kind": {"const": "id"}, "id": INTEGER}, "required": ["kind", "id"]}
BY_NAME = {"properties": {"kind": {"const": "name"}, "name": STRING}, "required": ["kind", "name"]}


@pytest.mark.parametrize(
    ("schema", "required", "valid"),
    [
        ({}, [], {}),
        ({"type": "object"}, [], {"any": 1}),
        ({"type": "object", "properties": None, "required": None}, [], {}),
        ({"oneOf": [BY_ID, BY_NAME]}, ["kind"], {"kind": "name", "name": "a"}),
        ({"anyOf": [POINT, NULL]}, ["x"], {"x": 1}),
        ({"allOf": [POINT, BY_ID]}, ["x", "kind", "id"], {"x": 1, "kind": "id", "id": 2}),
        ({"$ref": "#/$defs/point", "$defs": {"point": POINT}}, ["x"], {"x": 1}),
        (POINT | {"anyOf": [{"required": ["y"]}, {"required": ["z"]}]}, ["x"], {"x": 1, "y": 2}),
    ],
)
def test_a_schema_becomes_a_plain_object_that_allows_what_it_did(schema, required, valid):
    accepted = for_providers(schema)
    assert accepted["type"] == "object" and not accepted.keys() & {"oneOf", "anyOf", "allOf", "$ref"}
    assert accepted.get("required", []) == required
    assert accepted["properties"].keys() >= valid.keys() - {"any"}
    jsonschema.validate(valid, accepted)


def test_the_model_is_told_of_a_choice_and_arrays_get_items():
    assert "(kind, id) or (kind, name)" in for_providers({"oneOf": [BY_ID, BY_NAME]})["description"]
    assert for_providers({"properties": {"a": {"type": "array"}}})["properties"]["a"]["items"] == {}


def test_the_repair_of_a_huge_call_stops_and_keeps_the_rest():
    schema = {"properties": {"all": {"type": "array", "items": INTEGER}}}
    numbers = repaired(schema, {"all": ["7"] * 50_000})["all"]
    assert (len(numbers), numbers[1000], numbers[-1]) == (50_000, 7, "7")


def test_a_schema_with_too_many_branches_keeps_what_they_share():
    choices = [{"anyOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]} for n in range(40)]
    assert for_providers(POINT | {"allOf": choices}) == POINT


def test_a_wide_choice_is_still_merged():
    actions = [{"allOf": [{"$ref": "#/$defs/base"}, {"properties": {f"a{n}": STRING}}]} for n in range(100)]
    base = {"properties": {f"b{n}": STRING | {"description": "Some words."} for n in range(10)}}
    assert len(for_providers({"oneOf": actions, "$defs": {"base": base}})["properties"]) == 110


def test_arguments_with_too_many_values_are_unreadable():
    with pytest.raises(ValueError, match="more than 200,000 JSON values"):
        ToolCall("1", "tool", json.dumps({"a": [0] * 200_001})).parse_arguments()
    assert ToolCall("1", "tool", json.dumps({"a": "0," * 200_001})).parse_arguments()
