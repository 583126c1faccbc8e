"""A client's tools, under names and with schemas that every provider takes. There is no I/O here."""

import hashlib
import re

import msgspec
from msgspec import Struct

from actors.conversation import Json, ToolSchema
from gateway.http.errors import bad_request
from gateway.http.tool_schemas import MAX_TOOLS, read_tool

_FREE_FORM_ARGUMENT = "input"
_MAX_NAME_LENGTH = 64


class ClientTool(Struct, frozen=True):
    name: str
    group: str | None = None
    is_free_form: bool = False
    """It takes text, which our model gives as its one argument."""


class ClientTools:
    def __init__(self) -> None:
        self.schemas: list[ToolSchema] = []
        self._by_our_name: dict[str, ClientTool] = {}

    def add(self, tool: ClientTool, description: str, parameters: Json | None, where: str) -> None:
        if (name := our_name(tool.name, tool.group)) in self._by_our_name:
            raise bad_request(f"{where}: two tools are named {name!r}")
        if len(self.schemas) == MAX_TOOLS:
            raise bad_request(f"{where}: a request has at most {MAX_TOOLS} tools")
        if tool.is_free_form:
            text = {_FREE_FORM_ARGUMENT: {"type": "string"}}
            parameters = {"type": "object", "properties": text, "required": [_FREE_FORM_ARGUMENT]}
        self._by_our_name[name] = tool
        self.schemas.append(read_tool(name, description, parameters or {}, where))

    def known_as(self, name: str) -> ClientTool:
        """What the client calls the tool that has this name in our events."""
        return self._by_our_name.get(name) or ClientTool(name)


def our_name(name: str, group: str | None = None) -> str:
    whole = f"{group}__{name}" if group else name
    legal = re.sub(r"[^A-Za-z0-9_-]", "_", whole[:_MAX_NAME_LENGTH])
    if whole and legal == whole:
        return whole
    return f"{legal[: _MAX_NAME_LENGTH - 9]}_{hashlib.sha256(whole.encode()).hexdigest()[:8]}"


def free_form_arguments(text: str) -> str:
    return msgspec.json.encode({_FREE_FORM_ARGUMENT: text}).decode()


def free_form_text(arguments: Json) -> str:
    text = arguments.get(_FREE_FORM_ARGUMENT)
    return text if isinstance(text, str) else msgspec.json.encode(arguments).decode()
