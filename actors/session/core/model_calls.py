"""The state machine's rules for how a model call ends: with a reply, cut short, or with only a cost."""

from actors.conversation import AssistantMessage, Reply
from actors.session.core import events
from actors.session.core.decision_builder import DecisionBuilder
from actors.session.core.inputs import Effect


def abort(builder: DecisionBuilder) -> str:
    """Keeps the text that was shown, and returns it."""
    if not (call := builder.model_call):
        return ""
    if call.text:
        record(builder, Reply(call.model, AssistantMessage(call.text), call.usage, "aborted"))
    else:
        write_off(builder)
        builder.change_turn(attempt=builder.turn.attempt + 1)
    return call.text


def record(builder: DecisionBuilder, reply: Reply, *, interim: bool = False, removed: int = 0) -> None:
    turn, said = builder.turn, reply.message
    builder.emit(
        events.ModelResponded(
            turn.id,
            turn.step,
            reply.model,
            said.text,
            reply.usage,
            reply.finish,
            said.calls,
            said.replay,
            turn.attempt,
            reply.withheld,
            interim,
            removed,
        )
    )
    builder.change_turn(step=turn.step + 1, attempt=1, latest_reply=builder.state.seq)
    builder.spend(reply.model, reply.usage)
    close(builder)


def write_off(builder: DecisionBuilder) -> None:
    if builder.model_call:
        builder.spend(builder.model_call.model, builder.model_call.usage)
        close(builder)


def close(builder: DecisionBuilder) -> None:
    builder.model_call = None
    builder.effects.append(Effect.CLOSE_MODEL_CALL)
