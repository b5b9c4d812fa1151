"""What an image has, learnt by running a script in it."""

import secrets
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from roost.backends import programs
from roost.backends.containers import portable
from roost.backends.containers.engine import Container, Engine, Image
from roost.backends.etc import TOOLKIT
from roost.backends.mounting.layout import Bind
from roost.errors import SandboxFailed
from roost.schema.limits import Limits
from roost.schema.sandboxes import User

NEEDS = "an image needs /bin/sh, and Python 3.9 or later with its standard library"

_SHELL = "/bin/sh"
_FOREIGN = "exec format error"
_PATIENCE_S = 120
_MAX_ANSWER = 2**20
_PYTHON = f"""
import ctypes, os, site, sys, tarfile
assert sys.version_info >= (3, 9)
seen = os.stat("{TOOLKIT}/guest")
print("guest=%s\\nrelease=%d.%d.%d\\nowner=%d" % (sys.executable, *sys.version_info[:3], seen.st_uid))
print("site=" + site.getsitepackages()[0])
"""
_SCRIPT = f"""
for python in python3 python {portable.PATH}/python3
do $python -I -S -c '{_PYTHON}' 2>/dev/null && break; done
for file in passwd group
do [ -f /etc/$file ] && while read -r line; do echo "$file=$line"; done </etc/$file; done
PATH=$PATH:{portable.PATH}
{programs.ASK_VERSIONS}
echo end=
"""


@dataclass(frozen=True)
class Survey:
    image: Image
    python: str | None
    """One that the guest can run on."""
    owner: tuple[int, int]
    """Whose the server's files seem to be. A rootless engine shows them as root's."""
    passwd: list[str]
    group: list[str]
    versions: dict[str, str | None]
    site: str | None
    """The folder in which that Python looks for `.pth` files."""

    def accounts(self, user: User, home: str) -> dict[str, str]:
        """The image's `passwd` and `group`, in which the sandbox's user comes first."""

        def others(lines: list[str]) -> str:
            return "".join(f"{line}\n" for line in lines if not line.startswith(f"{user.name}:"))

        shell = "/bin/bash" if self.versions["bash"] else "/bin/sh"
        return {
            "passwd": f"{user.name}:x:{user.uid}:{user.gid}::{home}:{shell}\n{others(self.passwd)}",
            "group": f"{user.name}:x:{user.gid}:\n{others(self.group)}",
        }


async def take(engine: Engine, image: Image, toolkit: Path, user: User, limits: Limits) -> Survey:
    name, binds = f"survey-{secrets.token_hex(4)}", [Bind(toolkit, TOOLKIT, writable=False)]
    container = Container(name, image, [_SHELL, "-c", _SCRIPT], user.uid, user.gid, binds, limits=limits)
    answer = b""
    try:
        async with engine.run(container) as running:
            with anyio.move_on_after(_PATIENCE_S), suppress(anyio.EndOfStream, anyio.BrokenResourceError):
                while not answer.endswith(b"end=\n") and len(answer) < _MAX_ANSWER:
                    answer += await running.stdio.receive()
            complaint = running.last_words()
    except SandboxFailed as error:
        if not any(path in error.message for path in (_SHELL, str(toolkit))):
            raise  # the engine's own trouble, which another image would not mend
        complaint = error.message
    if answer.endswith(b"end=\n"):
        return _parse(image, answer.decode(errors="replace"), user)
    if str(toolkit) in complaint:
        hint = "the engine must see the data folder at the same path, as by Docker Desktop's file sharing"
        raise SandboxFailed(f"cannot mount Roost's folders in a container: {complaint}", hint=hint)
    hint = (
        f"it is made for {image.machine}; use one for the engine's machine"
        if _FOREIGN in complaint
        else NEEDS
    )
    raise SandboxFailed(f"cannot run a shell in {image.name}: {complaint or 'it gave no answer'}", hint=hint)


def _parse(image: Image, answer: str, user: User) -> Survey:
    lines: defaultdict[str, list[str]] = defaultdict(list)
    for line in answer.split("\n"):
        key, _, value = line.partition("=")
        lines[key].append(value)
    said = {key: values[-1] for key, values in lines.items()}
    said["python"] = said.get("release", "")
    # The image speaks for itself, so it is believed only as far as the two kinds of engine go.
    owner = (0, 0) if said.get("owner") == "0" else (user.uid, user.gid)
    versions = programs.versions_in(said)
    return Survey(
        image, said.get("guest"), owner, lines["passwd"], lines["group"], versions, said.get("site")
    )
