"""`read_file`, `write_file` and `edit_file`."""

import os
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, TypeVar

import trio
from msgspec import Meta, Struct

from actors.call_profile import CallProfile, Kind
from actors.files.encodings import encoding_of
from actors.output import END_BYTES, Output
from actors.tools.analysis.profiles import file_profile
from actors.tools.tool import Invocation, Result, Tool, ToolError, schema_of
from actors.tools.workspace import open_file, replace_file

MAX_EDITED_BYTES = 16 * 2**20


class FileArguments(Struct):
    path: Annotated[str, Meta(min_length=1, max_length=4096, description="Relative to the workspace.")]


class ReadArguments(FileArguments):
    """Reads a text file. Of a long one, you get the start and the end."""


class WriteArguments(FileArguments):
    """Creates or replaces a file, and the folders that lead to it."""

    content: str


class EditArguments(FileArguments):
    """Replaces `old` with `new` in a file. `old` must occur exactly once."""

    old: Annotated[str, Meta(min_length=1)]
    new: str


Arguments = TypeVar("Arguments", bound=FileArguments)


class _FileTool(Tool[Arguments]):
    kind: Kind

    def profile(self, arguments: Arguments, workspace: Path) -> CallProfile:
        return file_profile(self.kind, [arguments.path], str(workspace))

    async def run(self, arguments: Arguments, invocation: Invocation) -> Result:
        return Result(await trio.to_thread.run_sync(self.work, arguments, invocation.workspace))

    @abstractmethod
    def work(self, arguments: Arguments, workspace: Path) -> str: ...


class ReadFile(_FileTool[ReadArguments]):
    kind, arguments_type = "read", ReadArguments
    schema = schema_of("read_file", ReadArguments)

    def work(self, arguments: ReadArguments, workspace: Path) -> str:
        output = Output()
        with open_file(workspace, arguments.path) as file:
            output.add(start := file.read(END_BYTES))
            output.skip(middle := max(0, os.fstat(file.fileno()).st_size - 2 * END_BYTES))
            file.seek(middle, os.SEEK_CUR)
            output.add(end := file.read(END_BYTES))
        encoding = encoding_of(start + end)
        return output.text(encoding).removeprefix("\ufeff") or "[The file is empty.]"


class WriteFile(_FileTool[WriteArguments]):
    kind, arguments_type = "write", WriteArguments
    schema = schema_of("write_file", WriteArguments)

    def work(self, arguments: WriteArguments, workspace: Path) -> str:
        replace_file(workspace, arguments.path, [content := arguments.content.encode()])
        return f"Wrote {len(content)} bytes to {arguments.path}."


class EditFile(_FileTool[EditArguments]):
    kind, arguments_type = "edit", EditArguments
    schema = schema_of("edit_file", EditArguments)

    def work(self, arguments: EditArguments, workspace: Path) -> str:
        with open_file(workspace, arguments.path) as file:
            content = file.read(MAX_EDITED_BYTES + 1)
        if len(content) > MAX_EDITED_BYTES:
            raise ToolError(f"{arguments.path} is larger than {MAX_EDITED_BYTES // 2**20} MiB.")
        old, new = arguments.old.encode(), arguments.new.encode()
        # Models write "\n" even where the file's lines end in "\r\n".
        if 0 < content.count(b"\r\n") == content.count(b"\n"):
            old, new = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new))
        if (found := content.count(old)) != 1:
            raise ToolError(f"`old` occurs {found} times in {arguments.path}, and must occur exactly once.")
        replace_file(workspace, arguments.path, [content.replace(old, new)])
        return f"Edited {arguments.path}."


FILE_TOOLS: tuple[Tool[Any], ...] = (ReadFile(), WriteFile(), EditFile())
