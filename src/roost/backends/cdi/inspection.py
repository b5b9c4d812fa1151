"""Seeing through the guest that devices are really there."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

from roost.backends.cdi.edits import Node
from roost.errors import SandboxFailed
from roost.sandbox.link import Link


class _Found(BaseModel):
    model_config = ConfigDict(defer_build=True)

    nodes: dict[str, tuple[int, int, int, str]]
    """The mode, the numbers, and which of `r` and `w` the guest's user may do."""
    mounts: list[str]


async def confirm(link: Link, nodes: Sequence[Node], mounts: Sequence[str], *, hint: str) -> None:
    if not (nodes or mounts):
        return
    found = await link.call("devices.find", _Found, nodes=[node.path for node in nodes], mounts=mounts)
    for node in nodes:
        if node.path not in found.nodes:
            raise SandboxFailed(f"the device {node.path} was asked for, and is not in the sandbox", hint=hint)
        mode, major, minor, access = found.nodes[node.path]
        if not node.matches(mode, major, minor):
            wanted = f"{node.kind} {node.major}:{node.minor}"
            raise SandboxFailed(f"the sandbox's {node.path} is not the device {wanted}", hint=hint)
        if not set(node.permissions) <= {*access, "m"}:
            raise SandboxFailed(
                f"the sandbox's user cannot open {node.path}",
                hint="in the spec, change its fileMode, uid or gid, or name its group in additionalGids",
            )
    if missing := [path for path in mounts if path not in found.mounts]:
        raise SandboxFailed(
            f"a device's mount at {missing[0]} was asked for, and is not in the sandbox", hint=hint
        )
