"""`roost artifact`."""

import os
import posixpath
from typing import Annotated

from typer import Argument, Typer

from roost.cli import progress, terminal
from roost.cli.connect import connect
from roost.cli.options import Json, Yes
from roost.errors import AlreadyExists, NotFound
from roost.schema.mounts import absolute
from roost.schema.snapshots import Artifact

app = Typer(name="artifact", help="List, download and delete the files that outlive a workspace.")

Owner = Annotated[str, Argument(metavar="WS", help="A workspace's name or id, even after it is deleted.")]

_WANTED = "An id, or a path for its latest content."


@app.command("list")
def list_artifacts(workspace: Owner, json: Json = False) -> None:
    """List artifacts, oldest first."""
    with connect() as client:
        artifacts = list(client.workspace(workspace).artifacts.list())
    if json:
        terminal.print_models(artifacts)
    else:
        terminal.print_table([("ID", "PATH", "SIZE", "CREATED", "RUN", "EXPIRES"), *map(_row, artifacts)])


@app.command()
def download(
    workspace: Owner,
    artifact: Annotated[str, Argument(metavar="ARTIFACT", help=_WANTED)],
    target: Annotated[str, Argument(metavar="[DST]", help="A file, a folder, or `-` for stdout.")] = ".",
) -> None:
    """Download an artifact, and verify it against its SHA-256."""
    if target == "-":
        terminal.insist_on_a_pipe("an artifact")
        target = "/dev/stdout"
    terminal.exit_on_signals()
    with connect() as client:
        theirs = client.workspace(workspace).artifacts
        found = _find(list(theirs.list()), artifact)
        if target.endswith("/") or os.path.isdir(target):
            target = os.path.join(target, posixpath.basename(found.path))
            if os.path.lexists(target):  # the sandbox chose this name, and must not choose what is lost
                raise AlreadyExists(f"{target} exists", hint="give it as DST to replace it")
        with progress.transfer(found.path) as moved:
            theirs.download(found.id, target, progress=moved)


@app.command()
def delete(
    workspace: Owner,
    artifacts: Annotated[list[str], Argument(metavar="ARTIFACT...", help=_WANTED)],
    yes: Yes = False,
) -> None:
    """Delete artifacts. The workspace's own files stay."""
    with connect() as client:
        theirs = client.workspace(workspace).artifacts
        kept = list(theirs.list())
        paths = {found.id: found.path for found in (_find(kept, each) for each in artifacts)}
        terminal.confirm(f"Delete {', '.join(paths.values())} for good?", yes=yes)
        for artifact_id in paths:
            theirs.delete(artifact_id)


def _find(oldest_first: list[Artifact], wanted: str) -> Artifact:
    by_id = [each for each in oldest_first if each.id == wanted]
    if found := by_id or [each for each in oldest_first if absolute(each.path) == absolute(wanted)]:
        return found[-1]
    raise NotFound(f"the workspace has no artifact {wanted!r}", hint="`roost artifact list` shows its own")


def _row(artifact: Artifact) -> tuple[str, ...]:
    created = terminal.local_time(artifact.created_at)
    expires = terminal.local_time(artifact.expires_at) if artifact.expires_at else "-"
    return artifact.id, artifact.path, terminal.size(artifact.size), created, artifact.run_id or "-", expires
