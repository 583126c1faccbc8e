"""What skills add to the gateway."""

from functools import cached_property
from pathlib import Path

from gateway.config.addon import Addon, Equipment
from gateway.leaf import Leaf


class SkillSettings(Addon, frozen=True, kw_only=True, dict=True):
    skills: Path | None = None

    def equip(self) -> Equipment | None:
        return self._equipment

    @cached_property
    def _equipment(self) -> Equipment | None:
        """The folder is read once for a configuration, so what runs is what was checked."""
        if self.skills is None:
            return None
        from gateway.skills.folder import read_skills
        from gateway.skills.tool import SkillTool

        if not (skills := read_skills(self.skills)):
            return None
        tool = SkillTool(skills)
        return Equipment(tools=[tool], briefer=tool.brief, mounts=[skill.folder for skill in skills])


LEAF = Leaf(addon=SkillSettings)
