"""Routes that end a tool call's wait: with an approval, or with the result of the caller's own tool."""

from msgspec import Struct

from actors.session.core.mail import ApprovalAnswer, CallResult
from actors.session.log import SessionLog
from gateway.http.call import Call
from gateway.http.errors import ApiError, not_found
from gateway.http.routes import Routes
from gateway.http.shapes import Done

routes = Routes()


class ApprovalRequestBody(Struct, forbid_unknown_fields=True):
    approve: bool


class CallOutput(Struct):
    output: str
    error: bool = False


@routes.add("POST", "/v1/sessions/{session}/approvals/{approval}", callers="user", on_unknown="warn")
async def answer_approval(call: Call, body: ApprovalRequestBody) -> Done:
    """Approves or denies a tool call."""
    approval = call.path["approval"]
    if await call.ingress.answer(call.session, ApprovalAnswer(approval, body.approve)):
        return Done()
    if await SessionLog(call.store, call.session).approval_request(approval):
        raise ApiError(
            409, "not_pending", "the approval was already decided, has expired, or its turn has ended"
        )
    raise not_found("approval")


@routes.add("POST", "/v1/sessions/{session}/calls/{call}", 202, callers="user")
async def answer_call(call: Call, body: CallOutput) -> Done:
    """Gives the result of a tool that the caller has run. The same result again adds nothing."""
    call_id = call.path["call"]
    if await call.ingress.answer_call(call.session, CallResult(call_id, body.output, body.error or None)):
        return Done()
    if await SessionLog(call.store, call.session).tool_request(call_id):
        raise ApiError(
            409, "call_closed", "the call has another result, has timed out, or its turn has ended"
        )
    raise not_found("call")
