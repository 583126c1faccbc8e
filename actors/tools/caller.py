"""A tool that the caller runs: a page's own, or the shell and the editor of a coding agent."""

from collections.abc import Sequence
from pathlib import Path

from actors.call_profile import CallProfile
from actors.conversation import Json, ToolSchema
from actors.session.core.state import OpenCall
from actors.session.running_turn import RunningTurn
from actors.tools.analysis.known_tools import profile_of
from actors.tools.analysis.outcomes import outcome_of
from actors.tools.tool import Invocation, NoResultYet, Result, Tool


class CallerTool(Tool[Json]):
    run_by = "caller"

    def __init__(self, schema: ToolSchema, verifiers: Sequence[str]) -> None:
        self.schema = schema
        self._verifiers = verifiers

    def read_arguments(self, given: Json) -> Json:
        return given  # The caller checks them.

    def profile(self, arguments: Json, workspace: Path) -> CallProfile:
        return profile_of(self.schema.name, arguments, self._verifiers)

    async def run(self, arguments: Json, invocation: Invocation) -> Result:
        turn = invocation.turn
        [call] = [call for call in turn.state.calls if call.id == invocation.context.call_id]
        if not (result := posted_result(turn, call)):
            raise NoResultYet
        return result


def posted_result(turn: RunningTurn, call: OpenCall) -> Result | None:
    if not (call.fact and (posted := turn.result_of(call.id))):
        return None
    outcome, _ = outcome_of(call.name, call.fact, posted.output, posted.failed)
    return Result(posted.output, outcome.status, outcome.exit_code, images=posted.images)
