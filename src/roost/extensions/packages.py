"""From an archive or a git repository to a tree in the store, for skills and plugins.

The tree depends only on names, contents and which files are executable. So equal packages have equal ids,
whether they came as a folder, a zip or a clone.
"""

import re
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import IO, assert_never

from anyio import from_thread

from roost.errors import InvalidRequest, NotFound
from roost.sandbox.sandbox import Sandbox
from roost.schema.commands import Command
from roost.schema.packages import GitSource
from roost.schema.settings import Settings
from roost.store import trees
from roost.store.archives import importing
from roost.store.store import Store
from roost.store.trees import Entry, File, Folder, Id, Symlink, Tree
from roost.store.writer import Writer, writing
from roost.worker.history.reverting import spool_archive
from roost.worker.throwaway import throwaway
from roost.worker.worker import Worker
from roost.workspaces.heads import Head
from roost.workspaces.records import Workspaces

_LITTER = (b".git", b"__MACOSX", b".DS_Store", b"__pycache__")
_MTIME_NS = 946_684_800 * 10**9  # the year 2000, since zip and so Python's wheels take nothing before 1980
_CLONE_S = 600
_OUTPUT_SHOWN = 1000
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
"""Git hides a password, and not a token that stands in the place of the user's name."""
# A shallow clone cannot name a commit, nor come from a plain web server.
_CLONE = """
set -e
git clone -q --depth 1 ${REF:+--branch "$REF"} -- "$URL" clone 2>/dev/null || {
    git clone -q -- "$URL" clone
    git -C clone checkout -q "${REF:-HEAD}" --
}
git -C clone rev-parse HEAD
rm -rf clone/.git
"""


@dataclass(frozen=True)
class Package:
    tree: Id
    url: str | None = None
    """Of a clone, without any login."""
    commit: str | None = None


class Packages:
    """No collection takes a package before its block ends. A record must name by then what is to stay."""

    def __init__(self, worker: Worker, workspaces: Workspaces) -> None:
        self._worker = worker
        self._workspaces = workspaces
        self._facilities = worker.copies.facilities

    @asynccontextmanager
    async def unpack(self, archive: AsyncIterable[bytes]) -> AsyncIterator[Package]:
        with tempfile.TemporaryFile(dir=self._facilities.config.data_dir) as file:
            await spool_archive(self._worker.copies, archive, file)
            with self._facilities.store.holds.hold():
                yield Package(await self._facilities.in_thread(self._read, file))

    @asynccontextmanager
    async def clone(self, source: GitSource) -> AsyncIterator[Package]:
        """Git runs in a sandbox, so a repository is as far from the host as any other stranger's code."""
        with tempfile.TemporaryFile(dir=self._facilities.config.data_dir) as file:
            async with throwaway(self._worker, self._workspaces) as workspace_id:
                await self._workspaces.create_for_setup(workspace_id, "git", Settings(), {}, Head())
                async with self._worker.use(workspace_id) as sandbox:
                    commit = await self._fetch(sandbox, source, file)
            with self._facilities.store.holds.hold():
                yield Package(await self._facilities.in_thread(self._read, file), source.public_url, commit)

    async def _fetch(self, sandbox: Sandbox, source: GitSource, file: IO[bytes]) -> str:
        env = {"URL": source.url, "REF": source.ref or "", "GIT_TERMINAL_PROMPT": "0"}
        result = await sandbox.processes.run(
            Command(command=_CLONE, cwd=sandbox.paths.tmp, env=env, timeout_s=_CLONE_S)
        )
        if result.exit_code != 0:
            said = (
                result.cause
                or _LOGIN.sub("", result.stderr.replace(source.url, source.public_url))[-_OUTPUT_SHOWN:]
            )
            raise InvalidRequest(
                f"cannot clone {source.public_url}: {' '.join(said.split())}",
                hint=result.hint
                or "check the URL and the ref; a private repository needs a login in the URL",
            )
        try:
            async with sandbox.files.pack(f"{sandbox.paths.tmp}/clone/{source.path}") as archive:
                await spool_archive(self._worker.copies, archive, file)
        except (NotFound, InvalidRequest) as error:
            raise InvalidRequest(
                f"{source.public_url} has no folder {source.path}", hint="name it from the repository's root"
            ) from error
        return result.stdout.strip()[-64:]

    def _read(self, file: IO[bytes]) -> Id:
        config = self._facilities.config
        limits = importing.Limits(config.import_max_mb * 2**20, config.import_max_entries)
        with writing(self._facilities.store) as writer:
            archive = importing.read(writer, file, limits, lambda _: from_thread.check_cancelled())
            tree = writer.add_tree(_plain(writer, archive.tree))
            writer.finish()
        return tree


def folders_with(store: Store, tree: Id, name: str, path: bytes = b"") -> Iterator[tuple[bytes, Id]]:
    """The outermost folders that hold a file of this name, in any letter case, by path. This blocks."""
    if find_file(store, tree, name):
        yield path, tree
        return
    for inner, entry in store.tree(tree).items():
        if isinstance(entry, Folder):
            yield from folders_with(store, entry.tree, name, trees.join(path, inner))


def find_file(store: Store, tree: Id, name: str) -> File | None:
    """In any letter case. This blocks."""
    found = (entry for each, entry in store.tree(tree).items() if each.lower() == name.lower().encode())
    return next((entry for entry in found if isinstance(entry, File)), None)


def content(store: Store, file: File) -> bytes:
    """All of it, so look at its size first. This blocks."""
    return b"".join(bytes(piece) for piece in store.pieces([file.content]))


def _plain(writer: Writer, tree: Id) -> Tree:
    from_thread.check_cancelled()
    return {
        name: _plain_entry(writer, entry)
        for name, entry in writer.tree(tree).items()
        if name not in _LITTER and not name.startswith(b"._")
    }


def _plain_entry(writer: Writer, entry: Entry) -> Entry:
    match entry:
        case File():
            return File(0o755 if entry.mode & 0o111 else 0o644, _MTIME_NS, entry.size, entry.content)
        case Symlink():
            return Symlink(0o777, _MTIME_NS, entry.target)
        case Folder():
            return writer.add_folder(_plain(writer, entry.tree), 0o755, _MTIME_NS)
        case _:
            assert_never(entry)
