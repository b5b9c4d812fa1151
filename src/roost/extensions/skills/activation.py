"""The `activate` tool."""

import posixpath
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from pydantic import Field, ValidationError

from roost.catalog.shapes import suggestion
from roost.catalog.skills import FILE, DeclaredSkill, plain_name
from roost.errors import NotFound
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.search import find_files
from roost.schema.base import Input
from roost.schema.sessions import ToolCall
from roost.schema.tools import ToolResult
from roost.tools.tool import Context, Tool
from roost.tools.wording import named
from roost.worker.worker import Worker
from roost.workspaces.skills import Installed

NAME = "activate"

_MAX_FILES = 100
_MAX_FILES_TEXT = 6000
_DESCRIPTION = (
    "Load a skill. Returns its instructions, the folder that holds its scripts and other files, and the "
    f"first {_MAX_FILES} of those files' names. It runs nothing, and reads none of them."
)

Usable = Mapping[str, DeclaredSkill | Installed]


class ActivateArguments(Input):
    name: str = Field(max_length=1000)
    """The skill's name."""


def activate_tool(worker: Worker, skills: Usable, listing: str) -> Tool[ActivateArguments]:
    """`listing` is for a caller whose prompt has none."""
    description = f"{_DESCRIPTION}\n\n{listing}".strip()
    return Tool(NAME, description, ActivateArguments, _Activation(worker, skills), read_only=True)


def activated_by(call: ToolCall) -> str | None:
    """The skill that this call asks for, if it is one of `activate`."""
    with suppress(ValidationError):
        if call.name == NAME:
            return plain_name(ActivateArguments.model_validate_json(call.arguments).name)
    return None


@dataclass(frozen=True)
class _Activation:
    """Not a closure, so that the tools for the same skills are equal."""

    worker: Worker
    skills: Usable

    async def __call__(self, context: Context, arguments: ActivateArguments) -> ToolResult:
        sandbox, name = context.sandbox, plain_name(arguments.name)
        match self.skills.get(name):
            case None:
                raise NotFound(
                    f"there is no skill {arguments.name[:80]!r}{suggestion(name, self.skills)}",
                    hint="<available_skills> names those that you have",
                )
            case Installed(declared=skill):
                await self.worker.stock(sandbox)  # which failed at its start if the store was away
                folder, rule = f"{sandbox.paths.skills}/{name}", " It is read-only."
            case DeclaredSkill() as skill:
                folder, rule = (await sandbox.files.resolve(skill.folder))[1], ""
        files, more = await _files(sandbox, folder)
        about = [
            f"The skill's folder is {named(folder)}.{rule} The instructions' relative paths start there."
        ]
        if files:
            about += ["Its other files:", *map(named, files), *[f"[and {more:,} more]"] * bool(more)]
        return ToolResult(
            ok=True,
            text="\n".join([f'<skill name="{name}">', skill.instructions, "</skill>", "", *about]),
            data={"name": name, "folder": folder, "files": [*files], "truncated": bool(more)},
        )


async def _files(sandbox: Sandbox, folder: str) -> tuple[list[str], int]:
    """The first few, from the folder, and the number of the rest."""
    paths, coverage = await find_files(sandbox.link, folder, "*", limit=_MAX_FILES + 1)
    top = sandbox.paths.workspace  # the paths that lie in it are given from there
    others = [posixpath.relpath(posixpath.join(top, path), folder) for path in paths]
    others = [path for path in others if path.lower() != FILE.lower()]
    shown = others[:_MAX_FILES]
    while sum(map(len, shown)) > _MAX_FILES_TEXT:
        shown.pop()
    return shown, max(coverage.files - 1 - len(shown), 0)
