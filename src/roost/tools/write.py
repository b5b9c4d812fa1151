"""The `write` tool."""

from dataclasses import replace
from typing import Literal

import anyio.to_thread

from roost.errors import InvalidRequest
from roost.guest.sniffing import BOMS, Sniffed, decoded_start, usual_newline
from roost.sandbox.lines import inspect_if_present
from roost.sandbox.text import EncodingName, TextFormat
from roost.schema.base import Input, SandboxPath
from roost.schema.tools import ToolResult
from roost.tools.tool import Context, Tool
from roost.tools.turns import turn
from roost.tools.wording import ENDINGS, counted, named, on_writing, with_notes


class WriteArguments(Input):
    path: SandboxPath
    """Absolute, or relative to the workspace."""
    content: str
    mode: Literal["overwrite", "append"] = "overwrite"
    encoding: EncodingName | None = None
    """By default the file's own, and UTF-8 for a new file. `utf-8-sig` and `utf-16` write a BOM."""


async def _write(context: Context, arguments: WriteArguments) -> ToolResult:
    sandbox = context.sandbox
    append = arguments.mode == "append"
    async with turn(sandbox):
        file = await inspect_if_present(sandbox.link, arguments.path)
        old = file.sniffed.believed() if file and file.entry.size else None
        form, content = await anyio.to_thread.run_sync(_encoded, arguments, old)
        written = await sandbox.files.write(arguments.path, content, append=append)

    size = counted(len(content), "byte")
    if written.created:
        summary = f"Created {named(written.path)} ({size})."
    elif append:
        summary = f"Appended {size} to {named(written.path)}, which now has {written.size:,}."
    else:
        summary = f"Overwrote {named(written.path)} ({size})."
    notes = on_writing(form, written)
    if old and not append and "\n" in arguments.content and old.newline != usual_newline(arguments.content):
        notes.append(f"Its line endings were {ENDINGS[old.newline]}, and are now those of the new content.")
    return ToolResult(
        ok=True,
        text=with_notes([summary], notes),
        data={
            "path": written.path,
            "created": written.created,
            "bytes_written": len(content),
            "size": written.size,
            "encoding": form.encoding,
            "bom": bool(form.bom),
            "warning": written.warning,
        },
    )


def _encoded(arguments: WriteArguments, old: Sniffed | None) -> tuple[TextFormat, bytes]:
    """The bytes to write. `old` is what the file holds, unless that is nothing."""
    # A BOM is a matter of format. Left in the text, it could end up doubled, or in the middle of the file.
    text = arguments.content.removeprefix("\ufeff")
    if old and arguments.mode == "append":
        form = _to_continue(old, arguments)
        if "\r" not in text:
            text = text.replace("\n", form.newline)
        return form, form.encode(text, hint="do without it, or convert the whole file with `iconv` first")

    if arguments.encoding:
        form = TextFormat.named(arguments.encoding)
    else:
        form = TextFormat.detected(old) if old else TextFormat()
    if text != arguments.content:
        form = replace(form, bom=BOMS.get(form.encoding, b""))
    return form, form.bom + form.encode(text, hint="do without it, or pass encoding=utf-8")


def _to_continue(old: Sniffed, arguments: WriteArguments) -> TextFormat:
    """The format to append in. The caller's word outranks a guess, but not what the file plainly is."""
    if old.kind == "binary":
        if not arguments.encoding:
            raise InvalidRequest(
                f"{arguments.path} is a binary file", hint="pass an encoding to append all the same"
            )
        return TextFormat.named(arguments.encoding, old)
    detected = TextFormat.detected(old)
    if not arguments.encoding:
        return detected
    asked = TextFormat.named(arguments.encoding, old)
    could_be = old.kind not in BOMS and not asked.wide and decoded_start(old.evidence + b" ", asked.encoding)
    if asked != detected and not could_be:
        raise InvalidRequest(
            f"{arguments.path} is in {detected}, and appending {asked} would mix encodings",
            hint="leave encoding out, or overwrite the file",
        )
    return asked


WRITE = Tool(
    name="write",
    description=(
        "Write text to a file, making its folders if need be. By default this replaces all that the file "
        "holds; mode `append` adds to its end, and `edit` changes a part. No newline is added. The write "
        "happens whole or not at all. An existing file keeps its permissions, encoding and BOM, and "
        "appended lines take its line endings. The result warns if the file lies where it will not be kept, "
        "as in /tmp."
    ),
    arguments=WriteArguments,
    execute=_write,
)
