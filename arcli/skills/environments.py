"""The environment that a skill's commands run in."""

from pathlib import Path

from arcli.core.skill_environment import SkillEnvironment


def skill_environment(name: str, folder: Path, project_root: Path) -> SkillEnvironment:
    return SkillEnvironment(name, folder)
