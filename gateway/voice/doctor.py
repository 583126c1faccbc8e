"""Tries each speech model with a second of silence."""

import io
import wave

import trio

from actors.models.errors import ModelError
from actors.models.probe import TIMEOUT_S, with_advice
from gateway.config.build.models import build_model
from gateway.config.schema import Config
from gateway.leaf import Finding
from gateway.voice.speech_model import AudioClip, transcribe_once

_SAMPLES_PER_SECOND = 16_000


async def examine(config: Config) -> list[Finding]:
    return [await _try_model(config, name) for name in sorted(config.speech_models)]


async def _try_model(config: Config, name: str) -> Finding:
    model, subject = build_model(name, config.models[name]), f"transcriber {name}"
    started = trio.current_time()
    try:
        with trio.fail_after(TIMEOUT_S):
            await transcribe_once(model, _silence())
    except ModelError as error:
        return Finding(subject, False, with_advice(error, name))
    except trio.TooSlowError:
        return Finding(subject, False, f"no answer within {TIMEOUT_S} s")
    finally:
        model.close()
    return Finding(subject, True, f"transcribed a second of silence in {trio.current_time() - started:.2f} s")


def _silence() -> AudioClip:
    with wave.open(audio := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, _SAMPLES_PER_SECOND, 0, "NONE", ""))
        file.writeframes(bytes(2 * _SAMPLES_PER_SECOND))
    return AudioClip(audio.getvalue(), "wav", 1)
