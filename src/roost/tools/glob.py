"""The `glob` tool."""

from typing import Annotated

from pydantic import Field

from roost.sandbox.search import find_files
from roost.schema.base import Input, NoNul, SandboxPath
from roost.schema.tools import ToolResult
from roost.tools.tool import Context, Tool
from roost.tools.wording import counted, gaps, named, with_notes, within_budget

MAX_PATHS = 1000

GlobPattern = Annotated[str, Field(min_length=1, max_length=1000), NoNul]


class GlobArguments(Input):
    pattern: GlobPattern
    """Such as `*.py`, `src/**/*.{ts,tsx}` or `./*`."""
    path: SandboxPath = "."
    """The folder to look in."""


async def _glob(context: Context, arguments: GlobArguments) -> ToolResult:
    paths, coverage = await find_files(
        context.sandbox.link, arguments.path, arguments.pattern, limit=MAX_PATHS
    )
    rows = within_budget([named(path) for path in paths])
    notes = gaps(coverage)
    if cut := len(rows) < coverage.files:
        notes.insert(
            0, f"The first {len(rows):,} of {counted(coverage.files, 'file')}. Narrow the pattern or path."
        )
    return ToolResult(
        ok=True,
        text=with_notes(rows or ["No file matches."], notes),
        data={
            "paths": [*paths[: len(rows)]],
            "truncated": cut or coverage.stopped is not None,
            **coverage.model_dump(),
        },
    )


GLOB = Tool(
    name="glob",
    description=(
        "Find files by name. `*`, `?` and `[a-z]` match within one name, `**` matches any number of "
        "folders, and `{a,b}` either; case matters. A pattern without `/` matches at any depth; one with "
        "`/` starts at `path`, so `./*` is the top level alone. Lists files, not folders, sorted by path, "
        f"at most {MAX_PATHS:,}. Hidden files are included, but not `.git`. Files that .gitignore covers are "
        "left out unless nothing else matches, and symlinks are not followed; the result names what was "
        "left out."
    ),
    arguments=GlobArguments,
    execute=_glob,
    read_only=True,
)
