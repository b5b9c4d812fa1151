"""The toolkit: one folder with the guest, Python, pip, uv and whatever else a sandbox would not see.

The server's own environment is never mounted, since it may hold anything and lie anywhere. The toolkit is a
virtual environment that also sees the system's packages. Being one spares pip the distribution's refusal to
install, and its `pip.conf` sends installs to the home without affecting the environments that agents make.
"""

import hashlib
import importlib.metadata
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from roost import guest
from roost.backends import etc
from roost.backends.programs import Programs, Python, in_system
from roost.backends.storage import remove
from roost.config import Config
from roost.errors import InvalidConfig
from roost.schema.mounts import PACKAGES

_GUEST = Path(guest.__file__).parent
_PIP = '#!/bin/sh\nexec "${0%/*}/python" -m pip "$@"\n'


@dataclass(frozen=True)
class Toolkit:
    folder: Path
    python: Python
    versions: dict[str, str | None]


def ensure_toolkit(config: Config, programs: Programs) -> Toolkit:
    """The toolkit for these programs. Call this while no sandbox runs: it removes any other."""
    folder = config.data.toolkits / _fingerprint(config, programs)
    if not folder.is_dir():
        draft = folder.with_name("draft")
        remove(draft)
        _build(draft, config, programs)
        draft.rename(folder)
    for other in folder.parent.iterdir():
        if other != folder:
            remove(other)
    return Toolkit(folder, programs.python, json.loads((folder / "versions.json").read_bytes()))


def sudo(python: str) -> str:
    """The program, for a sandbox whose guest runs on `python`."""
    return f"""#!{python} -IS
import sys
sys.path.append("{etc.TOOLKIT}/guest")
from roost_guest.sudo import main
main("{etc.METADATA}")
"""


def _fingerprint(config: Config, programs: Programs) -> str:
    sources = [
        *sorted(_GUEST.glob("*.py")),
        *map(Path, (__file__, etc.__file__)),
        *etc.sources(config),
        _pip(),
        programs.python.executable,
        *(path for path in programs.others.values() if path),
    ]
    if (playwright := importlib.util.find_spec("playwright")) and playwright.origin:
        sources.append(Path(playwright.origin))
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in sources]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]


def _build(folder: Path, config: Config, programs: Programs) -> None:
    (folder / "bin").mkdir(parents=True)
    _add_guest(folder, programs.python)
    _add_python(folder, programs.python)
    _add_others(folder, programs)
    _add_sudo(folder)
    etc.build(folder / "etc", config)
    versions = programs.versions() | {"pip": importlib.metadata.version("pip")}
    (folder / "versions.json").write_text(json.dumps(versions))
    open_to_all(folder)


def open_to_all(folder: Path) -> None:
    """Whatever the server's umask, the sandbox's user must read it."""
    for parent, _, names in os.walk(folder):
        os.chmod(parent, 0o755)
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink() and not _is_open_to_all(path):
                path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)


def _add_guest(folder: Path, python: Python) -> None:
    package = folder / "guest/roost_guest"
    shutil.copytree(_GUEST, package, ignore=shutil.ignore_patterns("__pycache__"))
    compiler = [
        str(python.executable),
        "-I",
        "-m",
        "compileall",
        "-q",
        "--invalidation-mode",
        "unchecked-hash",
    ]
    compiled = subprocess.run([*compiler, "-s", folder, package], capture_output=True, text=True, check=False)
    if compiled.returncode:
        raise InvalidConfig(
            f"{python.executable} cannot compile the guest: {(compiled.stdout + compiled.stderr)[-500:]}",
            hint="name another Python in sandbox_python",
        )


def _add_python(folder: Path, python: Python) -> None:
    release = "{}.{}".format(*python.version)
    (folder / "pyvenv.cfg").write_text(
        f"home = {python.executable.parent}\ninclude-system-site-packages = true\n"
    )
    (folder / "pip.conf").write_text("[install]\nuser = true\nroot-user-action = ignore\n")
    for name in ("python", "python3", f"python{release}"):
        (folder / "bin" / name).symlink_to(python.executable)
    for name in ("pip", "pip3"):
        (folder / "bin" / name).write_text(_PIP)
        (folder / "bin" / name).chmod(0o755)
    packages = folder / f"lib/python{release}/site-packages"
    packages.mkdir(parents=True)
    (packages / "shared.pth").write_text(f"{PACKAGES}\n")  # ignored where nothing is mounted there
    if python.version >= (3, 10):  # an older one has to bring its own
        shutil.copytree(_pip(), packages / "pip", copy_function=share)


def _add_others(folder: Path, programs: Programs) -> None:
    for name in ("uv", "rg", "node", "npm"):
        path, place = programs.others[name], folder / "bin" / name
        if path is None:
            continue
        if in_system(path) or sys.platform != "linux":
            place.symlink_to(path)
        elif name != "npm":
            share(path, place)
        elif path.name == "npm-cli.js":
            shutil.copytree(
                path.parents[1], folder / "lib/node_modules/npm", symlinks=True, copy_function=share
            )
            for command in ("npm", "npx"):
                (folder / "bin" / command).symlink_to(f"../lib/node_modules/npm/bin/{command}-cli.js")
    (folder / "bin/uvx").write_text('#!/bin/sh\nexec "${0%/*}/uv" tool run "$@"\n')
    (folder / "bin/uvx").chmod(0o755)


def _add_sudo(folder: Path) -> None:
    """Not in `bin`, which is also on the PATH of the backend `host`."""
    (folder / "sbin").mkdir()
    (folder / "sbin/sudo").write_text(sudo(f"{etc.TOOLKIT}/bin/python"))
    (folder / "sbin/sudo").chmod(0o755)


def _pip() -> Path:
    spec = importlib.util.find_spec("pip")
    if not (spec and spec.origin):
        raise InvalidConfig("pip is not installed beside Roost", hint="reinstall Roost with its dependencies")
    return Path(spec.origin).parent


def share(source: str | Path, target: str | Path) -> None:
    """A hard link where that is possible and the mode can stay as it is; else a copy."""
    try:
        if _is_open_to_all(Path(source)):
            os.link(source, target)
            return
    except OSError:
        pass
    shutil.copy2(source, target)


def _is_open_to_all(file: Path) -> bool:
    mode = file.stat().st_mode
    return bool(mode & 0o004) and bool(mode & 0o100) == bool(mode & 0o001)
