"""The files in a page's messages, in both directions. No address is ever fetched."""

import re
from base64 import b64encode
from collections.abc import Sequence

from msgspec import Struct

from actors.conversation import Attachment
from actors.files.storage import FILE_ID
from actors.session.log import SessionLog
from gateway.files.attaching import MAX_FILES, TooManyFiles
from gateway.http.call import Call
from gateway.http.content import TextPart, read_content
from gateway.http.data_urls import save_data_url
from gateway.http.errors import bad_request
from gateway.protocols.pages.parts import UsersMessage
from gateway.submission import Submission

FILES_PATH = "/v1/files/"
_OUR_FILE = re.compile(rf"{FILES_PATH}({FILE_ID.pattern})$")


class PageFile(Struct, frozen=True):
    url: str
    media_type: str | None = None
    name: str | None = None

    @classmethod
    def of(cls, file: Attachment) -> "PageFile":
        """By reference, since the page sends back all that it is given with each request."""
        return cls(FILES_PATH + file.id, file.media_type, file.name)

    @property
    def is_inline(self) -> bool:
        return self.url.startswith("data:")


async def read_message(call: Call, parts: Sequence[str | PageFile]) -> Submission:
    files = [part for part in parts if isinstance(part, PageFile)]
    if len(files) > MAX_FILES:
        raise TooManyFiles
    if not all(file.is_inline or _OUR_FILE.search(file.url) for file in files):
        raise bad_request(f"messages: a file is a data: URL, or {FILES_PATH}ID. No address is fetched")
    texts = [TextPart(part) for part in parts if isinstance(part, str)]
    content = read_content([*texts], "messages", {}, may_be_empty=bool(files))
    return Submission(content=content, files=[await _stored(call, file) for file in files])


async def _stored(call: Call, file: PageFile) -> str:
    if not file.is_inline and (ours := _OUR_FILE.search(file.url)):
        return ours[1]
    return (await save_data_url(call, file.url, file.name or "attachment", "messages")).id


async def shown_parts(log: SessionLog, message: UsersMessage) -> list[str | PageFile]:
    parts: list[str | PageFile] = [PageFile.of(file) for file in message.files]
    for part in message.content:
        if isinstance(part, str):
            parts.append(part)
        else:
            data = b64encode(await log.image(part)).decode()
            parts.append(PageFile(f"data:{part.media_type};base64,{data}", part.media_type))
    return parts
