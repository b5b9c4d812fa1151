"""The repository of an attached project: what a sandbox needs of it, and what the host would execute.

An earlier sandbox may have written every file that is read here.
"""

import os
import posixpath
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from roost.errors import SandboxFailed
from roost.schema.mounts import WORKSPACE

_MAX_SUBMODULES = 500
"""The folders that lead to them count too."""


@dataclass(frozen=True)
class Repository:
    """Paths are the sandbox's."""

    executed: list[str]
    """What makes the host's git run a program, or look elsewhere for the settings that do."""
    own: list[str]
    """What has to stay writable beneath those."""
    shared: tuple[Path, str] | None = None
    """For a linked worktree, the main repository on the host, and where the worktree expects it."""


def find(project: Path, *, alone: bool, submodules: bool) -> Repository | None:
    """With `alone`, nothing outside the project counts."""
    dot_git = project / ".git"
    if dot_git.is_dir():
        return Repository(_executed(dot_git, f"{WORKSPACE}/.git", submodules), own=[])
    if pointer := _first_line(dot_git).removeprefix("gitdir: "):
        linked = None if alone else _worktree(project, pointer, submodules)
        return linked or Repository([f"{WORKSPACE}/.git"], own=[])
    return None


def _worktree(project: Path, pointer: str, submodules: bool) -> Repository | None:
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
    executed = [f"{WORKSPACE}/.git", *_executed(common, common_path, submodules), *pointers]
    return Repository(executed, own=[own_path], shared=(common, common_path))


def _executed(git_dir: Path, path: str, submodules: bool) -> list[str]:
    # Other worktrees are out of the sandbox's sight, so `git worktree prune` would take them all for stale.
    names = [
        "config",
        "hooks",
        *(name for name in ("config.worktree", "worktrees") if (git_dir / name).exists()),
    ]
    for each in _submodules(git_dir) if submodules else ():
        names += [f"{each.relative_to(git_dir)}/{name}" for name in ("config", "hooks")]
    return [f"{path}/{name}" for name in names if name.isprintable()]


def _submodules(git_dir: Path) -> Iterator[Path]:
    """Their repositories. Each lies at its own name, which may have slashes, in its parent's `modules`."""
    pending, seen = [git_dir / "modules"], 0
    while pending:
        folder = pending.pop()
        if os.path.islink(folder) or not os.path.isdir(folder):
            continue
        if os.path.isfile(folder / "config"):
            yield folder
            pending.append(folder / "modules")
            continue
        try:
            inner = [*islice(folder.iterdir(), _MAX_SUBMODULES + 1)]
        except OSError as error:
            raise _unprotected(f"{folder} cannot be read ({error.strerror})") from error
        if (seen := seen + len(inner)) > _MAX_SUBMODULES:
            raise _unprotected(f"{git_dir}/modules has over {_MAX_SUBMODULES} of them")
        pending += sorted(inner, reverse=True)


def _unprotected(cause: str) -> SandboxFailed:
    return SandboxFailed(
        f"cannot protect the project's submodules: {cause}",
        hint="protect_git=false does without; read_only can name the paths that matter",
    )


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
