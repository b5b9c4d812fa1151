"""The repository of an attached project: what a sandbox needs of it, and what the host would execute.

An earlier sandbox may have written every file that is read here.
"""

import os
import posixpath
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from roost.errors import SandboxFailed
from roost.schema.mounts import WORKSPACE

_MAX_SUBMODULES, _MAX_FOLDERS = 500, 10_000
_BULK = {"objects", "refs", "logs", "rr-cache", "lfs", "annex", "svn"}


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
    executed += _paths(_submodules(own), own, own_path) if submodules else []
    return Repository(executed, own=[own_path], shared=(common, common_path))


def _executed(git_dir: Path, path: str, submodules: bool) -> list[str]:
    return _paths([git_dir, *(_submodules(git_dir) if submodules else ())], git_dir, path)


def _paths(repositories: Iterable[Path], git_dir: Path, path: str) -> list[str]:
    # Other worktrees are out of the sandbox's sight, so `git worktree prune` would take them all for stale.
    names = [
        str((each / name).relative_to(git_dir))
        for each in repositories
        for name in ("config", "hooks", "config.worktree", "worktrees")
        if name in ("config", "hooks") or (each / name).exists()
    ]
    return [f"{path}/{name}" for name in names if name.isprintable()]


def _submodules(git_dir: Path) -> list[Path]:
    """Their repositories. Each lies at its own name, which may have slashes, in its parent's `modules`.

    The search goes on within each, since a sandbox can make any folder above one look like a repository.
    """

    def unreadable(error: OSError) -> None:
        raise _unprotected(f"{error.filename} cannot be read ({error.strerror})") from error

    found, top = [], git_dir / "modules"
    folders = os.walk(top, onerror=unreadable) if os.path.isdir(top) and not os.path.islink(top) else ()
    for seen, (folder, inner, files) in enumerate(folders):
        inner.sort()
        if "config" in files:
            found.append(Path(folder))
            inner[:] = (
                name for name in inner if name not in _BULK or os.path.isfile(f"{folder}/{name}/config")
            )
        if len(found) > _MAX_SUBMODULES or seen >= _MAX_FOLDERS:
            raise _unprotected(f"{top} has over {_MAX_SUBMODULES} of them, or over {_MAX_FOLDERS:,} folders")
    return found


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
