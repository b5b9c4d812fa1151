"""The note of which process is a sandbox's first, kept in its scratch folder, as bubblewrap writes it.

A guest ends when its stream closes, or by the signal at its parent's death. One that has been stopped from
outside misses the first, and under a root server the second too: that signal is sent with the rights of
bubblewrap's outer process, which has none over another user. Such a guest is found by this note, and killed.
"""

import json
import os
import select
import signal
from contextlib import suppress
from pathlib import Path

from roost.backends.etc import METADATA

_NAME = "bubblewrap.json"
_DYING_MS = 5000


def create(scratch: Path) -> int:
    """The descriptor for `--info-fd`."""
    return os.open(scratch / _NAME, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)


def write(scratch: Path, pid: int) -> None:
    """For a program that takes no such note itself."""
    namespace = os.stat(f"/proc/{pid}/ns/mnt").st_ino
    (scratch / _NAME).write_text(json.dumps({"child-pid": pid, "mnt-namespace": namespace}))


def read(scratch: Path) -> dict[str, int]:
    facts: dict[str, int] = json.loads((scratch / _NAME).read_bytes())
    return facts


def kill_survivor(scratch: Path) -> None:
    with suppress(OSError, ValueError, KeyError):
        pid = read(scratch)["child-pid"]
        handle = os.pidfd_open(pid)
        try:
            # The number may since have gone to any other process, but none of those has this mount.
            if os.path.samefile(f"/proc/{pid}/root{METADATA}", scratch / "metadata"):
                signal.pidfd_send_signal(handle, signal.SIGKILL)
                exit_of = select.poll()
                exit_of.register(handle, select.POLLIN)
                exit_of.poll(_DYING_MS)
        finally:
            os.close(handle)
