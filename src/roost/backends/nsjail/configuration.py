"""nsjail's configuration, in protobuf's text format. Its command line would split a path at a colon."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import assert_never

from roost.backends.jails import tree
from roost.backends.jails.identity import starting_capabilities
from roost.backends.programs import SYSTEM_PATH
from roost.guest.devices import mount_points

_LINKS = {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}


def command(nsjail: str, configuration: int) -> list[str]:
    """nsjail ends its jail when it dies, but would itself outlive the server."""
    setpriv = shutil.which("setpriv", path=SYSTEM_PATH) or "setpriv"
    return [setpriv, "--pdeathsig", "KILL", nsjail, "--config", f"/proc/self/fd/{configuration}"]


def write(
    program: Sequence[str],
    steps: Sequence[tree.Step] = (),
    *,
    capabilities: Sequence[str] = (),
    inherited: Sequence[int] = (),
    seal_proc: bool = False,
) -> int:
    """A descriptor of the file."""
    mounted = sorted(map(Path, mount_points()))
    lines = [
        "mode: ONCE log_level: ERROR",
        # By default a program has ten minutes, 32 files of a megabyte each, and the lowest priority.
        f"time_limit: 0 disable_rl: true nice_level: {os.getpriority(os.PRIO_PROCESS, 0)}",
        # From a cgroup namespace, commands could not join their group.
        _fields(hostname="roost", clone_newuser=os.geteuid() != 0, clone_newcgroup=False),
        *(_fields(cap=name) for name in (*starting_capabilities(), *capabilities)),
        *(f"pass_fd: {fd}" for fd in inherited),
        _mount("/proc", fstype="proc", rw=not seal_proc, nodev=True, noexec=True),
        _mount("/dev", fstype="tmpfs", options="mode=755", nodev=True),
        _mount(
            "/dev/pts", fstype="devpts", options="newinstance,ptmxmode=0666,mode=620", rw=True, noexec=True
        ),
        *(line for step in (*tree.system(), *_devices(), *steps) for line in _take(step, mounted)),
        f"exec_bin {{ {_fields(path=program[0])} {' '.join(_fields(arg=word) for word in program[1:])} }}",
    ]
    fd = os.memfd_create("nsjail.cfg")
    with open(fd, "w", closefd=False) as file:
        file.write("\n".join(lines))
    return fd


def _devices() -> list[tree.Step]:
    return [
        *(tree.Mount(Path("/dev", name), f"/dev/{name}", devices=True) for name in tree.DEVICES),
        *(tree.Link(f"/dev/{name}", f"/proc/self/fd{number}") for name, number in _LINKS.items()),
        tree.Link("/dev/ptmx", "pts/ptmx"),
    ]


def _take(step: tree.Step, mounted: list[Path]) -> Iterator[str]:
    match step:
        case tree.Link():
            yield _mount(step.path, src=step.target, is_symlink=True)
        case tree.Memory():
            yield _mount(
                step.path, fstype="tmpfs", options=f"mode=1777,size={step.size_mb}m", rw=True, nodev=True
            )
        case tree.Mount():
            # nsjail takes along the mounts beneath a source, but leaves them as writable as they were.
            inner = (each.relative_to(step.source) for each in mounted if step.source in each.parents)
            for part in (Path(), *(each for each in inner if os.path.exists(step.source / each))):
                source, path = (step.mapped or step.source) / part, step.path / part
                yield _mount(
                    str(path), src=str(source), is_bind=True, rw=step.writable, nodev=not step.devices
                )
        case _:
            assert_never(step)


def _mount(path: str, **fields: str | bool) -> str:
    return f"mount {{ {_fields(dst=path, nosuid=True, **fields)} }}"


def _fields(**fields: str | bool) -> str:
    return " ".join(f"{name}: {_literal(value)}" for name, value in fields.items())


def _literal(value: str | bool) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return (
        '"'
        + re.sub(rb"[^\w/.,=-]", lambda found: b"\\%03o" % ord(found[0]), os.fsencode(value)).decode()
        + '"'
    )
