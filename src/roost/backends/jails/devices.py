"""Devices in a jail, where no engine applies their specs.

A node is the host's own, mounted. The host's programs are there already and cannot be added to, so what a
spec puts among them has to be there on the host as well.
"""

import os
import posixpath
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from roost.backends import etc
from roost.backends.base import SandboxPlan
from roost.backends.cdi import hooks, spec
from roost.backends.cdi.edits import Edits, Node, refusal, stale
from roost.backends.jails import tree
from roost.backends.mounting import layout
from roost.backends.mounting.layout import overlap
from roost.backends.storage import remove
from roost.backends.toolkit import share
from roost.guest.tree import beneath
from roost.schema.mounts import TMP
from roost.schema.sandboxes import User

_OPTIONS = {"bind", "rbind", "ro", "rw", "nosuid", "nodev", "noexec", "relatime", "private", "rprivate"}
_IN_DEV = (*tree.DEVICES, "fd", "stdin", "stdout", "stderr", "core", "console", "ptmx", "pts", "shm")
_TAKEN = ("/proc", "/var/tmp", *(f"/dev/{name}" for name in _IN_DEV), *(f"/etc/{name}" for name in etc.LIVE))


@dataclass
class Fitting:
    steps: list[tree.Mount | tree.Link] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)

    def prepare(self, settings: Path, scratch: Path, tmp: Path) -> Path:
        """Make the places that it takes in `/etc` and `/tmp`, and say which folder is then to be `/etc`."""
        for step in self.steps:
            if beneath(step.path, "/etc") and settings.parent != scratch:  # the usual one is shared
                settings = shutil.copytree(settings, scratch / "etc", symlinks=True, copy_function=share)
            for top, folder in (("/etc", settings), (TMP, tmp)):
                if beneath(step.path, top):
                    _make_place(folder, posixpath.relpath(step.path, top), step)
        return settings


def fit(plan: SandboxPlan, user: User) -> Fitting:
    """Raise, naming it, at whatever cannot be applied. This changes nothing."""
    edits = plan.devices
    effects = hooks.effects(edits)
    steps: list[tree.Mount | tree.Link | None] = [
        *(_mount(mount, edits) for mount in edits.mounts),
        *(_node(node, edits, user) for node in edits.nodes),
        *(tree.Link(path, target) for path, target in effects.links.items() if not _in_system(path)),
    ]
    _vet_system_links({path: to for path, to in effects.links.items() if _in_system(path)}, edits)
    fitting = Fitting([step for step in steps if step], dict(edits.env))
    for step in fitting.steps:
        _vet_place(step.path, plan, fitting)
    if effects.library_folders:
        cached = set(map(os.path.realpath, layout.library_folders()))
        unknown = [
            each
            for each in effects.library_folders
            if not (_in_system(each) and os.path.realpath(each) in cached)
        ]
        if paths := [*filter(None, [edits.env.get("LD_LIBRARY_PATH")]), *dict.fromkeys(unknown)]:
            fitting.env["LD_LIBRARY_PATH"] = ":".join(paths)
    return fitting


def _node(node: Node, edits: Edits, user: User) -> tree.Mount | None:
    try:
        status = node.source.stat()
    except OSError as error:
        raise stale(f"{node.source}: {error.strerror}") from error
    if not node.matches(status.st_mode, os.major(status.st_rdev), os.minor(status.st_rdev)):
        raise stale(f"{node.source} is not the device {node.major}:{node.minor}")
    wanted, access = set(node.permissions) - {"m"}, _access(node.source, status, user, edits)
    if wanted - access:
        raise refusal(
            edits.names,
            f"{node.source}, which the sandbox's user (uid {user.uid}) cannot open",
            "change its mode, or "
            + ("name its group in the spec's additionalGids" if os.geteuid() == 0 else "join its group"),
        )
    if access - wanted:
        raise refusal(
            edits.names,
            f"the permissions {node.permissions or 'none'} of {node.source}, whose mode allows more",
            "change its mode, or give the workspace the docker backend",
        )
    if node.source == Path(node.path) and node.path.removeprefix("/dev/") in tree.DEVICES:
        return None
    if _in_system(node.path):
        raise refusal(edits.names, f"a node at {node.path}, among the host's programs")
    return tree.Mount(node.source.resolve(), node.path, devices=True)


def _access(path: Path, status: os.stat_result, user: User, edits: Edits) -> set[str]:
    ways = {"r": os.R_OK, "w": os.W_OK}
    if os.geteuid() != 0:  # the sandbox keeps the server's groups, and can gain none
        return {way for way, bit in ways.items() if os.access(path, bit)}
    shift = 6 if status.st_uid == user.uid else 3 if status.st_gid in (user.gid, *edits.groups) else 0
    return {way for way, bit in ways.items() if status.st_mode >> shift & bit}


def _mount(mount: spec.Mount, edits: Edits) -> tree.Mount | None:
    path, source = mount.container_path, Path(os.path.realpath(mount.host_path))
    if not (mount.is_bind and os.path.isabs(mount.host_path)):
        raise refusal(edits.names, f"the mount at {path}, which is not a bind mount")
    if odd := sorted(set(mount.options) - _OPTIONS):
        raise refusal(edits.names, f"the option {odd[0]} of the mount at {path}")
    if not os.path.exists(source):
        raise stale(f"there is no {mount.host_path}")
    if _in_system(path):
        if not os.path.exists(path) or os.path.isdir(path) != source.is_dir():
            raise refusal(
                edits.names,
                f"the mount at {path}, since the host's own programs are there and have no such place",
                f"put {source} there on the host, or give the workspace the docker backend",
            )
        path = os.path.realpath(path)
        if path == str(source) and _in_system(path) and not mount.writable:
            return None
    devices = mount.writable and "nodev" not in mount.options and beneath(str(source), "/dev")
    return tree.Mount(source, path, mount.writable, devices)


def _vet_system_links(links: dict[str, str], edits: Edits) -> None:
    """The host's need only lead to the same files."""
    ends = {path: os.path.realpath(posixpath.join(posixpath.dirname(path), to)) for path, to in links.items()}
    if wrong := [path for path, end in ends.items() if os.path.realpath(path) != end]:
        commands = "; ".join(shlex.join(["ln", "-sfn", links[path], path]) for path in wrong)
        raise refusal(
            edits.names,
            f"the symlink {', '.join(wrong)}, since the host's own programs are there and lack it",
            f"take that out of the spec, or on the host run: {commands}",
        )


def _vet_place(path: str, plan: SandboxPlan, fitting: Fitting) -> None:
    layout.check_device(path, plan)
    around = [step.path for step in fitting.steps if beneath(path, step.path)]
    if len(around) > 1 or path in layout.SYSTEM or any(overlap(path, each) for each in _TAKEN):
        raise refusal(plan.devices.names, f"anything at {path}, where the sandbox has something else")


def _in_system(path: str) -> bool:
    return any(beneath(path, folder) for folder in layout.SYSTEM)


def _make_place(top: Path, relative: str, step: tree.Mount | tree.Link) -> None:
    """No command has yet run in either folder, but `/etc` has symlinks that lead into the host's tree."""
    place = top
    for name in Path(relative).parts:
        if place.is_symlink() or not place.is_dir():
            place.unlink(missing_ok=True)
            place.mkdir()
            place.chmod(0o755)
        place /= name
    if place.is_dir() and not place.is_symlink():
        remove(place)
    place.unlink(missing_ok=True)
    if isinstance(step, tree.Mount):
        (place.mkdir if step.source.is_dir() else place.touch)()
