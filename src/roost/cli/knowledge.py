"""`roost knowledge`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json, WorkspaceArgument
from roost.cli.progress import Waiting
from roost.client import local
from roost.errors import InvalidRequest, PathNotFound, PermissionDenied, TooLarge
from roost.schema.knowledge import MAX_DOCUMENT_BYTES, Document

app = Typer(name="knowledge", help="Keep documents that a workspace's agents can search.")

Base = Annotated[str | None, Option("--plugin", metavar="NAME", help="If it binds several knowledge bases.")]


@app.command()
def ingest(
    workspace: WorkspaceArgument,
    paths: Annotated[list[Path], Argument(metavar="PATH...", exists=True, help="Local files or folders.")],
    source: Annotated[str | None, Option("--as", metavar="SOURCE", help="[default: the path]")] = None,
    shared: Annotated[bool, Option("--shared", help="For every workspace that binds the plugin.")] = False,
    plugin: Base = None,
    json: Json = False,
) -> None:
    """Make documents searchable, in place of those of the same source. Exit with 1 if any is refused."""
    files = [file for path in paths for file in _files(path)]
    if not files or (source and len(files) > 1):
        raise BadParameter("--as names a single file" if files else "there is no file in that folder")
    done = []
    with connect() as client:
        knowledge = client.workspace(workspace).knowledge
        for file in files:
            try:
                with Waiting(terminal.one_line(f"ingesting {file}")):
                    with local.errors(file), file.open("rb") as opened:
                        content = opened.read(MAX_DOCUMENT_BYTES + 1)  # enough to be refused
                    done.append(
                        knowledge.ingest(source or file.as_posix(), content, shared=shared, plugin=plugin)
                    )
            except (InvalidRequest, PathNotFound, PermissionDenied, TooLarge) as error:
                terminal.note(f"{file}: {error.message}")
    _print(done, json)
    if len(done) < len(files):
        raise Exit(1)


@app.command()
def search(
    workspace: WorkspaceArgument,
    words: Annotated[list[str], Argument(metavar="QUERY...")],
    limit: Annotated[int, Option(metavar="N", help="How many passages.")] = 5,
    plugin: Base = None,
    json: Json = False,
) -> None:
    """Print the passages that fit best, as an agent would get them."""
    with connect() as client:
        passages = client.workspace(workspace).knowledge.search(" ".join(words), limit=limit, plugin=plugin)
    if json:
        terminal.print_models(passages)
    elif passages:
        print(terminal.harmless("\n\n".join(f"[{each.citation}]\n{each.text}" for each in passages)))
    else:
        terminal.note("no passage fits")


@app.command("list")
def list_documents(workspace: WorkspaceArgument, plugin: Base = None, json: Json = False) -> None:
    """List a workspace's own documents."""
    with connect() as client:
        _print(list(client.workspace(workspace).knowledge.list(plugin=plugin)), json)


@app.command()
def delete(
    workspace: WorkspaceArgument, source: Annotated[str, Argument(metavar="SOURCE")], plugin: Base = None
) -> None:
    """Delete a document."""
    with connect() as client:
        client.workspace(workspace).knowledge.delete(source, plugin=plugin)


def _files(path: Path) -> Iterator[Path]:
    """In a folder, what is hidden is left out: `.git` is noise, and `.env` is worse."""
    if not path.is_dir():
        yield path
        return
    unreadable: list[OSError] = []
    for folder, folders, names in os.walk(path, onerror=unreadable.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, files)
    yield from (Path(each.filename) for each in unreadable)  # opening one fails too, and that is reported


def _print(documents: list[Document], json: bool) -> None:
    if json:
        terminal.print_models(documents)
    else:
        rows = [
            (
                each.source,
                terminal.size(each.size),
                "yes" if each.shared else "no",
                terminal.local_time(each.ingested_at),
            )
            for each in documents
        ]
        terminal.print_table([("SOURCE", "SIZE", "SHARED", "INGESTED"), *rows])
