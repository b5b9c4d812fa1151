"""Changes in a folder, as they happen.

Events come from comparing the folder with what was last seen of it. inotify only says where to look, so when
it overflows or is not to be had, looking everywhere gives the same events.
"""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from .drafts import is_draft
from .faults import Fault
from .inotify import Inotify
from .lean import readable
from .tree import entry

if TYPE_CHECKING:
    from .channels import Channel
    from .lean import Json
    from .state import Guest

MAX_ENTRIES = 200_000
_SETTLE_S = 0.05
_POLL_S = 1.0


class _Seen(NamedTuple):
    kind: str
    version: object


class View:
    """What was last seen in a folder."""

    def __init__(self, top: str, recursive: bool) -> None:
        self._top = top
        self._recursive = recursive
        self._folders: dict[str, dict[str, _Seen]] = {top: {}}
        self._count = 0
        self.inotify: Inotify | None
        try:
            self.inotify = Inotify()
        except OSError:
            self.inotify = None

    def close(self) -> None:
        if self.inotify:
            self.inotify.close()
            self.inotify = None

    def compare(self, paths: set[str] | None) -> Iterator[tuple[str, str, str]]:
        """What has changed at `paths`, or anywhere: the action, the path and the kind of entry."""
        pending = self._within(self._top) if paths is None else sorted(paths - {self._top}, reverse=True)
        while pending:
            path = pending.pop()
            folder, name = os.path.split(path)
            if (known := self._folders.get(folder)) is None or is_draft(name):
                continue
            old, new = known.get(name), _look(path)
            if old and (not new or new.kind != old.kind):
                yield from self._forget(path)
                old = None
            if not new:
                continue
            known[name] = new
            if not old:
                self._count += 1
                if self._count > MAX_ENTRIES:
                    raise Fault(
                        "too_large", f"{self._top} holds over {MAX_ENTRIES} entries", "watch less of it"
                    )
                yield "created", path, new.kind
            elif new != old and new.kind != "directory":
                yield "modified", path, new.kind
            # A new folder can have the inode of the old one, so any that was touched is listed again.
            if new.kind == "directory" and self._recursive:
                pending += self._within(path)

    def _within(self, folder: str) -> list[str]:
        """All that is or was in `folder`. It is watched before it is listed, so that nothing is missed."""
        try:
            if self.inotify:
                self.inotify.add(folder)
        except OSError:
            self.close()
        names = set(self._folders.setdefault(folder, {}))
        try:
            names.update(os.listdir(folder))
        except PermissionError:
            return []
        except OSError:
            pass
        return [os.path.join(folder, name) for name in sorted(names, reverse=True)]

    def _forget(self, path: str) -> Iterator[tuple[str, str, str]]:
        folder, name = os.path.split(path)
        gone = [(path, self._folders[folder].pop(name))]
        for each, _ in gone:
            gone += [(os.path.join(each, name), seen) for name, seen in self._folders.pop(each, {}).items()]
        self._count -= len(gone)
        for each, seen in reversed(gone):
            yield "deleted", each, seen.kind


def follow(guest: Guest, channel: Channel, *, path: str, recursive: bool) -> None:
    located = guest.tree.locate(path)
    real = guest.tree.resolve(located)
    os.scandir(real).close()
    view, identity = View(real, recursive), os.stat(real)
    try:
        for _ in view.compare(None):
            pass
        channel.tell({"path": located, "polling": view.inotify is None})
        while not channel.closed:
            if view.inotify and not readable([view.inotify.fd], _POLL_S):
                continue
            time.sleep(_SETTLE_S if view.inotify else _POLL_S)
            for action, changed, kind in view.compare(view.inotify.changed() if view.inotify else None):
                message: Json = {"action": action, "path": located + changed[len(real) :], "kind": kind}
                channel.tell(message)
            if not (os.path.isdir(real) and os.path.samestat(identity, os.stat(real))):
                raise Fault(
                    "path_not_found", f"{located} was deleted or moved", "watch it anew, or its parent"
                )
    finally:
        view.close()


def _look(path: str) -> _Seen | None:
    try:
        status = os.lstat(path)
        described = entry(path, status)
    except OSError:
        return None
    return _Seen(described["type"], None if stat.S_ISDIR(status.st_mode) else described["etag"])
