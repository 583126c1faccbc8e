"""What OpenAI's Responses protocol adds to the gateway."""

from gateway.leaf import Core, Leaf, Service


def _attach(core: Core) -> Service:
    from gateway.protocols.relay import Relay
    from gateway.protocols.responses.routes import routes

    return Service(routes=routes.given(relay=Relay()))


LEAF = Leaf(attach=_attach)
