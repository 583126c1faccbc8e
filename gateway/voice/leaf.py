"""What voice notes add to the gateway."""

from gateway.config.schema import Config
from gateway.leaf import Core, Finding, Leaf, Service


async def _examine(config: Config) -> list[Finding]:
    from gateway.voice.doctor import examine

    return await examine(config)


def _attach(core: Core) -> Service:
    from gateway.voice.audio import is_audio
    from gateway.voice.transcriber import KIND, Transcriber

    transcriber = Transcriber(core.store, core.configuration, core.tenant_limits)
    return Service(
        late_readers={KIND: is_audio},
        background_actors={KIND: transcriber.work},
        erase_belongings=transcriber.erase,
    )


LEAF = Leaf(examine=_examine, attach=_attach)
