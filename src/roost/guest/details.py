"""All that `ls -l` and `getfattr` would say of a file, or of a folder's contents to some depth."""

from __future__ import annotations

import grp
import os
import pwd
import stat
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from . import xattrs
from .drafts import is_draft
from .faults import Fault
from .tree import beneath, entry, moment

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .channels import Channel
    from .lean import Json
    from .state import Guest
    from .tree import Tree


def describe(guest: Guest, channel: Channel, *, path: str, prefix: str) -> Json:
    located = guest.tree.locate(path)
    return details(guest.tree, located, guest.tree.resolve(located, follow=False), prefix)


def walk(guest: Guest, channel: Channel, *, path: str, depth: int, limit: int, prefix: str) -> None:
    """Send the entries by name, each folder followed by its own. Symlinks beneath `path` are not entered."""
    located = guest.tree.locate(path)
    too_much = Fault("too_large", f"{located} holds too much for one listing", "list less of it at once")
    channel.tell_all(_beneath(guest.tree, located, depth, prefix), limit, too_much)


def details(tree: Tree, located: str, real: str, prefix: str) -> Json:
    """A `Details`, with the attributes that have `prefix`."""
    status = os.lstat(real)
    found = {
        **entry(located, status),
        "uid": status.st_uid,
        "gid": status.st_gid,
        "owner": _user(status.st_uid),
        "group": _group(status.st_gid),
        "permissions": stat.filemode(status.st_mode),
        "accessed_at": moment(status.st_atime),
        "changed_at": moment(status.st_ctime),
    }
    if not stat.S_ISLNK(status.st_mode):
        return {**found, "attributes": xattrs.read(real, prefix)}
    with suppress(OSError, Fault):  # it leads nowhere, or out of sight
        target = tree.resolve(real)
        found.update(leads_to=entry(target, os.stat(target)), attributes=xattrs.read(target, prefix))
    return found


def _beneath(tree: Tree, located: str, depth: int, prefix: str) -> Iterator[Json]:
    pending = [_within(located, tree.resolve(located))]
    while pending:
        if (place := next(pending[-1], None)) is None:
            pending.pop()
            continue
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            yield (found := details(tree, *place, prefix))
            if found["type"] == "directory" and len(pending) < depth and not beneath(place[1], "/proc"):
                pending.append(_within(*place))


def _within(located: str, real: str) -> Iterator[tuple[str, str]]:
    names = sorted((name for name in os.listdir(real) if not is_draft(name)), key=os.fsencode)
    return ((os.path.join(located, name), os.path.join(real, name)) for name in names)


@lru_cache(maxsize=64)
def _user(uid: int) -> str:
    with suppress(KeyError):
        return pwd.getpwuid(uid).pw_name
    return str(uid)


@lru_cache(maxsize=64)
def _group(gid: int) -> str:
    with suppress(KeyError):
        return grp.getgrgid(gid).gr_name
    return str(gid)
