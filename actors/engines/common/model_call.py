"""One call to a model, made so that its draft knows what it has cost however it ends."""

import structlog

from actors.conversation import Reply
from actors.models.errors import ModelError, unpriced
from actors.models.model import Listener, Model
from actors.prompt import Prompt
from actors.session.draft import Draft
from actors.session.running_turn import RunningTurn

log = structlog.get_logger()


async def call_model(
    turn: RunningTurn,
    model: Model,
    prompt: Prompt,
    draft: Draft,
    *,
    shown: bool,
    through: Listener | None = None,
) -> Reply:
    if not (price := await model.find_price()) and turn.tenant_limits().needs_prices:
        raise unpriced(model.name)
    draft.begin(model.name, prompt.tokens, price, shown=shown)
    try:
        reply = await model.stream(prompt, through or draft)
    except ModelError as error:
        log.warning("model.failed", model=model.name, status=error.status, error=error.message)
        await draft.break_off()
        raise
    draft.finish(reply.usage)
    return reply
