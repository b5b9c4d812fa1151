"""What some devices add to a sandbox, with the gaps in their specs filled in from the host."""

import os
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from roost.backends.cdi.spec import ContainerEdits, DeviceNode, Hook, Mount
from roost.errors import Unsupported

KINDS = {stat.S_IFCHR: "c", stat.S_IFBLK: "b", stat.S_IFIFO: "p"}


@dataclass(frozen=True)
class Node:
    path: str
    source: Path
    kind: str
    """One of KINDS."""
    major: int
    minor: int
    permissions: str
    """Of `r`, `w` and `m`, as a device cgroup takes them. It may be empty."""
    mode: int
    uid: int | None
    """If None, and likewise `gid`, an engine gives it to the container's user."""
    gid: int | None

    @classmethod
    def of(cls, node: DeviceNode) -> Self:
        source, kind = Path(node.host_path or node.path), (node.type or "").replace("u", "c")
        numbers, mode = (node.major, node.minor), 0o666
        try:
            status = source.stat()
        except OSError as error:
            if not (kind and (node.major or kind == "p")):
                raise stale(f"{source}: {error.strerror}") from error
        else:
            mode, found = stat.S_IMODE(status.st_mode), KINDS.get(stat.S_IFMT(status.st_mode))
            if found is None or kind not in ("", found):
                raise stale(f"{source} is not the kind of device that its spec says")
            kind, numbers = (
                found,
                numbers if node.major else (os.major(status.st_rdev), os.minor(status.st_rdev)),
            )
        permissions = "" if node.permissions == "none" else node.permissions
        mode = mode if node.file_mode is None else node.file_mode & 0o777
        return cls(node.path, source, kind, *numbers, permissions, mode, node.uid, node.gid)

    def matches(self, mode: int, major: int, minor: int) -> bool:
        return (KINDS.get(stat.S_IFMT(mode)), major, minor) == (self.kind, self.major, self.minor)


@dataclass(frozen=True)
class Edits:
    names: Sequence[str] = ()
    """Of the devices: all that an engine needs if it reads the specs itself."""
    nodes: Sequence[Node] = ()
    mounts: Sequence[Mount] = ()
    """Each after those that it lies in."""
    env: Mapping[str, str] = field(default_factory=dict)
    groups: Sequence[int] = ()
    """Further groups of the sandbox's user."""
    hooks: Sequence[Hook] = ()

    @property
    def paths(self) -> list[str]:
        return [*(node.path for node in self.nodes), *(mount.container_path for mount in self.mounts)]

    @classmethod
    def of(cls, names: Sequence[str], parts: Sequence[ContainerEdits]) -> Self:
        """Where two parts name the same path or variable, the later one wins."""
        if any(part.net_devices for part in parts):
            raise refusal(names, "netDevices, since a sandbox's only way out is the proxy")
        if any(part.intel_rdt is not None for part in parts):
            raise refusal(names, "intelRdt")
        nodes = {node.path: node for part in parts for node in part.device_nodes}
        mounts = {mount.container_path: mount for part in parts for mount in part.mounts}
        return cls(
            names,
            [Node.of(node) for node in nodes.values()],
            [mounts[path] for path in sorted(mounts)],
            dict(each.split("=", 1) for part in parts for each in part.env),
            sorted({gid for part in parts for gid in part.additional_gids} - {0}),
            list(dict.fromkeys(hook for part in parts for hook in part.hooks)),
        )


def refusal(names: Sequence[str], what: str, hint: str = "take that out of the spec") -> Unsupported:
    return Unsupported(f"cannot attach {', '.join(names)}: Roost cannot apply {what}", hint=hint)


def stale(finding: str) -> Unsupported:
    return Unsupported(
        f"a device's spec does not fit this host: {finding}",
        hint="load its driver, or generate the spec anew",
    )
