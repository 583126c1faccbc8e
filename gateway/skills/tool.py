"""`skill`: gives the model a skill's instructions, and its other files."""

import codecs
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import trio
from msgspec import Meta, Struct

from actors.briefing import Briefing
from actors.call_profile import CallProfile
from actors.session.running_turn import RunningTurn
from actors.tools.tool import Invocation, Result, Tool, ToolError, schema_of
from actors.tools.workspace import open_file
from gateway.skills.folder import MAIN_FILE, Skill

PAGE_BYTES = 48_000
MAX_LISTED_BYTES = 8000
_HEADING = "You have these skills. When a task fits one, first read it with the skill tool, and follow it."


class SkillArguments(Struct):
    """Reads a skill's instructions or, with `file`, another of its files."""

    name: str
    file: Annotated[str, Meta(description="A path inside the skill's folder.")] | None = None
    offset: Annotated[int, Meta(ge=0, le=2**40, description="Where to go on, in a long one.")] | None = None


class SkillTool(Tool[SkillArguments]):
    schema, arguments_type = schema_of("skill", SkillArguments), SkillArguments

    def __init__(self, skills: Sequence[Skill]) -> None:
        self._skills = {skill.name: skill for skill in skills}
        self._briefing = Briefing(
            "\n".join([_HEADING, *(f"- {one.name}: {one.description}" for one in skills)])
        )

    async def brief(self, turn: RunningTurn, timezone: str) -> Briefing:
        return self._briefing

    def profile(self, arguments: SkillArguments, workspace: Path) -> CallProfile:
        return CallProfile("read", "low", read_only=True)

    async def run(self, arguments: SkillArguments, invocation: Invocation) -> Result:
        return Result(await trio.to_thread.run_sync(self.read, arguments))

    def read(self, arguments: SkillArguments) -> str:
        if not (skill := self._skills.get(arguments.name)):
            raise ToolError(f"There is no skill {arguments.name!r}. Skills: {', '.join(self._skills)}.")
        offset = arguments.offset or 0
        if arguments.file and arguments.file != MAIN_FILE:
            return _page(_read_file(skill, arguments.file, offset), offset)
        return f"{_page(skill.instructions.encode()[offset:], offset)}\n\n{_whereabouts(skill)}"


def _read_file(skill: Skill, file: str, offset: int) -> bytes:
    if not skill.folder.is_dir():
        raise ToolError(f"The folder of {skill.name} is gone. Tell the operator.")
    if "\0" in file or not Path(os.path.realpath(skill.folder / file)).is_relative_to(skill.folder):
        raise ToolError(f"{file!r} is not inside the folder of {skill.name}.")
    with open_file(skill.folder, file) as opened:
        opened.seek(offset)
        if b"\0" in (content := opened.read(PAGE_BYTES + 1)):
            raise ToolError(f"{file} is not text. A command can use it at {skill.folder / file}.")
    return content


def _page(content: bytes, offset: int) -> str:
    """It ends with a whole character."""
    is_last = len(content) <= PAGE_BYTES
    text, used = codecs.utf_8_decode(content[:PAGE_BYTES], "replace", is_last)
    text = text.removeprefix("\ufeff")
    return text if is_last else f"{text}\n[There is more. Go on with the offset {offset + used}.]"


def _whereabouts(skill: Skill) -> str:
    listed = ", ".join(skill.files)
    if len(listed.encode()) > MAX_LISTED_BYTES:
        listed = listed.encode()[:MAX_LISTED_BYTES].decode(errors="ignore").rpartition(", ")[0] + ", and more"
    return (
        f"[Its paths start from {skill.folder}. Run its scripts by their full paths, and write only in your"
        f" workspace. Its other files: {listed or 'none'}]"
    )
