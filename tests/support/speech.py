"""Recordings, and the settings of a speech model."""

import io
import wave

OGG = b"OggS\0 and so on"


def transcriber(server):
    settings = {"base_url": server.url, "model": "ears", "api_key": "the-speech-key", "retries": 0}
    return {f"models.speech.{key}": value for key, value in settings.items()} | {
        "agents.default.transcriber": "speech"
    }


def wav(seconds):
    with wave.open(audio := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 10, 0, "NONE", ""))
        file.writeframes(bytes(20 * seconds))
    return audio.getvalue()
