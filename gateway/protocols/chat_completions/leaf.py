"""What OpenAI's chat completions add to the gateway."""

from gateway.leaf import Core, Leaf, Service


def _attach(core: Core) -> Service:
    from gateway.protocols.chat_completions.routes import routes
    from gateway.protocols.relay import Relay

    return Service(routes=routes.given(relay=Relay()))


LEAF = Leaf(attach=_attach)
