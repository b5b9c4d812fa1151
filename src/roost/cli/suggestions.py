"""Settings that would suit a project of this machine better."""

import json
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from roost.schema.mounts import WORKSPACE, HostMount, Mount, PrivateMount, absolute
from roost.schema.sandboxes import Check
from roost.schema.workspaces import Workspace

_TOOLCHAINS = {
    "Cargo.toml": ("cargo", "rustc"),
    "go.mod": ("go",),
    "pom.xml": ("java", "mvn"),
    "build.gradle": ("java", "gradle"),
    "build.gradle.kts": ("java", "gradle"),
    "Gemfile": ("ruby",),
    "mix.exs": ("elixir", "erl"),
    "composer.json": ("php",),
    "build.zig": ("zig",),
    "deno.json": ("deno",),
    "bun.lock": ("bun",),
    "pnpm-lock.yaml": ("pnpm",),
    "CMakeLists.txt": ("cmake",),
}
_INSTALLS = (".venv", "venv", "node_modules")
_SYSTEM = ("/usr", "/bin", "/sbin")


def suggestions(workspace: Workspace) -> Iterator[Check]:
    if workspace.attach is None:
        return
    project, mounts = Path(workspace.attach), workspace.settings.mounts
    covered = {absolute(mount.path) for mount in mounts}
    if shared := [
        name for name in _INSTALLS if os.path.isdir(project / name) and f"{WORKSPACE}/{name}" not in covered
    ]:
        # Each fix replaces the whole list, so a later one includes the earlier.
        mounts = [*mounts, *(PrivateMount(type="private", path=name) for name in shared)]
        yield Check(
            name="installs",
            status="warning",
            detail=f"the sandbox shares {', '.join(shared)} with this machine, and could break them for you",
            fix=_set(workspace, mounts),
        )
    outside = {name: place for name, place in _toolchains(project) if str(place[0]) not in covered}
    if outside:
        roots = dict.fromkeys(str(root) for root, _ in outside.values())
        mounts = [*mounts, *(HostMount(type="host", source=root, path=root) for root in roots)]
        folders = dict.fromkeys(str(folder) for _, folder in outside.values())
        current = workspace.settings.env.get("PATH")
        path = ":".join([*folders, current if isinstance(current, str) else "$PATH"])
        yield Check(
            name="toolchains",
            status="warning",
            detail=f"the project uses {', '.join(outside)} from outside /usr, which the sandbox cannot see",
            fix=f"add {', '.join(roots)} to the server's allowed_roots, then: "
            + _set(workspace, mounts, f"env.PATH={path}"),
        )


def _toolchains(project: Path) -> Iterator[tuple[str, tuple[Path, Path]]]:
    """Each program that the project needs from outside the system, its installation, and its folder."""
    for marker, names in _TOOLCHAINS.items():
        for name in names if os.path.exists(project / marker) else ():
            program = _behind_rustup(name) or shutil.which(name)
            folder = Path(program).resolve().parent if program else None
            if folder and not any(folder.is_relative_to(seen) for seen in (*_SYSTEM, str(project))):
                # What lies beside a `bin` in the home, as in ~/.local or ~/.cargo, can be secret.
                whole = folder.name == "bin" and Path.home() not in folder.parents[:2]
                yield name, (folder.parent if whole else folder, folder)


def _behind_rustup(name: str) -> str | None:
    """What PATH finds is only rustup's stand-in, which needs to write to its own folder."""
    if name not in ("cargo", "rustc"):
        return None
    home = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    found = sorted(home.glob(f"toolchains/*/bin/{name}"), key=lambda path: "stable" in path.parts[-3])
    return str(found[-1]) if found else None


def _set(workspace: Workspace, mounts: list[Mount], *more: str) -> str:
    listed = json.dumps([mount.model_dump(exclude_defaults=True) for mount in mounts], ensure_ascii=False)
    return shlex.join(["roost", "ws", "set", workspace.name, f"mounts={listed}", *more])
