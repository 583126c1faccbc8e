"""A file's name and media type, which come from strangers and go into paths, headers and prompts."""

import mimetypes
import re
import unicodedata
from pathlib import PurePosixPath

MAX_NAME_BYTES = 200
UNKNOWN_TYPE = "application/octet-stream"
_MAX_SUFFIX_BYTES = 20
_MAX_CHARACTERS_READ = 1000
"""From each end. Normalizing a run of accents takes the square of its length."""
_MEDIA_TYPE = re.compile(r"[a-z0-9.+_-]{1,60}/[a-z0-9.+_-]{1,100}")
# Control characters, and those that make "gpj.exe" read as "exe.jpg".
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def safe_name(given: str) -> str:
    """Its last part, which any file system takes."""
    name = given.rpartition("/")[2].rpartition("\\")[2]
    if len(name) > 2 * _MAX_CHARACTERS_READ:
        name = name[:_MAX_CHARACTERS_READ] + name[-_MAX_CHARACTERS_READ:]
    name = unicodedata.normalize("NFC", _UNPRINTABLE.sub("_", name)).strip()
    if len(name.encode()) > MAX_NAME_BYTES:
        suffix = PurePosixPath(name).suffix.encode()[:_MAX_SUFFIX_BYTES]
        name = (name.encode()[: MAX_NAME_BYTES - len(suffix)] + suffix).decode(errors="ignore")
    return name if name.strip(".") else "file"


def media_type_of(name: str, claimed: str = "") -> str:
    claimed = claimed.partition(";")[0].strip().lower()
    if _MEDIA_TYPE.fullmatch(claimed) and claimed != UNKNOWN_TYPE:
        return claimed
    guessed, compression = mimetypes.guess_type(f"file{PurePosixPath(name).suffix}")
    return guessed if guessed and not compression else UNKNOWN_TYPE
