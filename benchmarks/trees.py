"""A real tree of files, and one of a tenth its size."""

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tests.support.server import Server

FILES = 55_000
_SOURCES = (sys.prefix, "/usr/include", "/usr/share", "/usr/lib")
_LARGEST = 8 * 2**20  # so that every tenth file is also about a tenth of the bytes


@dataclass(frozen=True)
class Tree:
    folder: Path
    files: int
    size: int

    def __str__(self) -> str:
        return f"{self.files:,} files, {self.size / 1e6:.0f} MB"


def gather(source: Path | None, parent: Path) -> tuple[Tree, Tree]:
    files = list(islice(_files([source] if source else map(Path, _SOURCES)), None if source else FILES))
    if len(files) < 50_000:
        sys.exit(f"this needs 50,000 files, and found {len(files):,}; name a larger folder with --tree")
    tenth = [file for start in range(0, len(files), 200) for file in files[start : start + 20]]
    return _copy(tenth, parent / "tenth"), _copy(files, parent / "whole")


def fork_of(server: Server, tree: Tree) -> str:
    """A running workspace with a copy of its own, all on the disk."""
    attached = server.create(attach=str(tree.folder))
    fork = server.call("POST", f"/workspaces/{attached}/fork", json={})["id"]
    server.call("DELETE", f"/workspaces/{attached}")
    server.sh(fork, "true")
    os.sync()
    return fork


def spread(tree: Tree) -> list[str]:
    """The paths of fifty files, from all over it."""
    paths = sorted(str(file.relative_to(tree.folder.resolve())) for file in _files([tree.folder]))
    return paths[:: len(paths) // 50]


def _files(sources) -> Iterator[Path]:
    for source in sources:
        for folder, inner, names in os.walk(source.resolve()):
            inner[:] = sorted(set(inner) - {".git"})
            for file in (Path(folder, name) for name in sorted(names) if name not in (".git", ".gitignore")):
                if (
                    file.is_file()
                    and not file.is_symlink()
                    and os.access(file, os.R_OK)
                    and file.stat().st_size <= _LARGEST
                ):
                    yield file


def _copy(files: list[Path], folder: Path) -> Tree:
    for file in files:
        (target := folder / file.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, target)
    return Tree(folder, len(files), sum(file.stat().st_size for file in files))
