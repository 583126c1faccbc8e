"""Reads a folder of skills. It asks less than the specification does, since published skills often stray."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from actors.text import well_formed
from gateway.config.table import BadSetting

MAIN_FILE = "SKILL.md"
MAX_SKILLS = 200
MAX_DEPTH = 4
MAX_FILES = 10_000
MAX_MAIN_FILE_BYTES = 2**20
MAX_DESCRIPTION_CHARACTERS = 4096
_NAME = re.compile(r"\w[\w .:-]{0,127}")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE_WITH_COLON = re.compile(r"^([\w-]+):[ \t]+([^\s\"'|>\[{].*:\s.*)$", re.MULTILINE)


class BrokenSkill(Exception):
    pass


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    instructions: str
    folder: Path
    files: tuple[str, ...]
    """The others, relative to its folder."""


def read_skills(folder: Path) -> list[Skill]:
    """Raises `BadSetting`, which names every skill that is broken."""
    skills, problems = dict[str, Skill](), []
    try:
        for path in _skill_folders(folder, MAX_DEPTH):
            try:
                skill = _read_skill(path.resolve())
                if (first := skills.setdefault(skill.name, skill)) is not skill:
                    raise BrokenSkill(f"{first.folder} has the name {skill.name!r} too")
            except BrokenSkill as error:
                problems.append(f"{path}: {error}")
    except OSError as error:
        problems.append(f"{error.filename}: {error.strerror}")
    if len(skills) > MAX_SKILLS:
        problems.append(f"an agent has at most {MAX_SKILLS} skills, and {folder} has {len(skills)}")
    if problems:
        raise BadSetting("skills", "\n".join(problems))
    return list(skills.values())


def _skill_folders(folder: Path, depth: int) -> Iterator[Path]:
    entries = sorted(folder.iterdir())
    if any(entry.name.lower() == MAIN_FILE.lower() for entry in entries):
        yield folder
    elif depth:
        for entry in entries:
            if entry.is_dir() and not _is_clutter(entry.name):
                yield from _skill_folders(entry, depth - 1)


def _is_clutter(name: str) -> bool:
    return name in (".git", ".venv", "node_modules", "__pycache__")


def _read_skill(folder: Path) -> Skill:
    files, main = _files_in(folder), folder / MAIN_FILE
    if not main.is_file():
        raise BrokenSkill(f"its instructions must be in a file named exactly {MAIN_FILE}")
    if main.stat().st_size > MAX_MAIN_FILE_BYTES:
        raise BrokenSkill(f"{MAIN_FILE} is larger than {MAX_MAIN_FILE_BYTES // 2**20} MiB")
    try:
        parts = _FRONT_MATTER.match(main.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise BrokenSkill(f"{MAIN_FILE} must be saved as UTF-8") from None
    if not parts:
        raise BrokenSkill(f"{MAIN_FILE} must begin with front matter, between two lines of ---")
    fields = _fields(parts[1])
    name, description = fields.get("name") or folder.name, fields.get("description")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise BrokenSkill("its name must be up to 128 letters, digits and hyphens")
    if not isinstance(description, str) or not 0 < len(description.strip()) <= MAX_DESCRIPTION_CHARACTERS:
        raise BrokenSkill(
            f"its front matter needs a description, of up to {MAX_DESCRIPTION_CHARACTERS} characters"
        )
    return Skill(name, well_formed(" ".join(description.split())), parts[2].strip(), folder, files)


def _fields(front_matter: str) -> dict[str, object]:
    """A plain value may have a colon, which YAML forbids, and other agents allow. Every scalar stays text."""
    lenient = _PLAIN_VALUE_WITH_COLON.sub(r"\1: >-\n  \2", front_matter)
    try:
        fields = yaml.load(lenient, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise BrokenSkill(f"its front matter is not valid YAML: {getattr(error, 'problem', error)}") from None
    if not isinstance(fields, dict):
        raise BrokenSkill("its front matter must have lines such as 'description: What it is for'")
    return fields


def _files_in(folder: Path) -> tuple[str, ...]:
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _is_clutter(name)]
        for path in (Path(parent, name) for name in (*folders, *names)):
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(folder):
                raise BrokenSkill(f"{path.relative_to(folder)} points outside the skill's folder")
        files += [str(Path(parent, name).relative_to(folder)) for name in names]
        if len(files) > MAX_FILES:
            raise BrokenSkill(f"it has more than {MAX_FILES} files")
    return tuple(sorted(file for file in files if file != MAIN_FILE and file.isprintable()))
