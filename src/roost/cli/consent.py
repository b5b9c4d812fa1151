"""Asking the person at the terminal about a call, while anyone else may decide it too."""

import os
import re
import select
import sys
import termios
from contextlib import suppress

from roost.cli import calls, terminal
from roost.client.sync.approvals import Approvals
from roost.errors import Conflict, Forbidden, InvalidRequest, Unavailable

_POLL_S = 0.5
_QUESTION = "Approve? y, n, or n and a reason: "
_ANSWER = re.compile(r"(?P<yes>y|yes)|(?:n|no)(?:[\s,:]+(?P<reason>.*))?", re.IGNORECASE)


def settle(approvals: Approvals, approval_id: str) -> bool:
    """Show the call and ask, or else say how to decide it. Returns whether it was decided here."""
    if (approval := approvals.get(approval_id)).status != "pending":
        return False
    rows = calls.show(approval, sys.stderr)
    if _can_ask():
        if rows > terminal.window(sys.stderr).lines - 3:
            terminal.note(f"the call takes {rows:,} rows; scroll up to read all of it")
        try:
            with suppress(EOFError):
                return _ask(approvals, approval_id)
        except Forbidden as error:  # the run waits all the same, for someone who may
            terminal.note(error.message)
    terminal.note(
        f"waiting for `roost approval approve {approval_id}`, or `roost approval deny {approval_id}`"
    )
    return False


def _can_ask() -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    try:
        return os.tcgetpgrp(0) == os.getpgrp()  # a background job that reads is stopped
    except OSError:
        return True


def _ask(approvals: Approvals, approval_id: str) -> bool:
    while (line := _read(approvals, approval_id)) is not None:
        if not (answer := _ANSWER.fullmatch(line.strip())):
            continue
        try:
            if answer["yes"]:
                approvals.approve(approval_id)
            else:
                approvals.deny(approval_id, reason=answer["reason"] or None)
        except Conflict as error:
            terminal.note(error.message)
            return False
        except (InvalidRequest, Unavailable) as error:
            terminal.note(str(error))
        else:
            return True
    return False


def _read(approvals: Approvals, approval_id: str) -> str | None:
    """A line, or None once the call no longer waits."""
    termios.tcflush(0, termios.TCIFLUSH)  # what was typed before the question is no answer to it
    print(terminal.styled(_QUESTION, sys.stderr, bold=True), end="", file=sys.stderr, flush=True)
    line = b""
    try:
        while not select.select([0], [], [], _POLL_S)[0]:
            with suppress(Unavailable):  # the call outlives a restart of the server
                if approvals.get(approval_id).status != "pending":
                    termios.tcflush(0, termios.TCIFLUSH)
                    return None
        if not (line := os.read(0, 4096)):
            raise EOFError
        return line.decode(errors="replace")
    finally:
        if not line.endswith(b"\n"):
            print(file=sys.stderr)
