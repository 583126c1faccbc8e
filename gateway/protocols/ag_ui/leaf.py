"""What serving AG-UI adds to the gateway."""

from functools import partial

from gateway.leaf import Core, Leaf, Service


def _attach(core: Core) -> Service:
    from gateway.protocols.ag_ui.messages import messages_of
    from gateway.protocols.ag_ui.routes import routes
    from gateway.protocols.pages.transcript import read_transcript

    return Service(routes=routes, transcript_formats={"ag-ui": partial(read_transcript, messages_of)})


LEAF = Leaf(attach=_attach)
