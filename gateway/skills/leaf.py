"""What skills add to the gateway."""

from functools import cached_property
from pathlib import Path

from actors.extras import Extra
from gateway.config.addon import Addon, Equipment
from gateway.config.table import BadSetting
from gateway.leaf import Leaf

SKILLS = Extra("skills", "reading skills", ("yaml",))


class SkillSettings(Addon, frozen=True, kw_only=True, dict=True):
    skills: Path | None = None

    def equip(self) -> Equipment | None:
        return self._equipment

    @cached_property
    def _equipment(self) -> Equipment | None:
        """The folder is read once for a configuration, so what runs is what was checked."""
        if self.skills is None:
            return None
        if not SKILLS.is_installed:
            raise BadSetting("skills", SKILLS.how_to_install)
        from gateway.skills.folder import read_skills
        from gateway.skills.tool import SkillTool

        if not (skills := read_skills(self.skills)):
            return None
        tool = SkillTool(skills)
        return Equipment(tools=[tool], briefer=tool.brief, mounts=[skill.folder for skill in skills])


LEAF = Leaf(addon=SkillSettings, extras=[SKILLS])
