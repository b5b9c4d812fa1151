"""The programs of this machine that every sandbox is given."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import uv

from roost.config import Config
from roost.errors import InvalidConfig
from roost.schema.sandboxes import Check

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

_ASK_PYTHON = "import json, sys; print(json.dumps([sys.version_info[:3], sys.base_prefix]))"
_OLDEST_GUEST = (3, 9)
_OLDEST_PIP = (3, 10)
_WANTED = ("bash", "git", "rg", "node", "npm")
_TOOLS = ("python", "pip", "uv", "bash", "git", "rg", "node", "npm")
ASK_VERSIONS = f"""for tool in {" ".join(_TOOLS)}
do (set -f; set -- $($tool --version 2>/dev/null); echo "$tool=$*") & done; wait
"""
"""For the shell of another system."""

_PACKAGES = {"rg": "ripgrep", "node": "nodejs"}
_WITHOUT = {
    "rg": "the grep and glob tools will not work",
    "bash": "commands will run in sh",
}


@dataclass(frozen=True)
class Python:
    executable: Path
    version: tuple[int, ...]
    prefix: Path


@dataclass(frozen=True)
class Programs:
    python: Python
    others: dict[str, Path | None]

    def versions(self) -> dict[str, str | None]:
        return {"python": ".".join(map(str, self.python.version))} | {
            name: _version(name, path) if path else None for name, path in self.others.items()
        }

    def checks(self) -> list[Check]:
        versions = self.versions()
        found = [
            Check(name="python", status="ok", detail=f"{versions['python']} at {self.python.executable}")
        ]
        for name, path in self.others.items():
            if versions[name]:
                found.append(Check(name=name, status="ok", detail=f"{versions[name]} at {path}"))
            else:
                problem = f"{path} does not run" if path else "not found"
                detail = f"{problem}: {_WITHOUT.get(name, f'sandboxes will have no {name}')}"
                fix = f"install the package {_PACKAGES.get(name, name)}, or run scripts/setup"
                found.append(Check(name=name, status="warning", detail=detail, fix=fix))
        return found


def find_programs(config: Config) -> Programs:
    return Programs(_python(config), {"uv": Path(uv.find_uv_bin())} | {name: _find(name) for name in _WANTED})


def versions_in(said: Mapping[str, str]) -> dict[str, str | None]:
    """From the answers to ASK_VERSIONS, by tool."""
    return {tool: _release(said.get(tool, "")) for tool in _TOOLS}


def in_system(path: Path) -> bool:
    """Whether a sandbox sees `path` without a mount of its own."""
    return path.parts[1] in ("usr", "bin", "sbin")


def _find(name: str) -> Path | None:
    found = shutil.which(name, path=SYSTEM_PATH) or shutil.which(name)
    return Path(found).resolve() if found else None


def _python(config: Config) -> Python:
    """The system's where it will do, since a sandbox sees that anyway; else the one that runs the server."""
    if config.sandbox_python:
        chosen = _ask(config.sandbox_python)
        if chosen is None or chosen.version < _OLDEST_GUEST:
            raise InvalidConfig(
                f"{config.sandbox_python} is not a working Python 3.9 or later", hint="check sandbox_python"
            )
        return chosen
    if sys.platform == "linux":  # on a Mac it is a stub that offers to install the developer tools
        system = _ask(Path("/usr/bin/python3").resolve())
        if system and system.version >= _OLDEST_PIP:
            return system
    own = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    return Python(own, sys.version_info[:3], Path(sys.base_prefix).resolve())


def _ask(python: Path) -> Python | None:
    # A minimal install lacks modules that the guest needs.
    if answer := _output([python, "-I", "-S", "-c", f"import ctypes, tarfile; {_ASK_PYTHON}"]):
        version, prefix = json.loads(answer)
        return Python(python, tuple(version), Path(prefix).resolve())
    return None


def _version(name: str, path: Path) -> str | None:
    manifest = path.parent.parent / "package.json"
    if name == "npm" and manifest.is_file():  # asking npm takes a third of a second
        return str(json.loads(manifest.read_bytes())["version"])
    return _release(_output([path, "--version"]))


def _release(words: str) -> str | None:
    found = re.search(r"\d+\.\d+(\.\d+)?", words)
    return found[0] if found else None


def _output(command: list[str | Path]) -> str:
    try:
        env = {"PATH": os.environ.get("PATH", SYSTEM_PATH)}
        return subprocess.run(command, capture_output=True, text=True, timeout=30, env=env, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
