"""The `grep` tool."""

from typing import Annotated

from pydantic import Field

from roost.guest.matches import WINDOW
from roost.sandbox.search import FoundLine, find_lines
from roost.schema.base import Input, NoNul, SandboxPath
from roost.schema.tools import ToolResult
from roost.tools.glob import GlobPattern
from roost.tools.tool import Context, Tool
from roost.tools.wording import counted, gaps, named, with_notes, within_budget

MAX_LINES = 500


class GrepArguments(Input):
    pattern: Annotated[str, Field(min_length=1, max_length=10_000), NoNul]
    """A regular expression. Escape `(`, `[`, `{`, `.` and the like to match them literally."""
    path: SandboxPath = "."
    """A file, or a folder to search with all beneath it."""
    include: GlobPattern | None = None
    """In a folder, search only files that match this glob, such as `*.py` or `src/**/*.{ts,tsx}`."""
    ignore_case: bool = False
    context: int = Field(default=0, ge=0, le=50)
    """Lines to show before and after each match."""


async def _grep(context: Context, arguments: GrepArguments) -> ToolResult:
    found, coverage = await find_lines(
        context.sandbox.link,
        arguments.path,
        arguments.pattern,
        include=arguments.include or "*",
        ignore_case=arguments.ignore_case,
        context=arguments.context,
        limit=MAX_LINES,
    )
    rows = within_budget([_row(line) for line in found])
    shown = found[: len(rows)]
    notes = []
    if cut := len(shown) < len(found) or coverage.stopped == "matches":
        matches = counted(sum(line.matched for line in shown), "matching line")
        notes.append(f"Cut after {matches}; there is more. Narrow the pattern, path or include.")
    if any(line.cut_before or line.cut_after for line in shown):
        notes.append(
            "… marks where a long line is cut around its first match. "
            "For its other matches, exec `rg -o '.{0,200}PATTERN.{0,200}' FILE`."
        )
    return ToolResult(
        ok=True,
        text=with_notes(rows or [f"No match in {counted(coverage.files, 'file')}."], notes + gaps(coverage)),
        data={
            "lines": [line.model_dump() for line in shown],
            "truncated": cut or coverage.stopped is not None,
            **coverage.model_dump(),
        },
    )


def _row(line: FoundLine) -> str:
    mark = ":" if line.matched else "-"
    return (
        f"{named(line.path)}{mark}{line.number}{mark}{'…' * line.cut_before}{line.text}{'…' * line.cut_after}"
    )


GREP = Tool(
    name="grep",
    description=(
        "Search the content of files for a regular expression, in ripgrep's syntax: within one line, "
        "without look-around or backreferences. Gives `path:line:text` for a match and `path-line-text` for "
        f"context, sorted by path, at most {MAX_LINES} lines; of a long line, about {WINDOW} bytes around "
        "the match. Text in any encoding is searched. Hidden files are included, but not `.git`. Binary "
        "files, symlinks and files that .gitignore covers are skipped, and the result names them; to search "
        "an ignored one, give it as `path`."
    ),
    arguments=GrepArguments,
    execute=_grep,
    read_only=True,
)
