"""Where this process may make cgroups: beneath its own if it can, so that its limits cover them."""

import os
from contextlib import suppress
from pathlib import Path

_WANTED = {"cpu": "cpu", "cpuacct": "cpuacct", "memory": "memory", "pids": "pids", "io": "io", "blkio": "io"}
_LEAF = "roost-server"


def find() -> tuple[dict[str, Path], bool]:
    """For each controller, the folder to make groups in; and whether those are of version 2."""
    try:
        own = _groups("self")
        if legacy := _legacy(own):
            return {name: folder for name, folder in legacy.items() if os.access(folder, os.W_OK)}, False
        parent = _unified_parent(own[""])
        return {name: parent for name in _words(parent / "cgroup.subtree_control") if name in _WANTED}, True
    except (OSError, KeyError):
        return {}, True


def of_process(pid: int) -> tuple[dict[str, Path], bool]:
    """For each controller, the group that another process is in; and whether those are of version 2."""
    try:
        its = _groups(str(pid))
        legacy = _legacy(its)
        return legacy or dict.fromkeys(_WANTED.values(), its[""]), not legacy
    except (OSError, KeyError):
        return {}, True


def _legacy(groups: dict[str, Path]) -> dict[str, Path]:
    return {_WANTED[name]: folder for name, folder in groups.items() if name in _WANTED}


def _groups(process: str) -> dict[str, Path]:
    """By controller. The one of version 2 has no name."""
    paths: dict[str, Path] = {}
    for line in Path(f"/proc/{process}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), Path(path))
    groups = {}
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        _, _, _, root, mounted_at, *_, kind, _, options = line.split(" ")
        for name in {"cgroup": options.split(","), "cgroup2": [""]}.get(kind, []):
            if name in paths and paths[name].is_relative_to(root):
                groups[name] = mounted_at / paths[name].relative_to(root)
    return groups


def _unified_parent(own: Path) -> Path:
    """Version 2 lets a group have either processes or limited children, unless it is the root."""
    is_root = not (own / "cgroup.type").exists()
    if not is_root:
        if _words(own / "cgroup.procs") != [str(os.getpid())] or not os.access(own, os.W_OK):
            return own.parent  # as beside a terminal's group, in the slice that a desktop gives its user
        (own / _LEAF).mkdir(exist_ok=True)
        (own / _LEAF / "cgroup.procs").write_text("0")
    for name in _WANTED.keys() & _words(own / "cgroup.controllers"):
        with suppress(OSError):
            (own / "cgroup.subtree_control").write_text(f"+{name}")
    return own


def _words(file: Path) -> list[str]:
    return file.read_text().split()
