"""What came of a call that someone else ran. It is mostly read from the words of its result."""

from typing import Literal

from actors.call_profile import CallProfile
from actors.effects import SHELLS
from actors.text import keep_ends
from actors.tools.analysis import wordings
from actors.tools.analysis.output_signs import counts_failures, severity_in
from actors.tools.analysis.wordings import CallOutcome, Wording

Form = Literal["openai", "anthropic", "responses", "turnkeeper"]
"""How a conversation is written down."""
_MAX_READ_BYTES = 32_000
"""Every wording stands at the start of a result or at its end."""
_WORDINGS = (wordings.codex, wordings.claude_code, wordings.openhands, wordings.turnkeeper)
_WORDING_OF_TOOL: dict[str, Wording] = {
    "Bash": wordings.claude_code,
    "execute_bash": wordings.openhands,
    "terminal": wordings.openhands,
    "process": wordings.turnkeeper,
    **dict.fromkeys(("exec_command", "shell_command", "write_stdin", "apply_patch"), wordings.codex),
}


def outcome_of(
    name: str, profile: CallProfile, output: str, failed: bool | None, form: Form | None = None
) -> tuple[CallOutcome, str]:
    """How the call ended, and its output. `failed` is None unless the protocol has a field for it."""
    text = output.replace("\r\n", "\n").strip()
    ends = keep_ends(text, _MAX_READ_BYTES)
    form = form or ("openai" if failed is None else "anthropic")
    if name.lower() not in SHELLS and name not in _WORDING_OF_TOOL:
        return _uncoded_outcome(ends, failed, (wordings.notice, wordings.file_tool)), text
    native = _native_wording(name, form)
    candidates = _possible_wordings(native, form, failed)
    stated = _first_stated(ends, candidates)
    if not stated and wordings.codex in candidates and (opened := wordings.open_codex_envelope(text)):
        return opened
    if stated and not (failed and stated.status == "ok"):
        return stated, text
    outcome = _uncoded_outcome(ends, failed, (wordings.notice,))
    if outcome.status != "ok" or name.lower() not in SHELLS:
        return outcome, text
    if profile.kind == "verify" and failed is None and form != "turnkeeper" and counts_failures(text):
        return outcome, text  # It is some other agent's, whose silence does not mean 0.
    if form == "anthropic" or native in (wordings.claude_code, wordings.turnkeeper):
        return wordings.exited(0), text  # These mark every failure.
    # No exit code reached us. All that is left is the output, and that of a read is someone else's text.
    return CallOutcome("error" if profile.kind != "read" and severity_in(text) else "ok"), text


def _uncoded_outcome(text: str, failed: bool | None, candidates: tuple[Wording, ...]) -> CallOutcome:
    if failed is False:
        return CallOutcome("ok")
    return _first_stated(text, candidates) or CallOutcome("error" if failed else "ok")


def _first_stated(text: str, candidates: tuple[Wording, ...]) -> CallOutcome | None:
    return next(filter(None, (wording(text) for wording in candidates)), None)


def _native_wording(name: str, form: Form) -> Wording | None:
    if form == "turnkeeper":
        return wordings.turnkeeper
    if name == "shell":
        return wordings.codex if form == "responses" else wordings.turnkeeper
    return _WORDING_OF_TOOL.get(name)


def _possible_wordings(native: Wording | None, form: Form, failed: bool | None) -> tuple[Wording, ...]:
    """The likeliest first. Where silence means success, no other agent's wording may overrule it."""
    if form == "turnkeeper":
        return (wordings.turnkeeper,)
    if failed is False and native in (wordings.claude_code, None):
        return (wordings.claude_code_background,)
    if form == "anthropic" and native is wordings.claude_code and not failed:
        return (native,)
    if form == "openai" and native in (wordings.claude_code, wordings.turnkeeper):
        return (native, *_WORDINGS, wordings.any_agent)  # Many agents call a tool so.
    return (native, *_WORDINGS) if native else (*_WORDINGS, wordings.any_agent)
