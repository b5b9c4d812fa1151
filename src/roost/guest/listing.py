"""Choosing the files that a search covers, and accounting for those that it leaves out."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from . import globs
from .faults import Fault
from .ripgrep import OutOfTime, Ripgrep
from .tree import beneath

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .channels import Channel
    from .lean import Json
    from .state import Guest
    from .tree import Tree

MAX_FILES = 200_000
_EXAMPLES = 8
_KERNEL = ("dev", "proc", "sys")


class Selection:
    """Files beneath `folder`, by their paths from there."""

    def __init__(self, tree: Tree, located: str) -> None:
        self._tree = tree
        self._located = located
        self.folder = tree.resolve(located)
        self.files: list[str] = []
        self.with_ignored = False
        self.stopped: str | None = None
        """The limit that kept the work from being finished: `files`, `matches` or `time`."""
        self._skipped: dict[str, list[str]] = {}

    def skip(self, reason: str, name: str) -> None:
        self._skipped.setdefault(reason, []).append(name)

    def path_of(self, name: str) -> str:
        """What a caller would write to reach the file."""
        path = os.path.join(self._located, name)
        return path[len(self._tree.root) + 1 :] if beneath(path, self._tree.root) else path

    def report(self) -> Json:
        skipped = [
            {
                "reason": reason,
                "count": len(names),
                "examples": [*map(self.path_of, sorted(names)[:_EXAMPLES])],
            }
            for reason, names in sorted(self._skipped.items())
        ]
        return {
            "files": len(self.files),
            "with_ignored": self.with_ignored,
            "skipped": skipped,
            "stopped": self.stopped,
        }

    def fill(self, ripgrep: Ripgrep, glob: globs.Glob) -> None:
        try:
            self._take(ripgrep, glob)
            if (
                not self.files and "ignored" in self._skipped
            ):  # as for `*.log`: the caller can only mean those
                self.with_ignored = True
                self._skipped.clear()
                self._take(ripgrep, glob)
        except OutOfTime:
            self.stopped = "time"
        self.files.sort()

    def _take(self, ripgrep: Ripgrep, glob: globs.Glob) -> None:
        listed, folders = set(), {""}
        with ripgrep.run(self.folder, self._arguments(glob)) as output:
            rest = b""
            while block := output.read1():
                *names, rest = (rest + block).split(b"\0")
                for name in (os.fsdecode(each).removeprefix("./") for each in names):
                    folders.add(name.rpartition("/")[0])
                    if glob.matches(name):
                        listed.add(name)
                        self.files.append(name)
                if len(listed) >= MAX_FILES:
                    self.stopped = "files"
                    return
        for folder in list(folders):
            while folder := folder.rpartition("/")[0]:
                folders.add(folder)
        self._account(ripgrep, glob, listed, folders)

    def _arguments(self, glob: globs.Glob) -> list[str]:
        arguments = ["--files", "--hidden", "--glob=!.git", "--no-require-git", "--no-ignore-global"]
        if self.with_ignored:
            arguments.append("--no-ignore")
        if self.folder == self._tree.root:  # whatever lies above the workspace has no say in it
            arguments.append("--no-ignore-parent")
        if self.folder == "/":
            arguments += [f"--glob=!/{name}" for name in _KERNEL]
        if glob.depth is not None:
            arguments.append(f"--max-depth={glob.depth}")
        return [*arguments, "."]

    def _account(self, ripgrep: Ripgrep, glob: globs.Glob, listed: set[str], folders: set[str]) -> None:
        """Ripgrep does not say what it passed over, so look in each folder that it did list from."""
        for folder in folders:
            ripgrep.check()
            for each in self._entries(folder):
                name = f"{folder}/{each.name}" if folder else each.name
                if name in listed or name in folders or each.name == ".git":
                    continue
                if each.is_symlink():
                    if glob.matches(name) or (os.path.isdir(each) and glob.may_match_in(name)):
                        self.skip("symlink", name)
                elif each.is_dir():
                    if glob.may_match_in(name):
                        self._account_for_folder(ripgrep, glob, name)
                elif glob.matches(name):
                    self.skip("ignored" if each.is_file() else "special", name)

    def _account_for_folder(self, ripgrep: Ripgrep, glob: globs.Glob, top: str) -> None:
        """Nothing in `top` was listed: it is ignored, unless it has no files within the pattern's reach."""
        if self.folder == "/" and top in _KERNEL:
            self.skip("special", f"{top}/")
            return
        pending = [top]
        while pending:
            ripgrep.check()
            folder = pending.pop()
            for each in self._entries(folder):
                name = f"{folder}/{each.name}"
                if each.is_file(follow_symlinks=False):
                    if glob.depth is None or glob.matches(name):
                        self.skip("ignored", f"{top}/")
                        return
                elif each.is_symlink():
                    if glob.matches(name):
                        self.skip("symlink", name)
                elif each.is_dir() and each.name != ".git" and glob.may_match_in(name):
                    pending.append(name)

    def _entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        try:
            with suppress(FileNotFoundError), os.scandir(os.path.join(self.folder, folder)) as entries:
                yield from entries
        except OSError:
            self.skip("unreadable", f"{folder}/")


def select(tree: Tree, ripgrep: Ripgrep, path: str, pattern: str) -> Selection:
    """The files that match `pattern` in the folder `path`."""
    located = tree.locate(path)
    if not os.path.isdir(real := tree.resolve(located)):
        os.stat(real)
        raise Fault("invalid_path", f"{located} is not a folder", "name the folder to search in")
    start, rest = globs.split(pattern)
    selection = Selection(tree, tree.locate(start if start.startswith("~/") else os.path.join(path, start)))
    if os.path.isdir(selection.folder):
        selection.fill(ripgrep, globs.Glob(rest))
    return selection


def glob(guest: Guest, channel: Channel, *, path: str, pattern: str, limit: int, time_s: float) -> Json:
    """Send the first `limit` matching paths."""
    selection = select(guest.tree, Ripgrep(guest, channel, time_s), path, pattern)
    for name in selection.files[:limit]:
        channel.tell({"path": selection.path_of(name)})
    return selection.report()
