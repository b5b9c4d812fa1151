"""The skills that are installed on the server."""

from datetime import datetime

from pydantic import Field

from roost.schema.base import Input, Model
from roost.schema.catalog import CatalogEntry, Problem


class SkillVersion(Model):
    """It never changes."""

    number: int
    digest: str
    """Equal for equal files, however they were packed."""
    size: int
    entries: int
    url: str | None = None
    """The git repository that it came from, without any login."""
    commit: str | None = None
    created_at: datetime


class Skill(CatalogEntry):
    version: int
    """The one that workspaces get."""
    versions: list[SkillVersion]
    """Oldest first."""


class SkillChange(Input):
    version: int = Field(ge=1, lt=2**31)
    """The one that workspaces get from now on."""


class InstalledSkills(Model):
    skills: list[Skill]
    """All that the source holds."""
    changed: list[str]
    """The names of those that are new, or now at another version."""
    problems: list[Problem]
    """Warnings only, since an error installs nothing."""
