import json
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from types import SimpleNamespace
from typing import Annotated, Literal, TypedDict

import jsonschema
import msgspec
import pytest
from pydantic import BaseModel, ConfigDict, Field, HttpUrl, PositiveInt

from actors.tools.python import PythonTool
from actors.tools.tool import ToolError

pytestmark = pytest.mark.filterwarnings("error")


class Line(BaseModel):
    count: int = Field(gt=0)


class Order(BaseModel):
    model_config = ConfigDict(strict=True)
    day: date
    lines: list[Line]


class Refund(BaseModel):
    kind: Literal["refund"]


@dataclass
class DeliveryRequest:
    line: Line
    weight: Annotated[int, Field(le=30)] = 1


class Pallet(msgspec.Struct):
    order: Order


class Note(TypedDict):
    line: Line


ORDER = {"day": "2027-01-04", "lines": [{"count": 2}]}
BUILT = Order(day=date(2027, 1, 4), lines=[Line(count=2)])


def tool_of(hint, *default):
    def echo(it):
        return [it]

    echo.__annotations__, echo.__defaults__ = {"it": hint}, default
    return PythonTool("echo", echo)


@pytest.mark.parametrize(
    ("hint", "given", "built", "bad"),
    [
        (Order, ORDER, BUILT, ORDER | {"lines": [{"count": 0}]}),
        (list[Order] | None, [ORDER], [BUILT], [{}]),
        (dict[str, Order | Refund], {"a": {"kind": "refund"}}, {"a": Refund(kind="refund")}, {"a": {}}),
        (Annotated[str, Field(max_length=2)], "ab", "ab", "abc"),
        (PositiveInt, 1, 1, 0),
        (HttpUrl, "https://example.com/", HttpUrl("https://example.com/"), ""),
        (
            DeliveryRequest,
            {"line": {"count": 1}, "weight": 2},
            DeliveryRequest(Line(count=1), 2),
            {"line": {"count": 1}, "weight": 31},
        ),
        (Pallet, {"order": ORDER}, Pallet(BUILT), {"order": {}}),
        (Note, {"line": {"count": 1}}, {"line": Line(count=1)}, {"line": {"count": 0}}),
        (Annotated[list[Line], msgspec.Meta(min_length=1)], [{"count": 1}], [Line(count=1)], []),
    ],
)
async def test_arguments_are_built_checked_and_described_and_results_are_json(hint, given, built, bad):
    tool = tool_of(hint)
    arguments = tool.read_arguments({"it": given})
    assert arguments == {"it": built}
    with pytest.raises(ToolError, match="Bad arguments"):
        tool.read_arguments({"it": bad})
    validator = jsonschema.Draft202012Validator(tool.schema.parameters)
    assert validator.is_valid({"it": given}) and not validator.is_valid({"it": bad})
    result = await tool.run(arguments, SimpleNamespace(context=SimpleNamespace(tenant="t")))
    assert json.loads(result.output) == [given]


def test_a_field_as_the_default():
    tool = tool_of(int, Field(3, le=5, description="How many."))
    assert tool.read_arguments({}) == {"it": 3}
    assert tool.schema.parameters["properties"]["it"].items() >= {
        ("maximum", 5),
        ("description", "How many."),
    }
    assert tool_of(list[int], Field(default_factory=list)).read_arguments({}) == {"it": []}
    assert tool_of(int, Field(le=5)).schema.parameters["required"] == ["it"]


def test_pydantic_is_not_imported_for_a_tool_without_it():
    program = """
import sys, gateway.config.build.agents, gateway.cli.main
def plain(a: list[int]): ...
gateway.config.build.agents.PythonTool("plain", plain).read_arguments({"a": []})
sys.exit("pydantic" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
