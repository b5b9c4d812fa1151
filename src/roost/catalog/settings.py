"""`settings.yaml`."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from roost.catalog.documents import Broken
from roost.catalog.models import Alias
from roost.catalog.prompts import PromptsFile
from roost.catalog.shapes import Report, Shape, listed
from roost.catalog.sources import MAX_ENTRIES
from roost.schema.base import SandboxPath

_MAX_SKILL_DIRS = 16
_DEFAULT_AGENT = re.compile(r"""^[ \t]*default[-_]?agent[ \t]*:[ \t]*["']?([^\s"'#]{1,255})""", re.I | re.M)


class _Toggle(Shape):
    enabled: bool = True


class Engine(Shape):
    tolerated = ("session_memory",)

    compact: _Toggle = Field(default_factory=_Toggle)
    workspace_memory: _Toggle = Field(default_factory=_Toggle)


class SettingsFile(Shape):
    tolerated = ("imports", "runtime")

    default_agent: str | None = Field(None, max_length=255)
    models: dict[str, Alias] = Field(default_factory=dict, max_length=MAX_ENTRIES)
    skill_dirs: Annotated[list[SandboxPath], BeforeValidator(listed)] = Field(
        default_factory=list, max_length=_MAX_SKILL_DIRS
    )
    engine: Engine = Field(default_factory=Engine)
    system_prompt: PromptsFile | None = None
    """Where Open Agent Harness once kept what is now `prompts.yaml`."""


def read_settings(report: Report) -> SettingsFile:
    with report.attempt():
        return report.read(SettingsFile)
    # A slip elsewhere in the file must not hand the work to an agent that may do more than the default one.
    salvaged: dict[str, Any] = {}
    try:
        if found := _DEFAULT_AGENT.search(report.text()):
            salvaged["default_agent"] = found[1]
    except Broken:
        pass
    return SettingsFile(**salvaged)
