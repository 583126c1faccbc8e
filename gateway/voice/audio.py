"""What kind of recording a file is, and how long."""

import io
import re

_SIGNATURES = {
    "ogg": rb"OggS",
    "flac": rb"fLaC",
    "wav": rb"RIFF....WAVE",
    "mp3": rb"ID3[\x02-\x04]",
    "m4a": rb"....ftypM4A",
}
_AMBIGUOUS_SIGNATURES = {
    "mp4": rb"....ftyp",
    "webm": rb"\x1a\x45\xdf\xa3",
    "mp3": rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
}
"""A video begins so too, and any file might begin like a frame of MP3."""
FORMATS = ", ".join(sorted(_SIGNATURES | _AMBIGUOUS_SIGNATURES))


def is_audio(media_type: str, start: bytes) -> bool:
    """A playlist has an audio type too, but is text."""
    if media_type.startswith("audio/"):
        return b"\0" in start
    return bool(_match(_SIGNATURES, start)) and not media_type.startswith("video/")


def format_of(audio: bytes) -> str | None:
    """As the ending of a file's name, by which providers go. Its own may be missing, wrong or unknown."""
    return _match(_SIGNATURES, audio) or _match(_AMBIGUOUS_SIGNATURES, audio)


def duration_s(audio: bytes) -> float | None:
    """None for WebM, and for a file that is damaged."""
    from tinytag import TinyTag, TinyTagException

    try:
        return TinyTag.get(file_obj=io.BytesIO(audio), tags=False).duration
    except TinyTagException:
        return None


def _match(signatures: dict[str, bytes], start: bytes) -> str | None:
    return next((name for name, pattern in signatures.items() if re.match(pattern, start, re.DOTALL)), None)
