"""Tells what a user wrote from what a harness sends under the user's role."""

import re

_TAGS = (
    # Codex
    "environment_context user_instructions turn_aborted user_shell_command user_action skill "
    "subagent_notification recommended_plugins codex_internal_context "
    # Claude Code
    "local-command-caveat local-command-stdout local-command-stderr bash-input bash-stdout bash-stderr "
    "task-notification ide_opened_file ide_selection user-prompt-submit-hook"
)
_OPENINGS = (
    "# AGENTS.md instructions",
    "Another language model started to solve this problem",
    "This session is being continued from a previous conversation",
    "Please continue working on the task on whatever approach",
    "Please continue on whatever approach",
)
_INJECTED = re.compile(rf"\s*(<({'|'.join(_TAGS.split())})[ >]|{'|'.join(map(re.escape, _OPENINGS))})")
_REMINDER = re.compile(r"<system-reminder>.*?(</system-reminder>|\Z)", re.DOTALL)
# What stands before and after the task in a harness's template.
_AROUND_TASK = (
    ("<pr_description>", "</pr_description>"),
    ("<issue_description>", "</issue_description>"),
    ("\nISSUE:\n", "\nINSTRUCTIONS:\n"),
    ("Please solve this issue: ", "\n\nYou can execute bash commands"),
)


def users_words(text: str) -> str:
    if text.startswith("# Context from my IDE setup"):
        return text.rpartition("## My request for Codex:")[2].strip()
    return "" if _INJECTED.match(text) else _REMINDER.sub("", text).strip()


def task_in(prompt: str) -> str:
    """Of a benchmark's template only the order is kept, and not its advice."""
    for before, after in _AROUND_TASK:
        task, found, _ = prompt.partition(before)[2].partition(after)
        if found:
            return f"Solve this.\n\n{task.strip()}"
    return prompt
