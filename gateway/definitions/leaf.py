"""What tenants' own definitions add to the gateway."""

from gateway.definitions.commands import config
from gateway.leaf import Core, Leaf, Service


def _attach(core: Core) -> Service:
    from gateway.definitions.editor import Editor
    from gateway.definitions.failures import Failures
    from gateway.definitions.overlay import StoredOverlay
    from gateway.definitions.routes import export, routes

    failures = Failures(core)
    overlay = StoredOverlay(core, failures)
    return Service(
        routes=routes.given(editor=Editor(core, overlay), examiner=core.examiner, overlay=overlay),
        run=failures.keep_recording,
        find_problems=failures.find_problems,
        overlay=overlay,
        export_tenant=lambda tenant: export(core.store, tenant),
    )


LEAF = Leaf(commands=[config], attach=_attach)
