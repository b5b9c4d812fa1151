"""The `edit` tool."""

import io
from contextlib import suppress
from dataclasses import dataclass

import anyio.to_thread

from roost.errors import Busy, InvalidRequest, PreconditionFailed, TooLarge
from roost.guest.sniffing import sniff
from roost.sandbox.files import Files
from roost.sandbox.text import TextFormat
from roost.schema.base import Input, SandboxPath
from roost.schema.files import WrittenFile
from roost.schema.tools import ToolResult
from roost.tools.nearest import explain_miss
from roost.tools.splice import Document
from roost.tools.tool import Context, Tool
from roost.tools.turns import turn
from roost.tools.wording import counted, named, numbered, on_writing, with_notes

MAX_BYTES = 10 * 2**20
MAX_REPLACEMENTS = 100_000

_ATTEMPTS = 10
_LISTED = 20
_AROUND = 2
_USE_A_COMMAND = "change it with a command such as `sed -i`"


class EditArguments(Input):
    path: SandboxPath
    """Absolute, or relative to the workspace."""
    old_string: str
    """The text to replace, exactly as in the file, without the line numbers that `read` adds."""
    new_string: str
    replace_all: bool = False
    """Replace every occurrence, rather than require that there is only one."""


@dataclass(frozen=True)
class Edited:
    content: bytes
    form: TextFormat
    count: int
    lines: list[int]
    """Where the first few replacements began."""
    preview: list[str]


async def _edit(context: Context, arguments: EditArguments) -> ToolResult:
    if not arguments.old_string:
        raise InvalidRequest("old_string is empty", hint="to make a file or add to its end, use write")
    async with turn(context.sandbox):
        edited, written = await _land(context.sandbox.files, arguments)
    places = _at(edited.lines, edited.count)
    summary = f"Replaced {counted(edited.count, 'occurrence')} in {named(written.path)}, at {places}."
    return ToolResult(
        ok=True,
        text=with_notes([summary, *edited.preview], on_writing(edited.form, written)),
        data={
            "path": written.path,
            "replacements": edited.count,
            "first_line": edited.lines[0],
            "size": written.size,
            "encoding": edited.form.encoding,
            "warning": written.warning,
        },
    )


async def _land(files: Files, arguments: EditArguments) -> tuple[Edited, WrittenFile]:
    """Commands and uploads take no turns, so write only over the version that was read."""
    for _ in range(_ATTEMPTS):
        entry, content = await files.read_bytes(arguments.path, limit=MAX_BYTES)
        if entry.size > MAX_BYTES:
            raise TooLarge(
                f"{entry.path} has {entry.size:,} bytes; edit takes {MAX_BYTES:,}", hint=_USE_A_COMMAND
            )
        edited = await anyio.to_thread.run_sync(apply, entry.path, content, arguments)
        with suppress(PreconditionFailed):
            return edited, await files.write(arguments.path, edited.content, if_match=[entry.etag])
    raise Busy(
        f"{entry.path} keeps changing, so it was not edited", hint="stop the process that writes to it"
    )


def apply(path: str, content: bytes, arguments: EditArguments) -> Edited:
    if (sniffed := sniff(io.BytesIO(content))).kind == "binary":
        raise InvalidRequest(f"{path} is a binary file", hint="change it with a program for its format")
    form = TextFormat.detected(sniffed)
    document = Document(content, form)
    text, old, new = (
        document.text,
        document.normal(arguments.old_string),
        document.normal(arguments.new_string),
    )
    if old == new:
        raise InvalidRequest(
            "old_string and new_string are the same, line endings aside", hint="nothing was changed"
        )

    count = text.count(old)
    if not count:
        raise InvalidRequest(f"old_string is not in {path}", hint=explain_miss(text, old))
    if not arguments.replace_all and len(rivals := _find(text, old, _LISTED, step=1)) > 1:
        count = max(count, len(rivals))  # `str.count` misses those that overlap
        raise InvalidRequest(
            f"old_string is in {path} {count:,} times, at {_at(_line_numbers(text, rivals), count)}",
            hint="include more of the text around it, or set replace_all",
        )
    if count > MAX_REPLACEMENTS or len(text) + count * (len(new) - len(old)) > 2 * MAX_BYTES:
        raise TooLarge(
            f"{counted(count, 'replacement')} in {path} would be too much for edit", hint=_USE_A_COMMAND
        )

    starts = _find(text, old, count, step=len(old))
    lines = _line_numbers(text, starts[:_LISTED])
    first = max(lines[0] - _AROUND, 1)
    last = lines[0] + new.removesuffix("\n").count("\n") + _AROUND
    preview = text.replace(old, new).removesuffix("\n").split("\n", last)[first - 1 : last]
    return Edited(document.replaced(starts, old, new), form, count, lines, numbered(preview, first))


def _find(text: str, old: str, limit: int, *, step: int) -> list[int]:
    """Where `old` begins, looking on from `step` past each find."""
    starts: list[int] = []
    while len(starts) < limit and (start := text.find(old, starts[-1] + step if starts else 0)) >= 0:
        starts.append(start)
    return starts


def _line_numbers(text: str, starts: list[int]) -> list[int]:
    return [text.count("\n", 0, start) + 1 for start in starts]


def _at(lines: list[int], count: int) -> str:
    distinct = [str(line) for line in dict.fromkeys(lines)]
    return ("line " if len(distinct) == 1 else "lines ") + ", ".join(distinct + ["…"] * (count > len(lines)))


EDIT = Tool(
    name="edit",
    description=(
        "Replace exact text in an existing file. `old_string` must occur exactly once, whitespace and all, "
        "unless `replace_all` is set; otherwise nothing changes, and the result shows the nearest lines or "
        "the places. Write line breaks as LF: they match any line ending, and new lines take the file's. "
        "The encoding, the permissions and every other byte stay as they are. For files of up to "
        f"{MAX_BYTES // 2**20} MiB."
    ),
    arguments=EditArguments,
    execute=_edit,
)
