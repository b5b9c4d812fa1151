"""Folders as tar streams. The command line uses this too, for its own side of a copy.

An archive is hostile until shown otherwise, whichever way it travels. All of it is checked before anything
changes, and no entry is ever written through a link, whether the archive brings it or finds it there.
"""

from __future__ import annotations

import os
import posixpath
import shutil
import stat
import tarfile
from contextlib import suppress
from typing import TYPE_CHECKING

from . import tars, wire
from .drafts import Draft, new_folders, thawed
from .faults import Fault
from .kernel import sync_file_system

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import IO

    from .channels import Channel
    from .lean import Json
    from .state import Guest

MAX_ENTRIES = 500_000
_MAX_LISTED = 100
_PATH_MAX = 4096
_DRAFT_NAME = 20


def download(guest: Guest, channel: Channel, *, path: str) -> None:
    real = guest.tree.resolve(guest.tree.locate(path))
    os.scandir(real).close()
    channel.tell({})
    hidden = {mount["path"] for mount in guest.tree.mounts if mount["kind"] == "hidden"}
    batch = bytearray()
    for piece in pack(real, leave_out=hidden):
        batch += piece
        if len(batch) >= wire.MAX_DATA:
            channel.send(bytes(batch))
            batch.clear()
    channel.send(bytes(batch))


def upload(guest: Guest, channel: Channel, *, path: str) -> Json:
    located = guest.tree.locate(path)
    real = guest.tree.resolve(located)

    def admit(size: int, files: int) -> None:
        thawed.wait()
        with guest.quota.claim(real, files=files) as claim:
            claim.add(size)

    with new_folders(real), Draft(real) as draft:
        with guest.quota.claim(real) as claim:
            for chunk in channel.chunks():
                claim.add(len(chunk))
                draft.write(chunk)
        with open(draft.fd, "rb", closefd=False) as spooled:
            spooled.seek(0)
            return {**unpack(spooled, real, admit), "path": located, "warning": guest.tree.warning(real)}


def pack(folder: str, skipped: list[str] | None = None, leave_out: set[str] | None = None) -> Iterator[bytes]:
    """The contents of `folder` as a tar. Sockets, pipes and devices are left out, and named in `skipped`."""
    first_names: dict[tuple[int, int], str] = {}
    pending = sorted(os.listdir(folder), reverse=True)
    while pending:
        name = pending.pop()
        path = os.path.join(folder, name)
        if leave_out and path in leave_out:
            continue
        try:
            status = os.lstat(path)
            info = _header(name, path, status, first_names)
            if info is None:
                if skipped is not None:
                    skipped.append(name)
            elif info.isreg():
                yield from _file(path, info)
            else:
                yield info.tobuf(tarfile.PAX_FORMAT)
                if info.isdir():
                    pending += sorted((f"{name}/{inner}" for inner in os.listdir(path)), reverse=True)
        except FileNotFoundError:
            continue  # deleted meanwhile
        except PermissionError:
            raise Fault("permission_denied", f"{path} cannot be read", "change that with `chmod`") from None
    yield bytes(2 * tarfile.BLOCKSIZE)


def _header(
    name: str, path: str, status: os.stat_result, first_names: dict[tuple[int, int], str]
) -> tarfile.TarInfo | None:
    info = tarfile.TarInfo(name)
    info.mode, info.mtime = stat.S_IMODE(status.st_mode), int(status.st_mtime)
    if stat.S_ISDIR(status.st_mode):
        info.type = tarfile.DIRTYPE
    elif stat.S_ISLNK(status.st_mode):
        info.type, info.linkname = tarfile.SYMTYPE, os.readlink(path)
    elif not stat.S_ISREG(status.st_mode):
        return None
    elif (
        status.st_nlink > 1
        and (first := first_names.setdefault((status.st_dev, status.st_ino), name)) != name
    ):
        info.type, info.linkname = tarfile.LNKTYPE, first
    return info


def _file(path: str, info: tarfile.TarInfo) -> Iterator[bytes]:
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
        left = info.size = os.fstat(file.fileno()).st_size
        yield info.tobuf(tarfile.PAX_FORMAT)
        while left:
            if not (chunk := file.read(min(left, wire.MAX_DATA))):
                raise Fault("conflict", f"{path} shrank while it was being read", "try again")
            yield chunk
            left -= len(chunk)
        yield bytes(-info.size % tarfile.BLOCKSIZE)


def unpack(file: IO[bytes], folder: str, admit: Callable[[int, int], None] | None = None) -> Json:
    """Lay the tar in `file` over `folder`, unless `admit`, told its bytes and entries, raises."""
    try:
        with new_folders(os.path.abspath(folder)):
            plan = _Plan(folder, room=shutil.disk_usage(folder).free)
            tar = tars.checked(file, plan.add)
            if admit:
                admit(plan.size, len(tar.getmembers()))
            plan.carry_out(tar)
    except tarfile.TarError as error:
        raise _refused(f"it is not a whole tar archive ({str(error).splitlines()[0]})") from error
    sync_file_system(folder)
    return {"files": len(plan.leaves), "bytes": plan.size, "skipped": plan.skipped[:_MAX_LISTED]}


