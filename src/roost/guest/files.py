"""Operations on files and folders."""

from __future__ import annotations

import errno
import heapq
import os
import shutil
import stat as modes
from typing import TYPE_CHECKING

from . import wire
from .diagnosis import explain
from .drafts import Draft, draft_name, locked, new_folders, sync_folder
from .faults import Fault
from .tree import KERNEL_FILES, beneath, entry, etag

if TYPE_CHECKING:
    from typing import BinaryIO

    from .channels import Channel
    from .lean import Json
    from .state import Guest


def open_file(real: str) -> BinaryIO:
    """Open a regular file for reading. A FIFO or a device could block or never end."""
    _check_regular(real, os.stat(real))
    file = os.fdopen(os.open(real, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb", buffering=0)
    try:
        _check_regular(real, os.fstat(file.fileno()))
    except BaseException:
        file.close()
        raise
    return file


def read(guest: Guest, channel: Channel, *, path: str, start: int, stop: int | None) -> None:
    """Send the file's entry, then its bytes `[start:stop]`."""
    located = guest.tree.locate(path)
    real = guest.tree.resolve(located)
    with open_file(real) as file:
        if real in KERNEL_FILES:  # their size says nothing
            content = file.read()
            channel.tell({**entry(located, os.fstat(file.fileno())), "size": len(content)})
            channel.send(content[start:stop])
            return
        with locked(real):  # so that the size is not that of half an append
            status = os.fstat(file.fileno())
        channel.tell(entry(located, status))
        start, stop, _ = slice(start, stop).indices(status.st_size)
        while start < stop:
            chunk = os.pread(file.fileno(), min(stop - start, wire.MAX_DATA), start)
            if not chunk:
                raise Fault("conflict", f"{located} shrank while it was being read", "read it again")
            channel.send(chunk)
            start += len(chunk)


def write(
    guest: Guest,
    channel: Channel,
    *,
    path: str,
    append: bool,
    mode: int | None,
    if_match: list[str] | None,
    exclusive: bool,
    attributes: Json | None = None,
) -> Json:
    """Take the whole content first, and only then touch the file."""
    located = guest.tree.locate(path)
    if path.endswith("/"):
        raise Fault("invalid_path", f"{path} names a folder", "add the file's name")
    real = guest.tree.resolve(located)
    old = _check_target(located, real, if_match, exclusive)
    claim = guest.quota.claim(real, replacing=old.st_size if old and not append else 0, files=old is None)
    with claim, new_folders(os.path.dirname(real)), Draft(os.path.dirname(real)) as draft:
        for chunk in channel.chunks():
            claim.add(len(chunk))
            draft.write(chunk)
        with locked(real):
            old = _check_target(located, real, if_match, exclusive)
            if append and old:
                status = draft.append_to(real, old, mode)
            else:
                status = draft.replace(real, old, mode, attributes)
    return {
        **entry(located, status),
        "created": old is None,
        "warning": guest.tree.warning(real),
        "real": real,
    }


def stat(guest: Guest, channel: Channel, *, path: str, follow: bool) -> Json:
    located = guest.tree.locate(path)
    return entry(located, os.lstat(guest.tree.resolve(located, follow=follow)))


def resolve(guest: Guest, channel: Channel, *, path: str) -> Json:
    located = guest.tree.locate(path)
    return {"paths": [located, guest.tree.resolve(located)]}


def scan(guest: Guest, channel: Channel, *, path: str, after: str, limit: int) -> Json:
    """Send the folder's first `limit` entries past the name `after`, given in hexadecimal."""
    located = guest.tree.locate(path)
    real = guest.tree.resolve(located)
    past = bytes.fromhex(after)
    with os.scandir(os.fsencode(real)) as found:
        names = heapq.nsmallest(limit + 1, (each.name for each in found if each.name > past))
    for name in map(os.fsdecode, names[:limit]):
        try:
            channel.tell(entry(os.path.join(located, name), os.lstat(os.path.join(real, name))))
        except FileNotFoundError:
            continue
    return {"next_cursor": names[limit - 1].hex() if len(names) > limit else None}


def mkdir(guest: Guest, channel: Channel, *, path: str) -> Json:
    located = guest.tree.locate(path)
    real = guest.tree.resolve(located)
    if os.path.exists(real) and not os.path.isdir(real):
        raise Fault("already_exists", f"{located} exists, and is not a folder", "choose another name")
    with guest.quota.claim(real, files=not os.path.exists(real)), new_folders(real):
        return entry(located, os.stat(real))


def move(guest: Guest, channel: Channel, *, source: str, destination: str, overwrite: bool) -> Json:
    source, destination = guest.tree.locate(source), guest.tree.locate(destination)
    old, new = (guest.tree.resolve(path, follow=False) for path in (source, destination))
    os.lstat(old)
    _check_removable(guest, old)
    if new != old and beneath(new, old):
        raise Fault("invalid_path", f"{destination} lies inside {source}", "choose a place outside it")
    with locked(old, new):
        if os.path.lexists(new) and not overwrite:
            raise Fault(
                "already_exists",
                f"{destination} already exists",
                "the destination is the new path itself; pass overwrite to replace it",
            )
        try:
            with new_folders(os.path.dirname(new)):
                _rename(old, new)
        except OSError as error:
            at_source = error.errno == errno.ENOENT or not os.access(os.path.dirname(old), os.W_OK)
            raise explain(guest.tree, error, source if at_source else destination) from error
        for folder in {os.path.dirname(old), os.path.dirname(new)}:
            sync_folder(folder)
        return {**entry(destination, os.lstat(new)), "source": source, "warning": guest.tree.warning(new)}


def delete(guest: Guest, channel: Channel, *, path: str, recursive: bool, if_match: list[str] | None) -> Json:
    located = guest.tree.locate(path)
    real = guest.tree.resolve(located, follow=False)
    with locked(real):
        status = os.lstat(real)
        _check_version(located, status, if_match)
        _check_removable(guest, real)
        if not modes.S_ISDIR(status.st_mode):
            os.unlink(real)
        elif recursive:
            remove_tree(real)
        else:
            os.rmdir(real)
    sync_folder(os.path.dirname(real))
    return {"path": located}


def remove_tree(folder: str) -> None:
    """Like `rm -rf`, also where a tool has made its own folders read-only, as Go does with its cache."""
    for parent, folders, _ in os.walk(folder):
        for inner in (os.path.join(parent, name) for name in [".", *folders]):
            if not os.path.islink(inner) and not os.access(inner, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(inner, 0o700)
    shutil.rmtree(folder)


def _rename(old: str, new: str) -> None:
    try:
        os.replace(old, new)
        return
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    if not os.access(os.path.dirname(old), os.W_OK):  # found out now, and not after the copy
        read_only = os.statvfs(os.path.dirname(old)).f_flag & os.ST_RDONLY
        raise OSError(errno.EROFS if read_only else errno.EACCES, "cannot remove the source", old)
    _copy_across(old, new)
    if os.path.isdir(old) and not os.path.islink(old):
        remove_tree(old)
    else:
        os.unlink(old)


def _copy_across(old: str, new: str) -> None:
    """Copy to another mount. The copy takes its name only when it is whole and durable."""

    from .kernel import sync_file_system

    staging = draft_name(os.path.dirname(new))
    os.mkdir(staging, 0o700)
    staged = os.path.join(staging, "moved")
    try:
        if os.path.isdir(old) and not os.path.islink(old):
            shutil.copytree(old, staged, symlinks=True)
        else:
            shutil.copy2(old, staged, follow_symlinks=False)
        sync_file_system(staging)
        os.replace(staged, new)
    finally:
        remove_tree(staging)


def _check_removable(guest: Guest, real: str) -> None:
    """Refuse at once what would fail half way, with the rest already gone."""
    for mount in guest.tree.mounts:
        if beneath(mount["path"], real) and os.path.lexists(mount["path"]):
            relation = "is" if mount["path"] == real else f"holds {mount['path']},"
            raise Fault(
                "busy",
                f"{real} {relation} {mount['description']}, which cannot be moved or deleted",
                "work on the other things in it" if mount["writable"] else "change the workspace's settings",
            )


def _check_regular(path: str, status: os.stat_result) -> None:
    if modes.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if not modes.S_ISREG(status.st_mode):
        raise Fault("invalid_path", f"{path} is a pipe, socket or device, not a file", "use a command for it")


def _check_target(
    located: str, real: str, if_match: list[str] | None, exclusive: bool
) -> os.stat_result | None:
    try:
        old = os.stat(real)
    except FileNotFoundError:
        _check_version(located, None, if_match)
        return None
    _check_regular(located, old)
    if exclusive:
        raise Fault(
            "precondition_failed", f"{located} already exists", "leave out If-None-Match to replace it"
        )
    _check_version(located, old, if_match)
    if not os.access(real, os.W_OK):  # a rename would succeed where the shell fails; let the kernel say why
        os.close(os.open(real, os.O_WRONLY))
    return old


def _check_version(located: str, status: os.stat_result | None, if_match: list[str] | None) -> None:
    if if_match is not None and not (status and {"*", etag(status)} & set(if_match)):
        raise Fault(
            "precondition_failed",
            f"{located} has {'changed' if status else 'gone'} since it was read",
            "read it again, and repeat the change",
        )
