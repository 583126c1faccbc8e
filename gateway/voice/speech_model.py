"""A model's `/audio/transcriptions`, as OpenAI defines it."""

import math
from collections.abc import Sequence

import httpx2
import msgspec
import trio
from msgspec import Struct

from actors.conversation import Usage
from actors.models.attempts import Attempts
from actors.models.errors import ModelError
from actors.models.remote import RemoteModel
from actors.prices import Price, priced_audio
from actors.text import estimate_tokens, well_formed

TOKENS_PER_SECOND = 10
"""What audio counts as, where the provider reports no tokens."""
BYTES_PER_SECOND = 4000
"""Those of a voice note, for a recording whose length nobody tells."""


class AudioClip(Struct, frozen=True):
    audio: bytes
    format: str
    seconds: float | None


class Transcription(Struct, frozen=True):
    model: str
    text: str
    usage: Usage


async def transcribe(chain: Sequence[RemoteModel], recording: AudioClip) -> Transcription:
    """With retries and fallbacks. Raises the last `ModelError`."""
    attempts, by_name = Attempts(chain), {model.name: model for model in chain}
    while True:
        await trio.sleep(attempts.delay_s())
        try:
            return await transcribe_once(by_name[attempts.model.name], recording)
        except ModelError as error:
            if not attempts.failed(error):
                raise


async def transcribe_once(model: RemoteModel, recording: AudioClip) -> Transcription:
    fields = {"model": model.model, **model.options}
    form = httpx2.Request(
        "POST",
        model.base_url,
        data={name: _as_field(value) for name, value in fields.items() if value is not None},
        files={"file": (f"audio.{recording.format}", recording.audio, f"audio/{_subtype(recording.format)}")},
    )
    match await model.post("/audio/transcriptions", form.headers["content-type"], form.read()):
        case {"text": str(text), **rest}:
            text = well_formed(text).strip()
            return Transcription(model.name, text, _usage(rest.get("usage"), recording, text, model.price))
    raise ModelError("its answer is not JSON with a `text`", retryable=False)


def _usage(reported: object, recording: AudioClip, text: str, price: Price | None) -> Usage:
    seconds, tokens = recording.seconds or 0, None
    match reported:
        case {"input_tokens": int(heard), "output_tokens": int(written)} if _are_counts(heard, written):
            tokens = Usage(input=heard, output=written)
        case {"seconds": int(billed) | float(billed)} if _are_counts(billed):
            seconds = billed
    seconds = seconds or len(recording.audio) / BYTES_PER_SECOND
    guess = Usage(input=math.ceil(seconds * TOKENS_PER_SECOND), output=estimate_tokens(text), estimated=True)
    return priced_audio(tokens or guess, price, seconds)


def _are_counts(*numbers: float) -> bool:
    return all(0 <= number < 2**31 for number in numbers)


def _as_field(value: object) -> object:
    return msgspec.json.encode(value) if isinstance(value, dict) else value


def _subtype(ending: str) -> str:
    return {"mp3": "mpeg", "m4a": "mp4"}.get(ending, ending)
