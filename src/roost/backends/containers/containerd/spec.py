"""A container as an OCI runtime's spec. `ctr` has no flags for much of it, and adds nothing to it."""

from pathlib import Path
from typing import Any

from roost.backends import seccomp
from roost.backends.cdi.edits import Edits, Node, refusal
from roost.backends.containers.engine import Container
from roost.backends.mounting.layout import Bind
from roost.backends.programs import SYSTEM_PATH
from roost.schema.limits import Limits

HOSTS = "127.0.0.1 localhost roost\n::1 localhost\n"

_MB = 2**20
_PERIOD_US = 100_000
_INERT = ("nosuid", "noexec", "nodev")
_MASKED = [
    *(f"/proc/{name}" for name in ("acpi", "asound", "interrupts", "kcore", "keys", "latency_stats")),
    *(f"/proc/{name}" for name in ("sched_debug", "scsi", "timer_list", "timer_stats")),
    *("/sys/firmware", "/sys/devices/virtual/powercap"),
]
_READ_ONLY = [f"/proc/{name}" for name in ("bus", "fs", "irq", "sys", "sysrq-trigger")]
_MOMENTS = ("prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop")


def of(container: Container, root: Path, hosts: Path, cgroup: str) -> dict[str, Any]:
    """The runtime adds the harmless devices, and brings loopback up."""
    capabilities = [f"CAP_{name}" for name in container.capabilities]
    env = {"PATH": SYSTEM_PATH, **container.image.env}
    devices, (uid, gid) = container.devices, container.owner or (container.uid, container.gid)
    access = [{"allow": False, "access": "rwm"}, *_allowances(devices)]
    return {
        "ociVersion": "1.0.2",
        "hostname": "roost",
        "root": {"path": str(root), "readonly": not container.lasting},
        "process": {
            "args": list(container.command),
            "cwd": "/",
            "env": [f"{name}={value}" for name, value in env.items()],
            "user": {"uid": container.uid, "gid": container.gid, "additionalGids": list(devices.groups)},
            "capabilities": dict.fromkeys(("bounding", "permitted", "effective"), capabilities),
            "noNewPrivileges": True,
        },
        "mounts": _mounts(container, Bind(hosts, "/etc/hosts", writable=False), uid, gid),
        "hooks": _hooks(devices),
        "linux": {
            "namespaces": [{"type": kind} for kind in ("pid", "mount", "network", "ipc", "uts", "cgroup")],
            "cgroupsPath": cgroup,
            "resources": {"devices": access, **_resources(container.limits)},
            "devices": [_node(node, uid, gid) for node in devices.nodes],
            "sysctl": {"net.ipv4.ip_unprivileged_port_start": "0"},
            "maskedPaths": _MASKED,
            "readonlyPaths": _READ_ONLY,
            "seccomp": seccomp.profile(),
        },
    }


def _mounts(container: Container, hosts: Bind, uid: int, gid: int) -> list[dict[str, Any]]:
    kernels = [
        _mount("/proc", "proc", *_INERT),
        _mount("/sys", "sysfs", *_INERT, "ro"),
        _mount("/sys/fs/cgroup", "cgroup", *_INERT, "ro"),  # where runtimes learn how much they may use
        _mount("/dev", "tmpfs", "nosuid", "mode=755", "size=64m"),
        _mount("/dev/pts", "devpts", "nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"),
        _mount("/dev/mqueue", "mqueue", *_INERT),
    ]
    memory = [  # each needs an owner, since runc gives it the mode of the folder beneath
        _mount(path, "tmpfs", "nosuid", "nodev", f"uid={uid}", f"gid={gid}", f"size={size_mb}m")
        for path, size_mb in {"/dev/shm": 64, **container.memory}.items()
    ]
    binds = [_bind(bind) for bind in (hosts, *container.binds)]
    brought = [
        _mount(each.container_path, each.type or "bind", *each.options) | {"source": each.host_path}
        for each in container.devices.mounts
    ]
    return kernels + sorted(memory + binds + brought, key=lambda mount: mount["destination"])


def _mount(path: str, kind: str, *options: str) -> dict[str, Any]:
    return {"destination": path, "type": kind, "source": kind, "options": list(options)}


def _bind(bind: Bind) -> dict[str, Any]:
    # What the host has mounted within a read-only folder is left out, since it would stay writable.
    access = ("rbind", "rw") if bind.writable else ("bind", "ro")
    return _mount(bind.path, "bind", *access, "rprivate", "nosuid", "nodev") | {"source": str(bind.source)}


def _node(node: Node, uid: int, gid: int) -> dict[str, Any]:
    owner = {"uid": uid if node.uid is None else node.uid, "gid": gid if node.gid is None else node.gid}
    return {"path": node.path, "fileMode": node.mode, **_numbers(node), **owner}


def _allowances(devices: Edits) -> list[dict[str, Any]]:
    ruled = (node for node in devices.nodes if node.permissions and node.kind != "p")
    return [{"allow": True, "access": node.permissions, **_numbers(node)} for node in ruled]


def _numbers(node: Node) -> dict[str, Any]:
    return {"type": node.kind, "major": node.major, "minor": node.minor}


def _hooks(devices: Edits) -> dict[str, list[dict[str, Any]]]:
    found: dict[str, list[dict[str, Any]]] = {}
    for hook in devices.hooks:
        if hook.hook_name not in _MOMENTS:
            raise refusal(devices.names, f"a hook named {hook.hook_name}")
        found.setdefault(hook.hook_name, []).append(hook.model_dump(exclude={"hook_name"}, exclude_none=True))
    return found


def _resources(limits: Limits) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if limits.memory_mb:
        found["memory"] = dict.fromkeys(("limit", *["swap"] * _counts_swap()), limits.memory_mb * _MB)
    if limits.cpus:
        found["cpu"] = {"quota": round(limits.cpus * _PERIOD_US), "period": _PERIOD_US}
    if limits.pids:
        found["pids"] = {"limit": limits.pids}
    return found


def _counts_swap() -> bool:
    """With cgroups of version 1, a runtime fails on a limit that the kernel does not offer."""
    legacy = Path("/sys/fs/cgroup/memory")
    return not legacy.exists() or (legacy / "memory.memsw.limit_in_bytes").exists()
