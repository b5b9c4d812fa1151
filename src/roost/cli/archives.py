"""`roost ws export` and `roost ws import`."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Annotated

from typer import Argument, BadParameter, Option

from roost.cli import changes, terminal
from roost.cli.connect import connect
from roost.cli.options import DryRun, FromSnapshot, Json, MayDelete, WorkspaceArgument
from roost.cli.progress import Waiting
from roost.client import local
from roost.client.sync import transfers
from roost.schema.snapshots import NOW, ArchiveFormat, Imported

_CHUNK = 2**20


def export_archive(
    workspace: WorkspaceArgument,
    file: Annotated[str, Argument(metavar="FILE", help="Where to write it; `-` is stdout.")],
    format: Annotated[ArchiveFormat | None, Option(help="[default: by FILE's ending, else tar]")] = None,
    snapshot: FromSnapshot = NOW,
) -> None:
    """Write a workspace's files as an archive."""
    if not os.path.basename(file) or os.path.isdir(file):
        raise BadParameter("it must name a file, not a folder", param_hint="FILE")
    if piped := file in ("-", "/dev/stdout"):
        terminal.insist_on_a_pipe("an archive")
    format = format or local.archive_format(file)
    terminal.exit_on_signals()
    with connect() as client, Waiting("exporting", client.sandbox(workspace)) as waiting:
        handle = client.workspace(workspace)
        if piped:
            with handle.stream_archive(format=format, snapshot=snapshot) as chunks:
                transfers.save(chunks, sys.stdout.buffer, None, waiting.moved)
            sys.stdout.flush()
        else:
            handle.export_archive(file, format=format, snapshot=snapshot, progress=waiting.moved)


def import_archive(
    workspace: WorkspaceArgument,
    file: Annotated[str, Argument(metavar="FILE", help="A tar, tar.gz, tar.zst or zip; `-` is stdin.")],
    replace: Annotated[bool, Option("--replace", help="Also delete what the archive lacks.")] = False,
    dry_run: DryRun = False,
    yes: MayDelete = False,
    json: Json = False,
) -> None:
    """Lay an archive over a workspace's files: all of it, or none."""
    if file == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise BadParameter("`-` reads the archive from a pipe or a file on stdin, and there is none")
    with connect() as client, ExitStack() as cleanup:
        handle = client.workspace(workspace)

        def go(*, dry_run: bool, allowed: bool = False) -> Imported:
            with changes.in_flags(), Waiting("importing", handle.sandbox) as waiting:
                return handle.import_archive(
                    transfers.sent("stdin", _chunks(file), None, waiting.moved) if file == "-" else file,
                    mode="replace" if replace else "merge",
                    dry_run=dry_run,
                    allow_deletions=allowed,
                    progress=waiting.moved,
                )

        if not (yes or dry_run) and (folder := handle.info().attach):
            if file == "-" or not os.path.isfile(file):  # a pipe can be read only once
                spool = cleanup.enter_context(tempfile.NamedTemporaryFile(prefix="roost-"))
                terminal.exit_on_signals()
                spool.writelines(transfers.sent(file, _chunks(file), None, None))
                spool.flush()
                file = spool.name
            yes = changes.agree_to_deletions(folder, lambda: go(dry_run=True))
        result = go(dry_run=dry_run, allowed=yes)
    for note in result.notes:
        terminal.note(note)
    changes.note_skips(result.skipped)
    what = f"import of {terminal.size(result.bytes)} from a {result.format}"
    changes.report(workspace, result, what, dry_run=dry_run, json=json)


def _chunks(file: str) -> Iterator[bytes]:
    return iter(partial(sys.stdin.buffer.read, _CHUNK), b"") if file == "-" else local.read_chunks(file)
