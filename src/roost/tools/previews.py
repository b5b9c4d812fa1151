"""What a call would do to a file, for the person who has to approve it."""

import anyio

from roost.errors import PathNotFound, RoostError
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.text import decode_text
from roost.schema.base import Input
from roost.store import patches
from roost.tools import edit
from roost.tools.write import WriteArguments


def has_preview(arguments: Input) -> bool:
    return isinstance(arguments, edit.EditArguments | WriteArguments)


def overwrites(arguments: Input) -> bool:
    """Unlike an edit, it would wipe out what someone has put in the file since the preview."""
    return isinstance(arguments, WriteArguments) and arguments.mode == "overwrite"


async def preview(sandbox: Sandbox, arguments: Input) -> str | None:
    """None if the file is too large, or the call would fail. Its arguments are shown in any case."""
    assert isinstance(arguments, edit.EditArguments | WriteArguments)
    try:
        try:
            entry, old = await sandbox.files.read_bytes(arguments.path, limit=patches.MAX_BYTES)
        except PathNotFound:
            return await anyio.to_thread.run_sync(_diff, arguments, None)
        return (
            await anyio.to_thread.run_sync(_diff, arguments, old) if entry.size <= patches.MAX_BYTES else None
        )
    except RoostError:
        return None


def _diff(arguments: edit.EditArguments | WriteArguments, old: bytes | None) -> str | None:
    before = None if old is None else decode_text(old)
    if isinstance(arguments, WriteArguments):
        after = (before or "") * (arguments.mode == "append") + arguments.content
    elif old is None or not arguments.old_string:
        return None
    else:
        after = decode_text(edit.apply(arguments.path, old, arguments).content)
    return patches.unified(arguments.path.lstrip("/"), before, after)
