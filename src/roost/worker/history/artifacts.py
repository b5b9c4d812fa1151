"""Keeping the files that a workspace's `artifacts` setting names."""

import hashlib
from collections.abc import Generator, Iterator

from anyio import from_thread

from roost.db.database import Transaction
from roost.errors import Corrupt
from roost.guest import globs
from roost.schema.base import new_id, now
from roost.schema.events import ArtifactKept
from roost.schema.mounts import WORKSPACE
from roost.schema.snapshots import Artifact
from roost.store import trees
from roost.store.chunks import expanded
from roost.store.store import Store
from roost.store.trees import Content, File, Folder, Id
from roost.worker.copies.copy import Copy
from roost.workspaces import artifacts

_ANNOUNCED = 100
_MAX_HOLES = 4 * 2**30  # they cost nothing to make, and have to be hashed


def keep(copy: Copy, run_id: str | None) -> str | None:
    """From the head, in a thread. What is kept already is passed over, so this can be repeated.

    Returns a complaint if any file was left out.
    """
    facilities, store = copy.facilities, copy.facilities.store
    with store.holds.hold():
        kept = facilities.db.read_now(lambda connection: artifacts.latest(connection, copy.workspace))
        new, unseen, complaint = [], copy.unseen(), None
        place = {"workspace_id": copy.workspace.root_id, "sandbox_id": copy.workspace.parent_id and copy.id}
        for path, file in _matching(store, copy.head.tree, [*map(_glob, copy.workspace.settings.artifacts)]):
            if sum(each for each in file.content if isinstance(each, int)) > _MAX_HOLES:
                complaint = f"{trees.shown(path)} cannot be an artifact: it has over 4 GiB of holes or zeros"
            elif kept.get(trees.shown(path)) != file.content and not any(
                trees.within(path, each) for each in unseen
            ):
                digest = hashlib.sha256()
                for data in expanded(store.pieces([file.content])):  # read back, and so known to be there
                    from_thread.check_cancelled()
                    digest.update(data)
                facts = {"path": trees.shown(path), "size": file.size, "sha256": digest.hexdigest()}
                given = {"id": new_id("a"), "run_id": run_id, "expires_at": None} | place
                new.append((Artifact.model_validate(facts | given | {"created_at": now()}), file.content))

        def change(tx: Transaction) -> None:
            artifacts.add(tx, new)
            told = (
                ArtifactKept(workspace_id=copy.id, run_id=run_id, artifact_id=each.id, path=each.path)
                for each, _ in new[:_ANNOUNCED]
            )
            facilities.log.append(tx, *told)

        if new:
            facilities.commit(change)
    return complaint


def read(store: Store, artifact: Artifact, content: Content) -> Generator[bytes, None, None]:
    """Its last piece is held back until the whole has matched its hash."""
    digest, held = hashlib.sha256(), b""
    for data in expanded(store.pieces([content])):
        digest.update(data)
        if held:
            yield held
        held = data
    if digest.hexdigest() != artifact.sha256:
        raise Corrupt(f"artifact {artifact.id} does not match its hash")
    yield held


def _glob(pattern: str) -> globs.Glob:
    """As for the glob tool, one without a slash matches at any depth."""
    folder, rest = globs.split(pattern)
    return globs.Glob((folder + rest).removeprefix(f"{WORKSPACE}/").removeprefix("./"))


def _matching(
    store: Store, tree: Id, patterns: list[globs.Glob], folder: bytes = b""
) -> Iterator[tuple[bytes, File]]:
    """A folder that matches stands for all the files in it."""
    for name, entry in store.tree(tree).items():
        path = trees.join(folder, name)
        matches = any(pattern.matches(trees.shown(path)) for pattern in patterns)
        if isinstance(entry, File) and matches:
            yield path, entry
        elif isinstance(entry, Folder) and matches:
            yield from (
                (inner, each) for inner, each in store.walk(entry.tree, path) if isinstance(each, File)
            )
        elif isinstance(entry, Folder) and any(
            pattern.may_match_in(trees.shown(path)) for pattern in patterns
        ):
            yield from _matching(store, entry.tree, patterns, path)
