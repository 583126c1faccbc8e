"""What Anthropic's Messages protocol adds to the gateway."""

from gateway.leaf import Core, Leaf, Service


def _attach(core: Core) -> Service:
    from gateway.protocols.messages.routes import routes
    from gateway.protocols.relay import Relay

    return Service(routes=routes.given(relay=Relay()))


LEAF = Leaf(attach=_attach)
