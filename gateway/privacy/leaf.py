"""What export and erasure add to the gateway."""

from gateway.leaf import Core, Leaf, Service
from gateway.privacy.commands import export, senders


def _attach(core: Core) -> Service:
    from gateway.privacy.erasure import KIND, PersonEraser
    from gateway.privacy.export import DataExporter
    from gateway.privacy.routes import routes

    return Service(
        routes=routes.given(exporter=DataExporter(core)), background_actors={KIND: PersonEraser(core).work}
    )


LEAF = Leaf(commands=[export, senders], attach=_attach)
