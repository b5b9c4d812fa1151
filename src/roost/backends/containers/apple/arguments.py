"""A container as the arguments of `container run`.

It has no flag for no-new-privileges or for a system call filter. The guest takes on both by itself.
"""

from roost.backends.containers.engine import Container
from roost.backends.mounting.layout import Bind
from roost.errors import Unsupported
from roost.schema.limits import Limits

OWNER = "roost.owner"

_LEAST_MB = 200
_WAIT = "echo; read -r line"


def of(container: Container, name: str, owner: str) -> list[str]:
    """Its first process prints a line, and then only waits for the end of its input."""
    memory = dict(container.memory)
    return [
        *("run", "--rm", "--interactive", "--progress", "none"),
        *("--name", name, "--label", f"{OWNER}={owner}", "--platform", "linux/arm64"),
        *("--network", "none", "--no-dns", "--read-only", "--cap-drop", "ALL"),
        *(word for each in container.capabilities for word in ("--cap-add", f"CAP_{each}")),
        *("--user", f"{container.uid}:{container.gid}", "--workdir", "/"),
        *_limits(container.limits),
        *("--shm-size", f"{memory.pop('/dev/shm', 64)}M"),
        *(word for bind in container.binds for word in ("--volume", _volume(bind))),
        *(word for path, size_mb in memory.items() for word in ("--mount", _tmpfs(path, size_mb))),
        *("--entrypoint", "/bin/sh", container.image.name, "-c", _WAIT),
    ]


def _limits(limits: Limits) -> list[str]:
    if limits.cpus and limits.cpus % 1:
        raise _refusal("limits.cpus", "a virtual machine has whole processors")
    if limits.memory_mb and limits.memory_mb < _LEAST_MB:
        raise _refusal("limits.memory_mb", f"a virtual machine needs {_LEAST_MB} MB")
    cpus = ["--cpus", f"{limits.cpus:.0f}"] if limits.cpus else []
    return cpus + (["--memory", f"{limits.memory_mb}M"] if limits.memory_mb else [])


def _volume(bind: Bind) -> str:
    """`--mount` would take no single file, and no path with `,` or `=`. Neither flag knows any quoting."""
    for path in (str(bind.source), bind.path):
        if ":" in path:
            raise _refusal(f"the mount of {path}", "it takes no path with a colon")
    return f"{bind.source}:{bind.path}{'' if bind.writable else ':ro'}"


def _tmpfs(path: str, size_mb: int) -> str:
    if {",", "="} & {*path}:
        raise _refusal(f"the memory mount at {path}", "it takes no such path with `,` or `=`")
    return f"type=tmpfs,target={path},size={size_mb}M,mode=1777"


def _refusal(what: str, reason: str) -> Unsupported:
    return Unsupported(
        f"the apple backend cannot honour {what}: {reason}", hint="change that, or use the docker backend"
    )
