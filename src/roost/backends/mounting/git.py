"""The repository of an attached project: what a sandbox needs of it, and what the host would execute.

An earlier sandbox may have written every file that is read here.
"""

import itertools
import os
import posixpath
import stat
from dataclasses import dataclass
from pathlib import Path

from roost.schema.mounts import WORKSPACE

_MAX_SUBMODULES = 50


@dataclass(frozen=True)
class Repository:
    """Paths are the sandbox's."""

    executed: list[str]
    """What makes the host's git run a program, or look elsewhere for the settings that do."""
    own: list[str]
    """What has to stay writable beneath those."""
    shared: tuple[Path, str] | None = None
    """For a linked worktree, the main repository on the host, and where the worktree expects it."""


def find(project: Path, *, alone: bool) -> Repository | None:
    """With `alone`, nothing outside the project counts."""
    dot_git = project / ".git"
    if dot_git.is_dir():
        return Repository(_executed(dot_git, f"{WORKSPACE}/.git"), own=[])
    if pointer := _first_line(dot_git).removeprefix("gitdir: "):
        linked = None if alone else _worktree(project, pointer)
        return linked or Repository([f"{WORKSPACE}/.git"], own=[])
    return None


def _worktree(project: Path, pointer: str) -> Repository | None:
    own = Path(os.path.realpath(project / pointer))
    common = own.parent.parent
    # Anyone can write the pointer. Only a repository that points back has agreed to this worktree.
    back = _first_line(own / "gitdir")
    if not back or Path(os.path.realpath(own / back)) != project / ".git" or own.parent.name != "worktrees":
        return None
    if common.is_relative_to(project) or not ((common / "HEAD").is_file() and (common / "objects").is_dir()):
        return None
    own_path = posixpath.normpath(posixpath.join(WORKSPACE, pointer))
    common_path = posixpath.dirname(posixpath.dirname(own_path))
    if common_path.count("/") < 2 or common_path.startswith(f"{WORKSPACE}/"):
        return None
    pointers = [
        f"{own_path}/{name}" for name in ("commondir", "gitdir", "config.worktree") if (own / name).exists()
    ]
    executed = [f"{WORKSPACE}/.git", *_executed(common, common_path), *pointers]
    return Repository(executed, own=[own_path], shared=(common, common_path))


def _executed(git_dir: Path, path: str) -> list[str]:
    # Other worktrees are out of the sandbox's sight, so `git worktree prune` would take them all for stale.
    names = [
        "config",
        "hooks",
        *(name for name in ("config.worktree", "worktrees") if (git_dir / name).exists()),
    ]
    heads = itertools.chain(git_dir.glob("modules/*/HEAD"), git_dir.glob("modules/*/*/HEAD"))
    for head in itertools.islice(heads, _MAX_SUBMODULES):
        if (head.parent / "config").exists():
            names += [f"{head.parent.relative_to(git_dir)}/{name}" for name in ("config", "hooks")]
    return [f"{path}/{name}" for name in names if name.isprintable()]


def _first_line(file: Path) -> str:
    try:
        fd = os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return ""
    try:
        content = os.read(fd, 4096) if stat.S_ISREG(os.fstat(fd).st_mode) else b""
    finally:
        os.close(fd)
    line = os.fsdecode(content).partition("\n")[0].strip()
    return line if line.isprintable() else ""
