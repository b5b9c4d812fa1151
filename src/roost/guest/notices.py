"""What happens in a folder, event by event as inotify tells it. `watch` reports only the net changes.

An upload goes to a draft, which has no name of interest until it lands. Then what was seen of the draft is
reported under the file's name, and the rename as what it stands for: a write, and a creation if the name is
new. What a new folder holds by the time that it is watched is reported as created and written too.
"""

from __future__ import annotations

import os
import re
import threading
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from . import inotify
from .crew import in_thread
from .details import details
from .drafts import is_draft
from .faults import Fault
from .lean import LINUX, readable
from .tree import beneath
from .watch import MAX_ENTRIES

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .channels import Channel
    from .lean import Json
    from .state import Guest
    from .tree import Tree

MAX_WATCHERS = 32
MAX_WAITING = 10_000
_LOOK_UP_S = 0.5
_NAMELESS = re.compile("#[0-9]+")  # what the kernel calls a file that was opened with O_TMPFILE
_ACTIONS = {
    inotify.CREATE: "created",
    inotify.MOVED_TO: "created",
    inotify.MODIFY: "written",
    inotify.ATTRIB: "touched",
    inotify.MOVED_FROM: "moved",
    inotify.DELETE: "deleted",
}

_room = threading.BoundedSemaphore(MAX_WATCHERS)
_kept: dict[str, Watcher] = {}


class _Folder(NamedTuple):
    path: str
    names: set[str]


class Watcher:
    """With a `prefix`, each notice has the details of its entry, if that is still there."""

    def __init__(self, tree: Tree, path: str, recursive: bool, prefix: str | None) -> None:
        self._tree, self._recursive, self._prefix = tree, recursive, prefix
        self._located = tree.locate(path)
        self._top = tree.resolve(self._located)
        os.scandir(self._top).close()
        self._folders: dict[int, _Folder] = {}
        self._waiting: list[Json] = []
        self._of_drafts: set[tuple[int, str]] = set()
        """What has happened to drafts that have not landed yet, with their folders' numbers."""
        self._count = 0
        self._lock = threading.Lock()
        self._failure: Fault | None = None
        self.closed = False
        if not LINUX:
            raise Fault("unsupported", "this system has no inotify", "use Roost's own watch, which polls")
        with _kernels_limit():
            self._inotify = inotify.Inotify()
        if not _room.acquire(blocking=False):
            self._inotify.close()
            raise Fault("busy", f"this sandbox has {MAX_WATCHERS} watchers", "stop some of them")
        try:
            self._enter(self._top, announce=False)
        except BaseException:
            self.close()
            raise

    def wait(self) -> None:
        readable([self._inotify.fd], _LOOK_UP_S)

    def gather(self) -> bool:
        """Take in all that has happened until now, and say whether there can be more."""
        with self._lock:
            if not (self.closed or self._failure):
                try:
                    for event in self._inotify.events():
                        self._note(*event)
                except Fault as fault:
                    self._failure = fault
            return not (self.closed or self._failure)

    def take(self) -> list[Json]:
        """The notices since the last call. A failure is raised once those before it have been taken."""
        self.gather()
        with self._lock:
            taken, self._waiting = self._waiting, []
        if self._failure and not taken:
            raise self._failure
        return taken

    def close(self) -> None:
        with self._lock:
            if not self.closed:
                self.closed = True
                self._inotify.close()
                _room.release()

    def behind(self) -> Fault:
        message = f"more has happened in {self._located} than a watcher can hold, and events were lost"
        return Fault("too_large", message, "watch it anew, and take the events more often")

    def _note(self, number: int, mask: int, raw_name: bytes) -> None:
        if mask & inotify.OVERFLOW:
            raise self.behind()
        action = _ACTIONS.get(mask & ~inotify.IS_FOLDER)
        if (folder := self._folders.get(number)) is None:
            return
        if folder.path == self._top and mask & (inotify.DELETE_SELF | inotify.MOVE_SELF):
            self._add("deleted" if mask & inotify.DELETE_SELF else "moved", self._top)
        if not (action and raw_name):
            return
        name = os.fsdecode(raw_name)
        path, is_known = os.path.join(folder.path, name), name in folder.names
        if is_draft(name) or (_NAMELESS.fullmatch(name) and not is_known and action != "created"):
            self._of_drafts.add((number, action))
            return
        if mask == inotify.MOVED_TO and (number, "moved") in self._of_drafts:
            self._land(number, path, is_new=not is_known)
        elif not (mask & inotify.CREATE and is_known):  # else the listing has announced it
            self._add(action, path)

        if action == "created":
            self._know(folder, name)
            if mask & inotify.IS_FOLDER and self._recursive:
                self._enter(path, announce=bool(mask & inotify.CREATE))
        elif action in ("moved", "deleted"):
            self._count -= is_known
            folder.names.discard(name)
            if mask & inotify.IS_FOLDER:
                self._leave(path)

    def _land(self, number: int, path: str, *, is_new: bool) -> None:
        if is_new:
            self._add("created", path)
        if (number, "touched") in self._of_drafts:
            self._add("touched", path)
        self._add("written", path)
        self._of_drafts -= {(number, action) for action in _ACTIONS.values()}

    def _enter(self, top: str, *, announce: bool) -> None:
        """Each folder is watched before it is listed, so that nothing is missed."""
        pending = [top]
        while pending:
            if beneath(path := pending.pop(), "/proc"):
                continue
            with _kernels_limit(), suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                if (number := self._inotify.add(path)) is None or number in self._folders:
                    continue
                folder = self._folders[number] = _Folder(path, set())
                with os.scandir(path) as entries:
                    for each in (each for each in entries if not is_draft(each.name)):
                        self._know(folder, each.name)
                        if announce:
                            self._announce(each)
                        if self._recursive and each.is_dir(follow_symlinks=False):
                            pending.append(each.path)

    def _announce(self, found: os.DirEntry[str]) -> None:
        self._add("created", found.path)
        with suppress(FileNotFoundError):
            if found.is_file(follow_symlinks=False) and found.stat().st_size:
                self._add("written", found.path)

    def _leave(self, top: str) -> None:
        for number in [number for number, each in self._folders.items() if beneath(each.path, top)]:
            self._count -= len(self._folders.pop(number).names)
            self._inotify.remove(number)

    def _know(self, folder: _Folder, name: str) -> None:
        self._count += name not in folder.names
        folder.names.add(name)
        if self._count > MAX_ENTRIES:
            raise Fault("too_large", f"{self._located} holds over {MAX_ENTRIES} entries", "watch less of it")

    def _add(self, action: str, real: str) -> None:
        if len(self._waiting) == MAX_WAITING:
            raise self.behind()
        name = os.path.relpath(real, self._top)
        notice: Json = {"action": action, "name": name}
        if self._prefix is not None and action not in ("moved", "deleted"):
            with suppress(OSError):
                notice["entry"] = details(self._tree, os.path.join(self._located, name), real, self._prefix)
        self._waiting.append(notice)


