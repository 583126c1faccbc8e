"""What OpenAI's chat completions add to the gateway."""

from gateway.leaf import Core, Leaf, Service


def _attach(core: Core) -> Service:
    from gateway.protocols.chat_completions.routes import routes
    from gateway.protocols.retries import Retries

    return Service(routes=routes.given(retries=Retries()))


LEAF = Leaf(attach=_attach)
