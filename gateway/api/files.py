"""Routes that store files, and give them back."""

from contextlib import suppress

from msgspec import Struct

from actors.files.storage import FILE, FILE_ID, read_file
from gateway.files.keeper import erase_file
from gateway.http.call import Call
from gateway.http.download import Download
from gateway.http.errors import forbidden
from gateway.http.multipart import Upload
from gateway.http.routes import Routes
from gateway.http.shapes import Done, Label
from persistence.address import Address
from persistence.errors import UnknownActor

routes = Routes(patterns={"file": FILE_ID})


class UploadQuery(Struct):
    owner: Label | None = None


class StoredFile(Struct):
    id: str
    name: str
    media_type: str
    size: int


@routes.add("POST", "/v1/files", 201, callers="user")
async def upload_file(call: Call, body: Upload, query: UploadQuery) -> StoredFile:
    """Stores a file of up to 50 MiB, for a message's `files`. A token's belongs to its sender."""
    if call.user and query.owner not in (None, call.user.sender):
        raise forbidden("owner: a token cannot set it")
    file = await call.ingress.upload(
        call.tenant, body.name, body, body.at_most_bytes, body.media_type, query.owner or ""
    )
    return StoredFile(file.id, file.name, file.media_type, file.size)


@routes.add("GET", "/v1/files/{file}", callers="user")
async def download_file(call: Call) -> Download:
    """Its bytes, always as an attachment."""
    file = await call.ingress.find_file(call.tenant, call.path["file"])
    return Download(file.name, file.media_type, file.size, read_file(call.store, call.tenant, file))


@routes.add("DELETE", "/v1/files/{file}", callers="user")
async def delete_file(call: Call) -> Done:
    """A conversation keeps what its model was shown of the file."""
    file = await call.ingress.find_file(call.tenant, call.path["file"])
    with suppress(UnknownActor):
        await erase_file(call.store, call.config, Address(call.tenant, file.id, FILE))
    return Done()