def follow(guest: Guest, channel: Channel, *, path: str, recursive: bool, prefix: str | None) -> None:
    watcher = Watcher(guest.tree, path, recursive, prefix)
    try:
        channel.tell({})
        while not channel.closed:
            watcher.wait()
            for notice in watcher.take():
                channel.tell(notice)
    finally:
        watcher.close()


def keep(guest: Guest, channel: Channel, *, path: str, recursive: bool, prefix: str | None) -> Json:
    """Start a watcher whose notices wait for `take`."""
    watcher_id = "w" + os.urandom(8).hex()
    watcher = _kept[watcher_id] = Watcher(guest.tree, path, recursive, prefix)
    in_thread(_keep_gathering, watcher)
    return {"id": watcher_id}


def take(guest: Guest, channel: Channel, *, watcher_id: str) -> None:
    watcher = _find(watcher_id)
    channel.tell_all(watcher.take(), MAX_WAITING, watcher.behind())


def drop(guest: Guest, channel: Channel, *, watcher_id: str) -> None:
    _find(watcher_id).close()
    _kept.pop(watcher_id, None)


def _find(watcher_id: str) -> Watcher:
    if watcher := _kept.get(watcher_id):
        return watcher
    raise Fault(
        "not_found", f"there is no watcher {watcher_id!r}", "watchers end with their sandbox's processes"
    )


def _keep_gathering(watcher: Watcher) -> None:
    while watcher.gather():
        watcher.wait()


@contextmanager
def _kernels_limit() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"the kernel gives out no more watches: {error.strerror}"
        raise Fault("busy", message, "stop some watchers, or raise the host's fs.inotify limits") from error
