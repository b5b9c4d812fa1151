"""What a sandbox with the setting `root` is given. `guest.root` says what root is."""

import json
import platform
from pathlib import Path

from roost.backends import seccomp
from roost.backends.etc import METADATA, TOOLKIT
from roost.backends.toolkit import Toolkit
from roost.schema.mounts import HOME

_VARIABLES = {
    "HOME": "/root",
    "USER": "root",
    "LOGNAME": "root",
    "PYTHONUSERBASE": f"{HOME}/.local",  # what root installs is meant for everyone
}


def starter(toolkit: Toolkit) -> dict[str, object]:
    """For the guest: the words to put before a command that is to run as root, and root's variables."""
    code = (
        f"import sys; sys.path.append('{TOOLKIT}/guest'); "
        f"from roost_guest.root import main; main('{METADATA}', sys.argv[1:])"
    )
    return {"command": [str(toolkit.python.executable), "-I", "-S", "-c", code], "env": _VARIABLES}


def furnish(metadata: Path, env: dict[str, str]) -> None:
    """Write what `sudo` reads. It keeps the variables in `env`, without which little works in a sandbox."""
    files = {
        "owners.bpf": seccomp.ignoring_owners(platform.machine()),
        "sudo.json": json.dumps({"kept": list(env), "root": _VARIABLES}).encode(),
    }
    for name, content in files.items():
        (metadata / name).write_bytes(content)
        (metadata / name).chmod(0o644)
