"""Reads the tools that a request declares. Those that a provider would run are left out."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from actors.conversation import Json, ToolChoice
from gateway.http.errors import bad_request
from gateway.protocols.responses.tagged import of_known_types
from gateway.protocols.tools import ClientTool, ClientTools, our_name

MAX_DESCRIPTIONS = 8 * 2**20
TOOL_SEARCH = ClientTool("search", group="deferred_tools")
"""The client's search among the tools that it has not declared yet. The protocol gives it no name."""


class Declaration(Struct, frozen=True):
    tool: ClientTool
    paragraphs: tuple[str | None, ...]
    """Of its description. Members repeat their namespace's, so these are counted before joining."""
    parameters: Json | None
    where: str


class _Function(Struct):
    name: str
    description: str | None = None
    parameters: Json | None = None


class _Grammar(Struct):
    syntax: str = ""
    definition: str = ""


class _Custom(Struct):
    name: str
    description: str | None = None
    format: _Grammar | None = None


class _Namespace(Struct):
    name: Annotated[str, Meta(max_length=200)]
    tools: list[Json]
    description: str | None = None


class _Search(Struct):
    execution: str | None = None
    description: str | None = None
    parameters: Json | None = None


_Tool = _Function | _Custom | _Namespace | _Search
_MEMBER_TYPES: dict[str, type[_Tool]] = {"function": _Function, "custom": _Custom}
_TYPES: dict[str, type[_Tool]] = {**_MEMBER_TYPES, "namespace": _Namespace, "tool_search": _Search}


def declarations(tools: list[Json], field: str, within: _Namespace | None = None) -> Iterator[Declaration]:
    group, about_group = (within.name, within.description) if within else (None, None)
    for tool, where in of_known_types(tools, _MEMBER_TYPES if within else _TYPES, field, default="function"):
        about = about_group, tool.description
        match tool:
            case _Function():
                yield Declaration(ClientTool(tool.name, group), about, tool.parameters, where)
            case _Custom():
                free_form = ClientTool(tool.name, group, is_free_form=True)
                yield Declaration(free_form, (*about, _usage(tool.format)), None, where)
            case _Namespace():
                yield from declarations(tool.tools, f"{where}.tools", tool)
            case _Search(execution="client"):
                yield Declaration(TOOL_SEARCH, about, tool.parameters, where)


def _usage(grammar: _Grammar | None) -> str:
    """A client's own description may tell the model to write no JSON, which it must do here."""
    usage = "Give the raw text as the string `input`."
    if grammar and grammar.definition:
        usage += f" It must follow this {grammar.syntax} grammar:\n{grammar.definition}"
    return usage


class NamedTool(Struct, omit_defaults=True):
    name: str | None = None
    namespace: str | None = None


class ChosenTools(NamedTool, kw_only=True, omit_defaults=True):
    type: str
    mode: Literal["auto", "required"] = "auto"
    tools: list[NamedTool] = []


Choice = Literal["auto", "none", "required"] | ChosenTools


def offered(declared: list[Declaration], choice: Choice) -> ClientTools:
    if isinstance(choice, ChosenTools) and choice.type == "allowed_tools":
        allowed = {tool.name for tool in choice.tools if tool.name}
        declared = [one for one in declared if one.tool.name in allowed or one.tool.group in allowed]
    if sum(len(text) for one in declared for text in one.paragraphs if text) > MAX_DESCRIPTIONS:
        raise bad_request(
            f"tools: over {MAX_DESCRIPTIONS:,} characters of description, with a namespace's for each member"
        )
    tools = ClientTools()
    for one in declared:
        tools.add(one.tool, "\n\n".join(filter(None, one.paragraphs)), one.parameters, one.where)
    return tools


def read_choice(choice: Choice, *, parallel: bool) -> ToolChoice | None:
    if isinstance(choice, str):
        read = ToolChoice(choice, parallel=parallel)
    elif choice.name and choice.type in _MEMBER_TYPES:
        read = ToolChoice("required", our_name(choice.name, choice.namespace), parallel)
    else:
        read = ToolChoice(choice.mode, parallel=parallel)
    return None if read == ToolChoice() else read
