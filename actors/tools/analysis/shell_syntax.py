"""Flattens a shell script into its simple commands. It says what is written, not what it means.

Some scripts cost the square of their length to parse. So the work is counted, and a script that needs too
much of it is not understood.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser, Point

MAX_SCRIPT_BYTES = 128 * 2**10
MAX_ROUNDS = 1500
"""The parser reports after each round of 100 steps. A plain command takes about 10 steps."""
_MAX_ROUNDS_AFTER_ERROR = 20
_CHUNK_BYTES = 256
_MAX_REREADS, _SPARE_BYTES = 8, 2**17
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


class _Visit(NamedTuple):
    node: Node
    decides_status: bool = False
    piped_into: bool = False
    inside: Command | None = None


def parse_script(source: str, max_rounds: int = MAX_ROUNDS) -> Script:
    data = source.encode(errors="replace")
    if len(data) > MAX_SCRIPT_BYTES or not (root := _parse(data, max_rounds)):
        return Script([], understood=False)
    spare_bytes = _MAX_REREADS * len(data)
    commands: list[Command] = []
    latest: dict[int, Command] = {}
    # A stack, because a long chain of && is a tree deeper than Python's recursion allows.
    stack = [_Visit(root, decides_status=True)]
    while stack:
        visit = stack.pop()
        node = visit.node
        if node.type == "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            commands.append(Command([_unquote(part) for part in parts], *visit[1:]))
            latest[id(visit.inside)] = commands[-1]
        elif node.type.endswith("_redirect"):
            if id(visit.inside) not in latest:
                commands.append(latest.setdefault(id(visit.inside), Command([], False, False, visit.inside)))
            _attach(node, latest[id(visit.inside)])
        elif node.type in _SUBSTITUTIONS:
            # Its text is also a word of each command around it.
            if (spare_bytes := spare_bytes - (node.end_byte - node.start_byte)) < 0:
                return Script([], understood=False)
            visit = _Visit(node, inside=latest.get(id(visit.inside)) or Command([], False, False, None))
        stack += reversed(list(_children(visit)))
    return Script(commands, understood=not root.has_error)


def _parse(data: bytes, max_rounds: int) -> Node | None:
    """The callbacks also let other threads have the GIL."""
    rounds = rounds_after_error = 0
    spare_bytes = _MAX_REREADS * len(data) + _SPARE_BYTES

    def read(offset: int, _: Point) -> bytes:
        nonlocal spare_bytes
        spare_bytes -= len(chunk := data[offset : offset + _CHUNK_BYTES])
        return chunk if spare_bytes >= 0 else b""

    def should_stop(_: int, has_error: bool) -> bool:
        nonlocal rounds, rounds_after_error
        rounds, rounds_after_error = rounds + 1, rounds_after_error + has_error
        return rounds > max_rounds or rounds_after_error > _MAX_ROUNDS_AFTER_ERROR

    with suppress(ValueError):  # It was stopped.
        tree = Parser(_BASH).parse(read, progress_callback=should_stop)
        return tree.root_node if spare_bytes >= 0 else None
    return None


def _children(visit: _Visit) -> Iterator[_Visit]:
    node = visit.node
    children = [child for child in node.named_children if child.type != "comment"]
    operators = {child.type for child in node.children if not child.is_named}
    # What follows a here-document's marker on its line is parsed as part of the redirect.
    redirects = children[1:] if node.type == "redirected_statement" else ()
    goes_on = any(part.type in ("||", "pipeline") for redirect in redirects for part in redirect.children)
    for index, child in enumerate(children):
        last = index == len(children) - 1
        if node.type in _SEQUENCES:
            decides = last and not (child.next_sibling and child.next_sibling.type == "&")
        elif node.type == "redirected_statement":
            decides = not goes_on
        elif node.type == "pipeline":
            decides = last
        else:
            decides = node.type in ("list", "heredoc_redirect") and "||" not in operators
        follows_pipe = node.type == "pipeline" and (index > 0 or not node.children[0].is_named)
        yield _Visit(child, visit.decides_status and decides, visit.piped_into or follows_pipe, visit.inside)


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
