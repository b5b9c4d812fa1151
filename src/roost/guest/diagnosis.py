"""From an errno to its cause in this sandbox, and what to do about it."""

from __future__ import annotations

import difflib
import errno
import os
import stat
import time
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from .faults import Fault
from .tree import beneath, hidden

if TYPE_CHECKING:
    from .tree import Tree

_SEARCH_S = 0.2
_MAX_NAMES = 5000
_NOT_SEARCHED = {".git", ".venv", "node_modules", "__pycache__"}

_PLAIN = {
    errno.EISDIR: ("invalid_path", "is a folder", "list it, or name a file in it"),
    errno.ENOTEMPTY: ("conflict", "is a folder that is not empty", "delete it with recursive set"),
    errno.EEXIST: ("already_exists", "already exists", "choose another name"),
    errno.ELOOP: ("invalid_path", "leads into a loop of symlinks", "`ls -l` shows where they point"),
    errno.ENAMETOOLONG: ("invalid_path", "is too long", "a name takes 255 bytes at most, a path 4095"),
    errno.EILSEQ: ("invalid_path", "is not a name that this file system takes", "choose another name"),
    errno.ETXTBSY: ("busy", "is a program that is running", "end it first"),
    errno.EBUSY: ("busy", "is a mount point", "change the workspace's settings to remove it"),
    errno.EFBIG: ("no_space", "would be larger than a file may be here", "see limits.disk_mb"),
    errno.EMFILE: ("busy", "cannot be opened: too many files are open", "try again with fewer at once"),
}


def explain(tree: Tree, error: OSError, path: str | None) -> Fault:
    if not isinstance(path, str):
        return Fault("internal", error.strerror or str(error), "try again; `roost doctor` checks the host")
    if error.errno in _PLAIN:
        code, what, hint = _PLAIN[error.errno]
        return Fault(code, f"{path} {what}", hint)
    if error.errno == errno.ENOENT:
        return _not_found(tree, path)
    if error.errno == errno.ENOTDIR:
        return Fault("invalid_path", f"{_nearest(path)} is not a folder", "check each part of the path")
    if error.errno == errno.EROFS:
        return _read_only(tree, path)
    if error.errno in (errno.EACCES, errno.EPERM):
        return _denied(tree, path)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return _no_space(tree, path)
    return Fault("conflict", f"{path}: {error.strerror or error}", "look at it with `ls -l`, and try again")


def _not_found(tree: Tree, path: str) -> Fault:
    nearest = _nearest(path)
    if os.path.islink(nearest) and not os.path.exists(nearest):
        target = os.readlink(nearest)
        return Fault(
            "path_not_found", f"{nearest} is a symlink to nothing", f"{target} is not in the sandbox"
        )
    hint = _likely(tree, path) or f"nothing of that name is in {nearest}; relative paths start at {tree.root}"
    return Fault("path_not_found", f"{path} does not exist", hint)


def _read_only(tree: Tree, path: str) -> Fault:
    real = os.path.realpath(path)
    mount = tree.mount_of(real)
    writable = f"write elsewhere under {tree.root}"
    if mount and not mount["writable"]:
        where = "" if mount["path"] == real else f"in {mount['path']}, "
        return Fault("read_only", f"{path} is read-only: it is {where}{mount['description']}", writable)
    if mount and mount["kind"] == "root":
        return Fault("read_only", f"{path} is read-only: it came with the sandbox", "choose another name")
    likely = None if os.path.lexists(path) else _under_root(tree, path)
    hint = likely or f"only {tree.root}, {tree.home} and {tree.tmp} can be written"
    return Fault("read_only", f"{path} is read-only: it is outside the workspace", hint)


def _denied(tree: Tree, path: str) -> Fault:
    nearest = _nearest(os.path.realpath(path))
    mount = tree.mount_of(nearest)
    if mount and mount["kind"] == "hidden":
        return hidden(path)
    if mount is None and not os.path.lexists(path) and os.access(nearest, os.X_OK):
        return _read_only(tree, path)
    if not os.path.isdir(nearest) and os.access(nearest, os.R_OK | os.W_OK):
        nearest = os.path.dirname(nearest)
    status = os.lstat(nearest)
    mode = f"mode {stat.S_IMODE(status.st_mode):04o}"
    if status.st_uid == os.getuid():
        cause, hint = f"{nearest} has {mode}", "it is the sandbox user's own: change that with `chmod`"
    else:
        cause = f"{nearest} has {mode} and belongs to uid {status.st_uid}"
        hint = f"the sandbox runs as uid {os.getuid()}, and cannot act as that one; work on a copy"
    return Fault("permission_denied", f"permission denied for {path}: {cause}", hint)


def _no_space(tree: Tree, path: str) -> Fault:
    mount = tree.mount_of(os.path.realpath(path))
    if mount and mount["kind"] == "memory":
        cause = f"{mount['path']}, {mount['description']}, is full"
        return Fault("no_space", f"no space for {path}: {cause}", "delete files there, or raise its size_mb")
    return Fault(
        "no_space", f"no space for {path}: the host's disk is full", "delete files; that still works"
    )


def _nearest(path: str) -> str:
    """The longest start of `path` that exists."""
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return path


def _likely(tree: Tree, path: str) -> str | None:
    """A hint that names the file that the caller probably meant."""
    if (similar := _but_for_case(path)) and tree.in_sight(similar):
        return f"{similar} exists; names are case-sensitive"
    if hint := _under_root(tree, path):
        return hint
    folder, name = os.path.split(path)
    if tree.in_sight(folder) and (close := difflib.get_close_matches(name, _names(folder), 1, 0.8)):
        return f"did you mean {os.path.join(folder, close[0])}?"
    if elsewhere := _find(tree.root, name):
        return f"did you mean {elsewhere}?"
    return None


def _but_for_case(path: str) -> str | None:
    found = _nearest(path)
    for part in os.path.relpath(path, found).split("/"):
        matches = [name for name in _names(found) if name.casefold() == part.casefold()]
        if not matches:
            return None
        found = os.path.join(found, matches[0])
    return found if found != path else None


def _under_root(tree: Tree, path: str) -> str | None:
    """For a path from another machine, or one that repeats the workspace's own name."""
    parts = (os.path.relpath(path, tree.root) if beneath(path, tree.root) else path[1:]).split("/")
    for start in range(len(parts)):
        candidate = os.path.join(tree.root, *parts[start:])
        if candidate != path and os.path.lexists(candidate):
            return f"did you mean {candidate}? The workspace is at {tree.root}"
    return None


def _find(root: str, name: str) -> str | None:
    deadline = time.monotonic() + _SEARCH_S
    pending = deque([root])
    while pending and time.monotonic() < deadline:
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for each in islice(entries, _MAX_NAMES):
                if each.name.casefold() == name.casefold():
                    return each.path
                if each.name not in _NOT_SEARCHED and each.is_dir(follow_symlinks=False):
                    pending.append(each.path)
    return None


def _names(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [each.name for each in islice(entries, _MAX_NAMES)]
    except OSError:
        return []
