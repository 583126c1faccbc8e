"""The profile of a call that someone else runs, from the tool names and arguments that agents use."""

import shlex
from collections.abc import Sequence
from itertools import islice
from typing import Any

from actors.call_profile import CallProfile, Kind
from actors.effects import SHELLS
from actors.json_values import json_or_text
from actors.tools.analysis.profiles import file_profile, shell_profile
from actors.tools.analysis.programs import patched_files
from actors.tools.analysis.shell_syntax import MAX_SCRIPT_BYTES

_EDITORS = frozenset({"str_replace_editor", "str_replace_based_edit_tool", "file_editor"})
_EDITOR_COMMANDS: dict[str, Kind] = {"view": "read", "create": "write"}
_NAMES: dict[Kind, str] = {
    "read": "read read_file glob grep ls list_dir grep_files view_image bashoutput taskoutput",
    "write": "write write_file",
    "edit": "edit edit_file multiedit notebookedit",
    "plan": "update_plan todowrite exitplanmode taskcreate taskupdate task_tracker think",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_PATH_KEYS = ("path", "file_path", "filePath", "notebook_path")
_UNKNOWN = CallProfile("other", "high")
# We do not know where their workspace is, so no path counts as outside it.
_WORKSPACE = "/"


def profile_of(
    name: str, given: object, verifiers: Sequence[str] = (), workspace: str = _WORKSPACE
) -> CallProfile:
    name, arguments = name.lower(), _arguments(given)
    paths = [path] if (path := _string(arguments, *_PATH_KEYS)) else []
    if name in SHELLS:
        script = _script(arguments)
        # OpenHands sends keys to a running command, or waits for it, through its shell tool.
        if not script or arguments.get("is_input") in (True, "true"):
            return _UNKNOWN
        if folder := _string(arguments, "workdir", "working_directory"):
            script = f"cd {shlex.quote(folder)}\n{script}"
        return shell_profile(script, workspace, verifiers)
    if name == "apply_patch" or (name == "patch" and arguments.keys() & {"old_string", "mode"}):
        return file_profile("edit", paths or patched_files(_string(arguments, "input", "patch")), workspace)
    if name in _EDITORS:
        return file_profile(_EDITOR_COMMANDS.get(_string(arguments, "command"), "edit"), paths, workspace)
    if name == "process" and arguments.get("action") != "kill":
        return file_profile("read", (), workspace)
    if (kind := _KINDS.get(name)) == "plan":
        return CallProfile("plan", "low", read_only=True)
    return file_profile(kind, paths, workspace) if kind else _UNKNOWN


def only_plans(name: str) -> bool:
    return _KINDS.get(name.lower()) == "plan"


def works_on_files(name: str) -> bool:
    """Whether it is a shell, or one of the tools that come with one."""
    is_known = name.lower() in (*SHELLS, *_EDITORS, *_KINDS, "apply_patch", "process", "self_correct")
    return is_known and not only_plans(name)


def script_of(name: str, given: object) -> str:
    return _script(_arguments(given)) if name.lower() in SHELLS else ""


def subject_of(name: str, given: object) -> str:
    """What a person would know the call by."""
    arguments = _arguments(given)
    if name.lower() in SHELLS:
        return _script(arguments)
    patched = patched_files(_string(arguments, "input", "patch"))
    return _string(arguments, *_PATH_KEYS, "pattern") or " ".join(patched)


def _arguments(arguments: object) -> dict[str, Any]:
    if isinstance(text := arguments, str) and (arguments := json_or_text(text)) is text:
        return {"input": text}  # A tool that takes free text, as Codex's apply_patch does.
    return arguments if isinstance(arguments, dict) else {"command": arguments}


def _script(arguments: dict[str, Any]) -> str:
    if isinstance(lines := arguments.get("commands"), list):
        return "\n".join(line for line in lines if isinstance(line, str))
    for key in ("command", "cmd", "argv"):
        if isinstance(words := arguments.get(key), list):
            given = (str(word) for word in words if isinstance(word, str | int))
            return shlex.join(
                islice(given, MAX_SCRIPT_BYTES // 2 + 1)
            )  # Those are too long to be read already.
    return _string(arguments, "command", "cmd")


def _string(arguments: dict[str, Any], *keys: str) -> str:
    found = (arguments.get(key) for key in keys)
    return next((value for value in found if isinstance(value, str)), "").replace("\r\n", "\n")
