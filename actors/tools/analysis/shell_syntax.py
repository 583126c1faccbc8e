"""Flattens a shell script into its simple commands. It says what is written, not what it means."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

MAX_SCRIPT_BYTES = 128 * 2**10
_BASH = Language(tree_sitter_bash.language())
_SEQUENCES = ("program", "subshell", "compound_statement")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


@dataclass(slots=True)
class Command:
    words: list[str]
    decides_status: bool
    """Whether the script can only exit 0 if this ran and exited 0."""
    piped_into: bool
    inside: "Command | None"
    """The command in whose arguments this is substituted."""
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    stdin: str = ""


class Script(NamedTuple):
    commands: list[Command]
    understood: bool


class _Place(NamedTuple):
    node: Node
    decides_status: bool = False
    piped_into: bool = False
    inside: Command | None = None


def parse_script(source: str) -> Script:
    data = source.encode(errors="replace")
    if len(data) > MAX_SCRIPT_BYTES:
        return Script([], understood=False)
    root = Parser(_BASH).parse(data).root_node
    commands: list[Command] = []
    latest: dict[int, Command] = {}
    # A stack, because a long chain of && is a tree deeper than Python's recursion allows.
    stack = [_Place(root, decides_status=True)]
    while stack:
        place = stack.pop()
        node = place.node
        if node.type == "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            commands.append(Command([_unquote(part) for part in parts], *place[1:]))
            latest[id(place.inside)] = commands[-1]
        elif node.type.endswith("_redirect"):
            if id(place.inside) not in latest:
                commands.append(latest.setdefault(id(place.inside), Command([], False, False, place.inside)))
            _attach(node, latest[id(place.inside)])
        elif node.type in _SUBSTITUTIONS:
            place = _Place(node, inside=latest.get(id(place.inside)) or Command([], False, False, None))
        stack += reversed(list(_children(place)))
    return Script(commands, understood=not root.has_error)


def _children(place: _Place) -> Iterator[_Place]:
    node = place.node
    children = [child for child in node.named_children if child.type != "comment"]
    operators = {child.type for child in node.children if not child.is_named}
    for index, child in enumerate(children):
        last = index == len(children) - 1
        if node.type in _SEQUENCES:
            decides = last and not (child.next_sibling and child.next_sibling.type == "&")
        elif node.type == "redirected_statement":
            # What follows a here-document's marker on its line is parsed as part of the redirect.
            decides = not any(part.type in ("||", "pipeline") for r in children[1:] for part in r.children)
        elif node.type == "pipeline":
            decides = last
        else:
            decides = node.type in ("list", "heredoc_redirect") and "||" not in operators
        follows_pipe = node.type == "pipeline" and (index > 0 or not node.children[0].is_named)
        yield _Place(child, place.decides_status and decides, place.piped_into or follows_pipe, place.inside)


def _attach(redirect: Node, command: Command) -> None:
    if redirect.type != "file_redirect":
        bodies = [child for child in redirect.named_children if child.type == "heredoc_body"]
        command.stdin += "".join(map(_unquote, bodies or redirect.named_children[-1:]))
        return
    operator = next(child.type for child in redirect.children if not child.is_named)
    destinations = redirect.children_by_field_name("destination")
    if not destinations or destinations[0].type in _SUBSTITUTIONS:
        return
    target, *arguments = map(_unquote, destinations)
    command.words += arguments
    if not (operator.endswith("&") and (target.isdigit() or target == "-")):
        (command.writes if ">" in operator else command.reads).append(target)


def _unquote(node: Node) -> str:
    """The word as the program gets it. Expansions stay as they are written."""
    text = (node.text or b"").decode(errors="replace")
    match node.type:
        case "command_name" | "concatenation":
            return "".join(map(_unquote, node.children))
        case "raw_string":
            return text[1:-1]
        case "string":
            return re.sub(r'\\(["\\])', r"\1", text[1:-1])
        case "word":
            return re.sub(r"\\(.)", r"\1", text)
    return text
