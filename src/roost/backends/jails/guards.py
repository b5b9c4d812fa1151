"""Keeping read-only and hidden paths so, in a folder that the host goes on changing.

A protection is a mount over the path, and Linux drops that mount when the host replaces the file, as git and
most editors do at each save. So protections are not fixed at launch: a helper enters the sandbox's mount
namespace and adds whichever are missing, and runs again whenever the sandbox's mount table has changed.

Its first run also gives a sandbox with the setting `root` its writable `/`. Bubblewrap must not: it would
follow the sandbox's symlinks with the host's tree in reach, and start the guest among the sandbox's files.
"""

import json
import os
import sys
from pathlib import Path

import anyio

from roost.backends.etc import METADATA
from roost.backends.jails import record
from roost.backends.mounting.layout import LOCAL_PROGRAMS, Layout
from roost.errors import SandboxFailed
from roost.schema.mounts import ROOT_LAYER

STAGE = "/.stage"
"""Where the helper puts a writable `/` together."""

_HELPER = Path(__file__).with_name("guard_helper.py")
_PATIENCE_S = 30


class Guards:
    def __init__(self, layout: Layout, scratch: Path) -> None:
        self._guards = layout.guards
        self._graft = _graft(layout)
        """Until it is done."""
        self._scratch = scratch
        self._sandbox: dict[str, int] = {}
        self._lock = anyio.Lock(fast_acquire=True)
        self._when_last_whole: tuple[bytes, list[bool]] | None = None

    async def ensure(self) -> None:
        if not (self._guards or self._graft):
            return
        async with self._lock:
            self._sandbox = self._sandbox or record.read(self._scratch)
            mount_table, present = self._look()
            if (mount_table, present) != self._when_last_whole:
                self._when_last_whole = await self._apply(), present
                self._graft = None

    def _look(self) -> tuple[bytes, list[bool]]:
        present = [guard.on_host is not None and os.path.exists(guard.on_host) for guard in self._guards]
        try:
            return Path(f"/proc/{self._sandbox['child-pid']}/mountinfo").read_bytes(), present
        except OSError:
            return b"", present

    async def _apply(self) -> bytes:
        order = {
            "pid": self._sandbox["child-pid"],
            "namespace": self._sandbox.get("mnt-namespace"),
            "covers": METADATA,
            "graft": self._graft,
            "guards": [(guard.path, guard.rule) for guard in self._guards],
        }
        cause = "it took too long"
        with anyio.move_on_after(_PATIENCE_S):
            command = [sys.executable, "-I", "-S", str(_HELPER)]
            done = await anyio.run_process(command, input=json.dumps(order).encode(), check=False)
            if done.returncode == 0:
                return done.stdout
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if self._graft:
            raise SandboxFailed(
                f"cannot set up / and the protected paths: {cause}",
                hint=f"turn the setting root off, and look at {ROOT_LAYER}",
            )
        raise SandboxFailed(
            f"cannot protect the read-only and hidden paths: {cause}",
            hint="check those paths; an attached project's are switched off by protect_git=false",
        )


def _graft(layout: Layout) -> dict[str, object] | None:
    if layout.sealed is None:
        return None
    opened = any(mount.path == LOCAL_PROGRAMS and mount.writable for mount in layout.mounts)
    programs = LOCAL_PROGRAMS if opened else None
    return {"layer": ROOT_LAYER, "stage": STAGE, "sealed": layout.sealed, "programs": programs}
