"""`roost cp`."""

import os
import posixpath
import re
from typing import Annotated

from typer import Argument, BadParameter, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.progress import transfer
from roost.client.local import Copied
from roost.client.sync.files import Files
from roost.errors import PathNotFound

app = Typer()

_IN_WORKSPACE = re.compile(r"(\w[\w.-]*):(.*)", re.DOTALL)


@app.command()
def cp(
    source: Annotated[str, Argument(metavar="SRC", help="A file or folder: a local path, or WS:path.")],
    destination: Annotated[str, Argument(metavar="DST", help="Its new path, or a folder to put it in.")],
) -> None:
    """Copy a file or folder into or out of a workspace.

    As with `cp -r`, FOLDER/. stands for a folder's contents.
    """
    if not (source and destination):
        raise BadParameter("a path is empty; `.` is the current folder")
    terminal.exit_on_signals()

    match _IN_WORKSPACE.fullmatch(source), _IN_WORKSPACE.fullmatch(destination):
        case None, re.Match() as inside:
            with connect() as client:
                copied = _upload(client.sandbox(inside[1]).files, source, inside[2] or ".")
        case re.Match() as inside, None:
            with connect() as client:
                copied = _download(client.sandbox(inside[1]).files, inside[2] or ".", destination)
        case _:
            raise BadParameter("exactly one of SRC and DST must be WS:path; write a local a:b as ./a:b")

    for path in copied.skipped:
        terminal.note(f"skipped {path}: it is not a file, a folder or a link")
    if copied.warning:
        terminal.note(copied.warning)


def _upload(files: Files, source: str, destination: str) -> Copied:
    if destination.endswith("/") or _is_folder(files, destination):
        destination = _within(destination, source)
    with transfer(source) as progress:
        return files.upload(source, destination, progress=progress)


def _download(files: Files, source: str, destination: str) -> Copied:
    if destination.endswith("/") or os.path.isdir(destination):
        destination = _within(destination, source)
    with transfer(source) as progress:
        return files.download(source, destination, progress=progress)


def _is_folder(files: Files, path: str) -> bool:
    try:
        return files.stat(path).type == "directory"
    except PathNotFound:
        return False


def _within(folder: str, source: str) -> str:
    name = posixpath.basename(source.rstrip("/"))
    return folder if name in ("", ".", "..") else posixpath.join(folder, name)
