"""Makes a message's attachments: what its agent's model is shown of each file, and where the file is put."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing

from msgspec.structs import replace

from actors.conversation import Attachment, Image
from actors.files.reading import MAX_TEXT_BYTES, FileContent, Readers
from actors.files.storage import read_file
from gateway.config.schema import Config
from persistence.actors import Actors
from persistence.concurrently import map_concurrently

MAX_FILES = 10
"""In one message."""
WORKSPACE_FOLDER = "attachments"

LateReaders = Mapping[str, Callable[[str, bytes], bool]]
"""By the kind of actor: whether it takes a file of this media type and start. See `late_files.py`."""


class TooManyFiles(Exception):
    def __init__(self) -> None:
        super().__init__(f"a message has at most {MAX_FILES} files")


async def assign_reader(store: Actors, readers: LateReaders, tenant: str, file: Attachment) -> Attachment:
    async with aclosing(read_file(store, tenant, file)) as chunks:
        start = await anext(chunks, b"")
    return replace(file, reader=next((kind for kind in readers if readers[kind](file.media_type, start)), ""))


async def attach(
    readers: Readers, config: Config, agent_name: str, tenant: str, files: Sequence[Attachment]
) -> tuple[tuple[Attachment, ...], dict[str, bytes]]:
    """Also gives the bytes of their images, by digest."""
    agent = config.agents[agent_name]

    async def read(file: Attachment) -> FileContent:
        return FileContent() if file.reader else await readers.read(tenant, file)

    readings = await map_concurrently(read, files)
    # No summary shortens a turn's own message. A byte for each token is half of the window at worst.
    room = min(
        [MAX_TEXT_BYTES, *(config.models[name].context_tokens for name in _models(config, agent_name))]
    )
    share = fair_share([len(reading.text.encode()) for reading in readings], room)
    attachments, images = [], {}
    for file, reading in zip(files, readings, strict=True):
        path = f"{WORKSPACE_FOLDER}/{file.id}/{file.name}" if agent.has_workspace else ""
        attachments.append(attachment := replace(_shown(file, reading, share), path=path))
        if attachment.image:
            images[attachment.image.digest] = reading.image
    return tuple(attachments), images


def fair_share(sizes: Sequence[int], room: int) -> int:
    """The most that one may take. Small ones stay whole, and the others share what is left."""
    for index, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - index)):
            return share
        room -= size
    return max(sizes, default=0)


def _models(config: Config, agent: str) -> set[str]:
    return config.answering_models_of(config.agents[agent]) & config.models.keys()  # The demo has none.


def _shown(file: Attachment, reading: FileContent, max_bytes: int) -> Attachment:
    if reading.problem:
        return replace(file, notice=f"Its content could not be read: {reading.problem}.")
    if reading.image:
        return replace(file, image=Image.of(reading.image))
    if len(text := reading.text.encode()) <= max_bytes:
        return replace(file, text=reading.text)
    start = text[:max_bytes].decode(errors="ignore")
    if (line_end := start.rfind("\n")) > len(start) // 2:  # Half of a row would read as other numbers.
        start = start[:line_end]
    return replace(file, text=start, notice=f"Only the first {len(start)} characters of its text were read.")
