"""Routes for one turn's record and its scores."""

from typing import Literal

import msgspec
from msgspec import Struct

from actors.conversation import Json
from actors.session.core.events import TurnEnded
from actors.session.core.state import decode_state
from actors.session.log import SessionLog
from gateway.config.reload import Configuration
from gateway.http.call import Call
from gateway.http.errors import ApiError, bad_request, not_found
from gateway.http.routes import Routes
from gateway.http.shapes import Label
from gateway.sessions.scores import ScoresRefused, add_scores, read_scores, rescore

routes = Routes()


class Feedback(Struct, forbid_unknown_fields=True):
    name: Label
    value: float


class Scores(Struct):
    scores: dict[str, float]


class Rescored(Scores):
    turn: str
    status: Literal["scored", "skipped"]
    reason: str | None = None


@routes.add("GET", "/v1/sessions/{session}/turns/{turn}", callers="user", on_unknown="warn")
async def get_turn(call: Call) -> Json:
    """The fields of the turn's `turn.ended`, with all its `scores`. An open turn has the status `running`."""
    turn = decode_state((await call.store.head(call.session)).state).turn
    if turn and turn.id == call.path["turn"]:
        return {
            "turn": turn.id,
            "status": "running",
            "first_seq": turn.first_seq,
            "usage": turn.usage,
            "scores": {},
        }
    ended = await _ending(call)
    counts = {"tier_switches": ended.tier_switches, "posture_escalations": ended.posture_escalations}
    return {
        **msgspec.to_builtins(ended),
        **counts,
        "scores": await read_scores(call.store, call.session, ended),
    }


@routes.add("POST", "/v1/sessions/{session}/turns/{turn}/scores", callers="tenant", on_unknown="warn")
async def give_feedback(call: Call, body: Feedback) -> Scores:
    """Sets one score of a turn that has ended. Those of a terminated turn are frozen."""
    ended = await _ending(call)
    if body.name.startswith("intercept/") and not ended.termination:
        raise bad_request("name: 'intercept/' is kept for hooks")
    try:
        await add_scores(call.store, call.session, ended, {body.name: body.value})
    except ScoresRefused as refusal:
        raise ApiError(409, "scores_frozen", f"the score was not taken: {refusal}") from None
    return Scores(await read_scores(call.store, call.session, ended))


@routes.add("POST", "/v1/sessions/{session}/turns/{turn}/rescore", callers="tenant", on_unknown="warn")
async def rescore_turn(call: Call, configuration: Configuration) -> Rescored:
    """Runs the agent's present scorers on a turn that has ended."""
    ended, reason = await _ending(call), None
    with configuration.borrow_setup(call.tenant) as setup:
        try:
            await rescore(call.store, call.session, ended, setup.agents)
        except ScoresRefused as refusal:
            reason = str(refusal)
    scores = await read_scores(call.store, call.session, ended)
    return Rescored(scores, ended.turn, "skipped" if reason else "scored", reason)


async def _ending(call: Call) -> TurnEnded:
    turn = decode_state((await call.store.head(call.session)).state).turn
    if ended := await SessionLog(call.store, call.session).ending(call.path["turn"]):
        return ended
    raise (
        ApiError(409, "busy", "the turn has not ended")
        if turn and turn.id == call.path["turn"]
        else not_found("turn")
    )