class _Plan:
    def __init__(self, folder: str, room: int) -> None:
        self._folder = folder
        self._room = room
        self._folders: dict[str, tarfile.TarInfo | None] = {}
        self._count = 0
        self.leaves: dict[str, tarfile.TarInfo] = {}
        self.skipped: list[str] = []
        self.size = 0

    def add(self, member: tarfile.TarInfo) -> None:
        name = _inside(member.name)
        if _length(os.path.join(self._folder, name)) + _DRAFT_NAME >= _PATH_MAX:
            raise _refused(f"{name[:80]}... is too long a path")
        self._count += 1
        self.size += member.size
        if self._count > MAX_ENTRIES:
            raise Fault("too_large", f"the archive has over {MAX_ENTRIES} entries", "send it in parts")
        if self.size > self._room:
            raise Fault("no_space", "the archive holds more than there is room for", "nothing was changed")
        if member.isdir():
            self._need_folder(name)
            if name != ".":
                self._folders[name] = member
        elif member.isreg() or member.issym() or member.islnk():
            self._add_leaf(name, member)
        else:
            self.skipped.append(name)

    def _add_leaf(self, name: str, member: tarfile.TarInfo) -> None:
        self._need_folder(posixpath.dirname(name) or ".")
        path = os.path.join(self._folder, name)
        if name in self._folders or (os.path.isdir(path) and not os.path.islink(path)):
            raise _refused(f"{name} would replace a folder")
        if member.islnk() and not ((first := self.leaves.get(_inside(member.linkname))) and first.isreg()):
            raise _refused(f"{name} is a hard link to something that is not a file of the archive")
        if member.issym() and (not 0 < _length(member.linkname) < _PATH_MAX or "\0" in member.linkname):
            raise _refused(f"{name} is a symlink without a proper target")
        if name in self.leaves and not (member.isreg() and self.leaves[name].isreg()):
            raise _refused(f"{name} appears twice")
        for existing in (os.path.dirname(path), path):
            if os.path.exists(existing) and not os.path.islink(existing):
                _check_writable(existing)
        self.leaves[name] = member

    def _need_folder(self, name: str) -> None:
        while name not in self._folders and name not in (".", ""):
            path = os.path.join(self._folder, name)
            if name in self.leaves or os.path.islink(path) or os.path.isfile(path):
                raise _refused(f"{name} is a link or a file, yet the archive puts things inside it")
            if os.path.isdir(parent := os.path.dirname(path)) and not os.path.lexists(path):
                _check_writable(parent)
            self._folders[name] = None
            name = posixpath.dirname(name)

    def carry_out(self, tar: tarfile.TarFile) -> None:
        # Folders first and symlinks last, so that none is followed even where letter case is ignored.
        made = [name for name in sorted(self._folders) if not os.path.isdir(os.path.join(self._folder, name))]
        for name in made:
            os.makedirs(os.path.join(self._folder, name), exist_ok=True)
        for name, member in sorted(self.leaves.items(), key=lambda leaf: (leaf[1].issym(), leaf[1].islnk())):
            path = os.path.join(self._folder, name)
            if member.isreg():
                _extract(tar, member, path)
                continue
            with suppress(FileNotFoundError):
                os.unlink(path)
            if member.issym():
                os.symlink(member.linkname, path)
            else:
                os.link(os.path.join(self._folder, _inside(member.linkname)), path)
        for name in reversed(made):
            if described := self._folders[name]:
                _stamp(os.path.join(self._folder, name), described)


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> None:
    content = tar.extractfile(member)
    assert content
    with Draft(os.path.dirname(path)) as draft:
        while chunk := content.read(wire.MAX_DATA):
            draft.write(chunk)
        _stamp(draft.fd, member)
        draft.rename(path)


def _stamp(target: int | str, member: tarfile.TarInfo) -> None:
    os.chmod(target, member.mode & 0o777)
    with suppress(OverflowError, ValueError):
        os.utime(target, (member.mtime, member.mtime))


def _check_writable(path: str) -> None:
    if os.statvfs(path).f_flag & os.ST_RDONLY:
        raise Fault(
            "read_only", f"the archive would change {path}, which is read-only", "nothing was changed"
        )
    if os.path.isdir(path) and not os.access(path, os.W_OK | os.X_OK):
        raise Fault("permission_denied", f"the archive would add to {path}", "make it writable with `chmod`")


def _inside(name: str) -> str:
    parts = name.split("/")
    if name.startswith("/") or ".." in parts or "\0" in name:
        raise _refused(f"{name!r} leads outside the folder")
    if any(_length(part) > 255 for part in parts):
        raise _refused(f"{name[:80]}... is too long a name")
    return posixpath.normpath(name)


def _length(name: str) -> int:
    return len(os.fsencode(name))


def _refused(reason: str) -> Fault:
    return Fault("invalid_request", f"the archive was refused: {reason}", "nothing was changed")
