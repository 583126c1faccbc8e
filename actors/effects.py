"""What a tool does to the world: the effect that is declared for it, or else its name."""

import re
from collections.abc import Mapping
from typing import Literal

MAX_EFFECT_CHARACTERS = 64
SHELLS = frozenset(
    "bash shell shell_command local_shell container.exec exec_command execute_bash terminal".split()
)
_CHANGES_NOTHING = frozenset(
    "get list search find read fetch lookup look query retrieve show view describe check browse inspect"
    " count calculate compute compare convert translate summarize summarise analyze analyse think".split()
)
Reach = Literal["looks", "sends", "tests", "anything", "files", "own"]
_REACHES: dict[Reach, str] = {
    "sends": "send",
    "tests": "test tests pytest",
    "anything": "run exec execute python ipython code command terminal delegate task agent",
    "files": "file files write edit patch save upload export",
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def words_of(name: str) -> list[str]:
    """Those of `send_email`, `sendEmail` or an MCP server's `mail__send-email`."""
    return [word.lower() for word in _WORD.findall(name.rpartition("__")[2])]


def only_looks(tool: str) -> bool:
    """As its name says: `find_order`, `jira_get_issue` and `web_search` do, but not `create_list`."""
    words = words_of(tool)
    return not _CHANGES_NOTHING.isdisjoint(words[:1]) or "get" in words or words[-1:] == ["search"]


def effect_of(tool: str, declared: Mapping[str, str]) -> str | None:
    """None for a lookup, and for a shell, whose effect is each command's own."""
    if tool in declared:
        return declared[tool]
    return None if tool.lower() in SHELLS or only_looks(tool) else tool.rpartition("__")[2]


def reach_of(tool: str) -> Reach:
    """How much a tool may have done, as its name suggests."""
    words = set(words_of(tool))
    if only_looks(tool):
        return "looks"
    if "task" in words and len(words) > 1:  # Alone it is Claude Code's delegate, and otherwise a to-do.
        words.remove("task")
    return next((reach for reach, signs in _REACHES.items() if not words.isdisjoint(signs.split())), "own")
