"""Carrying files between an S3 prefix and a folder that is a maintenance guest's workspace. It blocks."""

import hashlib
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

import obstore

from roost.config import Config
from roost.errors import Conflict, NoSpace, PermissionDenied
from roost.guest import treewire
from roost.sandbox import trees as guest
from roost.sandbox.link import Link
from roost.sandbox.trees import Listed, Stat, Step
from roost.schema.base import now
from roost.store import s3, trees
from roost.store.buckets import Missing
from roost.store.chunks import expanded
from roost.worker.copies.steps import Steps, bare
from roost.worker.objects.ledger import Exchanged, Stamp

_SMALL = 2**20
_AT_ONCE = 16
_MAX_LISTING = 2**27
"""Not max_folder_mb: a sandbox cannot start without its mount, and so could not thin it out."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class _Object(NamedTuple):
    etag: str
    size: int
    mtime_ns: int


@dataclass
class Report:
    copied: int = 0
    deleted: int = 0
    conflicts: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


class Exchange:
    def __init__(
        self, url: str, config: Config, link: Link, keys: dict[str, Exchanged], advance: Callable[[int], None]
    ) -> None:
        self._url = url
        self._client = s3.connect(url, config)
        self._link = link
        self._advance = advance
        self.keys = dict(keys)
        """Kept true as the work goes on, so that it is worth storing also after a failure."""
        self.report = Report()

    def fill(self, room: int | None) -> None:
        """Make the folder's files the prefix's. Its own changes must have been written back."""
        remote, (files, folders) = self._remote(), self._local()
        if room is not None and sum(each.size for each in remote.values()) > room:
            raise NoSpace(
                f"{self._url} holds more than limits.disk_mb allows", hint="mount a narrower prefix"
            )
        parents = {key[:place] for key in remote for place, character in enumerate(key) if character == "/"}
        for key in [key for key in remote if key in parents or not _is_a_path(key)]:
            if remote.pop(key).size:  # else it only stands for a folder
                self.report.skipped.append(key)
        current = {
            key
            for key, each in remote.items()
            if key in files and self.keys.get(key) == Exchanged(etag=each.etag, stamp=files[key])
        }
        wanted = sorted(remote.keys() - current, key=lambda key: key.split("/"))
        stale = {*wanted, *(parents - folders), *(self.keys.keys() - remote.keys())}
        new_folders = sorted(
            {key[:place] for key in wanted for place, each in enumerate(key) if each == "/"} - folders
        )
        first = [
            *(Step(treewire.UNLINK, key.encode()) for key in stale),
            *(
                Step(treewire.RMDIR, key.encode())
                for key in sorted(folders, reverse=True)
                if key not in parents
            ),
            *(
                step
                for key in new_folders
                for step in (
                    Step(treewire.FOLDER, key.encode()),
                    Step(treewire.STAMP, key.encode(), 0o755, time.time_ns()),
                )
            ),
        ]
        guest.apply(self._link, chain(bare(first), self._downloads(wanted, remote)))
        self.report.deleted = len(self.keys.keys() - remote.keys())
        files, _ = self._local(quietly=True)
        self.keys = {
            key: Exchanged(etag=each.etag, stamp=files[key]) for key, each in remote.items() if key in files
        }

    def write_back(self) -> None:
        """Only what changed here. What someone else has changed there too is never overwritten or deleted."""
        files, _ = self._local()
        changed = [
            key for key, stamp in files.items() if key not in self.keys or self.keys[key].stamp != stamp
        ]
        gone = self.keys.keys() - files.keys()
        if not (changed or gone):
            return
        remote = self._remote()
        for key in gone:
            if key in remote and remote[key].etag != self.keys[key].etag:
                self.report.conflicts.append(key)
            elif key in remote:
                with suppress(Missing), s3.translating(self._url):
                    self._client.delete(key)
                self.report.deleted += 1
            del self.keys[key]
        for key in changed:
            if key not in remote or (key in self.keys and self.keys[key].etag == remote[key].etag):
                self.keys[key] = self._upload(key, key)
            elif self._is_same(key, remote[key], files[key]):  # as when a crash cut the last attempt short
                self.keys[key] = Exchanged(etag=remote[key].etag, stamp=files[key])
            else:
                self.report.conflicts.append(key)
                ours = self._upload(key, f"{key}.conflict-{now():%Y%m%dT%H%M%S%f}")
                self.keys[key] = Exchanged(etag="", stamp=ours.stamp)  # the next start fetches theirs

    def _remote(self) -> dict[str, _Object]:
        with s3.translating(self._url):
            return {
                each["path"]: _Object(
                    each["e_tag"] or "", each["size"], int(each["last_modified"].timestamp()) * 10**9
                )
                for batch in self._client.list(chunk_size=1000)
                for each in batch
            }

    def _local(self, *, quietly: bool = False) -> tuple[dict[str, Stamp], set[str]]:
        """The files that can be objects, and the folders."""
        files, folders, skipped = {}, set(), []
        channel = guest.for_a_walk(self._link, home=False, leave_out={}, whole=True, watch=False, since=None)
        with guest.walk(channel) as walk:
            for report in walk.reports(_MAX_LISTING):
                if not isinstance(report, Listed):
                    if report.reason == "unreadable":  # it must not pass for deleted
                        raise _unreadable(trees.shown(report.path), self._url)
                    skipped.append(trees.shown(report.path))
                    continue
                for name, found in guest.parse(report.records, report.path).items():
                    key = trees.shown(path := trees.join(report.path, name))
                    if key.encode() != path or _CONTROL.search(key) or stat.S_ISLNK(found.mode):
                        skipped.append(key)
                    elif stat.S_ISDIR(found.mode):
                        folders.add(key)
                    else:
                        files[key] = _stamp(found)
        self.report.skipped += [] if quietly else skipped
        return files, folders

    def _downloads(self, wanted: list[str], remote: dict[str, _Object]) -> Steps:
        def fetch(key: str) -> Iterable[bytes] | None:
            with (
                suppress(Missing),
                s3.translating(self._url),
            ):  # deleted meanwhile, or an empty folder's marker
                return [bytes(self._client.get(key).bytes())]
            return None

        keys = iter(wanted)
        with ThreadPoolExecutor(_AT_ONCE, "objects") as pool:
            while batch := list(islice(keys, _AT_ONCE)):
                small = [key for key in batch if remote[key].size < _SMALL]
                fetched = dict(zip(small, pool.map(fetch, small), strict=True))
                for key in batch:
                    if (pieces := fetched.get(key, self._stream(key))) is not None:
                        self.report.copied += 1
                        yield (
                            Step(treewire.FILE, key.encode(), 0o644, remote[key].mtime_ns),
                            self._counted(pieces),
                        )

    def _stream(self, key: str) -> Iterator[bytes]:
        try:
            with s3.translating(self._url):
                yield from map(bytes, self._client.get(key).stream(_SMALL))
        except Missing:
            raise Conflict(f"{key} was deleted from {self._url} meanwhile", hint="try again") from None

    def _counted(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in filter(None, pieces):
            self._advance(len(piece))
            yield piece

    def _upload(self, key: str, to: str) -> Exchanged:
        with guest.read(self._link, [key.encode()], home=False) as contents, s3.translating(self._url):
            if not isinstance(found := contents.next(), Stat):
                raise _unreadable(key, self._url)
            pieces = expanded(contents.pieces(found.size, self._advance))
            if found.size < _SMALL:
                etag = self._client.put(to, b"".join(pieces))["e_tag"]
            else:
                writer = obstore.open_writer(
                    self._client, to, buffer_size=max(8 * _SMALL, found.size // 9000), max_concurrency=2
                )
                for piece in pieces:
                    writer.write(piece)
                writer.close()  # not in a `with`, which would also complete an upload that had failed
                etag = self._client.head(to)["e_tag"]
        self.report.copied += 1
        return Exchanged(etag=etag or "", stamp=_stamp(found))

    def _is_same(self, key: str, theirs: _Object, ours: Stamp) -> bool:
        if theirs.size != ours[0]:
            return False
        with guest.read(self._link, [key.encode()], home=False) as contents:
            found = contents.next()
            return isinstance(found, Stat) and _digest(
                expanded(contents.pieces(found.size, self._advance))
            ) == _digest(self._stream(key))


def _stamp(found: Stat) -> Stamp:
    return found.size, found.mtime_ns, found.inode


def _is_a_path(key: str) -> bool:
    names = key.encode().split(b"/")
    return (
        not _CONTROL.search(key)
        and not treewire.too_deep(key.encode())
        and all(0 < len(name) <= trees.MAX_NAME and name not in (b".", b"..") for name in names)
    )


def _digest(pieces: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


def _unreadable(path: str, url: str) -> PermissionDenied:
    return PermissionDenied(
        f"{path} cannot be read, and so not written to {url}", hint="change that with `chmod`"
    )
