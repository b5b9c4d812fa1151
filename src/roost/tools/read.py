"""The `read` tool."""

import anyio.to_thread
from pydantic import Field

from roost.errors import InvalidPath, InvalidRequest
from roost.sandbox.lines import Excerpt, Inspected, inspect, read_lines
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.text import EncodingName, TextFormat
from roost.schema.base import Input, SandboxPath
from roost.schema.tools import ToolResult
from roost.tools.images import media_type_of, read_image
from roost.tools.tool import Context, Tool
from roost.tools.wording import BUDGET, ENDINGS, counted, named, with_notes

DEFAULT_LINES = 2000
MAX_WIDTH = 2000

_FOLDER_SAMPLE = 50
_CUT_NOTE = " [… {:,} more characters]"


class ReadArguments(Input):
    path: SandboxPath
    """Absolute, or relative to the workspace."""
    offset: int = Field(default=1, gt=-(10**12), lt=10**12)
    """The number of the first line to show. A negative one counts from the end: -50 gives the last 50."""
    limit: int = Field(default=DEFAULT_LINES, ge=1, lt=10**12)
    """The most lines to show."""
    encoding: EncodingName | None = None
    """Only if the detected one is wrong. Such as `gbk`, `shift_jis` or `cp1252`."""


async def _read(context: Context, arguments: ReadArguments) -> ToolResult:
    sandbox = context.sandbox
    file = await _inspect(sandbox, arguments.path)
    sniffed = file.sniffed.believed()
    if arguments.encoding:
        form = TextFormat.named(arguments.encoding, sniffed)
    elif media_type := media_type_of(file.magic):
        return await read_image(sandbox.files, arguments.path, media_type)
    elif sniffed.kind == "binary":
        raise InvalidRequest(
            f"{file.entry.path} is a binary file of {counted(file.entry.size, 'byte')}, "
            f"which begins with {file.magic[:8].hex(' ')}",
            hint="open it with a program for its format, or pass an encoding to read it as text all the same",
        )
    else:
        form = await anyio.to_thread.run_sync(TextFormat.detected, sniffed)

    offset = arguments.offset or 1  # callers that count from 0 mean the start too
    excerpt = await read_lines(
        sandbox.link,
        arguments.path,
        form,
        offset=offset,
        limit=arguments.limit,
        width=MAX_WIDTH,
        budget=BUDGET,
    )
    if not excerpt.lines and excerpt.total:
        raise InvalidRequest(
            f"offset {offset} is past the end: {file.entry.path} has {counted(excerpt.total, 'line')}",
            hint="a negative offset counts from the end",
        )
    guessed = sniffed.kind == "legacy" and not arguments.encoding
    cut = [number for number, line in enumerate(excerpt.lines, excerpt.first) if line.length > len(line.text)]
    return ToolResult(
        ok=True,
        text=with_notes(_rows(excerpt), _on_format(form, excerpt, guessed) + _on_extent(excerpt, cut)),
        data={
            "path": file.entry.path,
            "size": file.entry.size,
            "encoding": form.encoding,
            "bom": bool(form.bom),
            "newline": form.newline,
            "first_line": excerpt.first,
            "lines": [line.text for line in excerpt.lines],
            "cut_lines": [*cut],
            "total_lines": excerpt.total,
            "next_offset": excerpt.first + len(excerpt.lines) if excerpt.more else None,
            "truncated": excerpt.more or bool(cut),
        },
    )


async def _inspect(sandbox: Sandbox, path: str) -> Inspected:
    try:
        return await inspect(sandbox.link, path)
    except InvalidPath:
        if (entry := await sandbox.files.stat(path)).type != "directory":
            raise
    page = await sandbox.files.list(path, limit=_FOLDER_SAMPLE)
    names = [named(each.name) + "/" * (each.type == "directory") for each in page.items]
    held = ", ".join(names + ["…"] * bool(page.next_cursor)) or "nothing"
    raise InvalidPath(
        f"{entry.path} is a folder, which holds {held}", hint="read a file, or find some with glob"
    )


def _rows(excerpt: Excerpt) -> list[str]:
    return [
        f"{number:>6}\t{line.text}"
        + (_CUT_NOTE.format(rest) if (rest := line.length - len(line.text)) else "")
        for number, line in enumerate(excerpt.lines, excerpt.first)
    ]


def _on_format(form: TextFormat, excerpt: Excerpt, guessed: bool) -> list[str]:
    notes = []
    if guessed:
        notes.append(f"Encoding: {form}, a guess. If the text looks wrong, pass encoding.")
    elif not form.plain:
        notes.append(f"Encoding: {form}.")
    if form.newline != "\n":
        notes.append(f"Line endings: {ENDINGS[form.newline]}.")
    if any("\ufffd" in line.text for line in excerpt.lines):
        notes.append(f"\ufffd may stand for bytes that are not valid {form.encoding}.")
    return notes


def _on_extent(excerpt: Excerpt, cut: list[int]) -> list[str]:
    if not excerpt.lines:
        return ["The file is empty."]
    notes = []
    if cut:
        notes.append(
            f"{counted(len(cut), 'line')} cut at {MAX_WIDTH:,} characters. Grep shows what is around a "
            f"word; to go on, exec `sed -n {cut[0]}p FILE | cut -c {MAX_WIDTH + 1}-{10 * MAX_WIDTH}`."
        )
    last = excerpt.first + len(excerpt.lines) - 1
    shown = f"Lines {excerpt.first}-{last}" + (f" of {excerpt.total}" if excerpt.total else "")
    if excerpt.more:
        notes.append(f"{shown}. Go on with offset={last + 1}.")
    elif excerpt.first > 1:
        notes.append(f"{shown}: the end of the file.")
    return notes


READ = Tool(
    name="read",
    description=(
        "Read a text file of any size, or look at a PNG, JPEG, GIF or WebP image. Each line comes after its "
        f"number and a tab, which are not part of the file. One call shows at most {BUDGET:,} characters, "
        f"and {MAX_WIDTH:,} of any line; a note in brackets says what was cut and how to go on. The encoding "
        "is detected, and named unless it is UTF-8. A BOM and the CR of CRLF are not shown."
    ),
    arguments=ReadArguments,
    execute=_read,
    read_only=True,
)
