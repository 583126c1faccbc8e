"""One call to a model, made so that its draft knows what it has cost however it ends."""

import structlog

from actors.conversation import Reply
from actors.models.errors import ModelError
from actors.models.model import Listener, Model
from actors.prompt import Prompt
from actors.session.draft import Draft

log = structlog.get_logger()


async def call_model(
    model: Model, prompt: Prompt, draft: Draft, *, shown: bool, through: Listener | None = None
) -> Reply:
    draft.begin(model.name, prompt.tokens, shown=shown)
    try:
        reply = await model.stream(prompt, through or draft)
    except ModelError as error:
        log.warning("model.failed", model=model.name, status=error.status, error=error.message)
        draft.break_off()
        raise
    draft.finish(reply.usage)
    return reply
