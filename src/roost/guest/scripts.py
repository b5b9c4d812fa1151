"""Short shell scripts of the worker's own. They are limited as commands are, but not listed among them."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from . import wire
from .crew import in_thread
from .faults import Fault
from .lean import readable

if TYPE_CHECKING:
    from .channels import Channel
    from .keepers import Job
    from .state import Guest

_GLANCE_S = 0.1
_MAX_COMPLAINT = 2000


def run(guest: Guest, channel: Channel, *, script: str, env: dict[str, str], time_s: float) -> None:
    """Send its stdout. What it leaves running goes on, provided that it has let go of that."""
    theirs = os.open(os.devnull, os.O_RDONLY)
    (stdout, their_out), (stderr, their_err) = os.pipe(), os.pipe()
    with open(stdout, "rb", 0) as output, open(stderr, "rb", 0) as complaints:
        try:
            argv, stdio = [guest.shell, "-c", script], (theirs, their_out, their_err)
            job = guest.keepers.start(argv, "/", guest.environment(env), stdio)
        finally:
            for fd in (theirs, their_out, their_err):
                os.close(fd)
        deadline = time.monotonic() + time_s

        def await_word_from(fd: int) -> None:
            while not readable([fd], _GLANCE_S):
                if channel.closed or time.monotonic() > deadline:
                    raise Fault(
                        "busy", f"no answer came within {time_s:g} s", "the sandbox may be overloaded"
                    )

        try:
            await_word_from(stdout)
            while data := output.read(wire.MAX_DATA):
                channel.send(data)
                await_word_from(stdout)
            await_word_from(job.fd)
            job.advance()
        finally:
            if job.status is None:
                job.kill()
            in_thread(_see_out, job)
        if job.status:
            os.set_blocking(stderr, False)
            said = (complaints.read(_MAX_COMPLAINT) or b"").decode(errors="replace").strip()
            raise Fault("unavailable", said or "a helper of Roost's was killed", "try again")


def _see_out(job: Job) -> None:
    with suppress(OSError):
        while not job.finished:
            job.advance()
