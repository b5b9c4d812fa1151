"""Showing what was found about whether something can run."""

import sys

from roost.cli import terminal
from roost.schema.sandboxes import Check

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def show_check(check: Check) -> None:
    status = terminal.styled(f"{check.status:<7}", sys.stdout, fg=_COLOURS[check.status])
    finding = f"{check.name}: {check.detail}" + (f"\nfix: {check.fix}" if check.fix else "")
    print(f"  {status}  " + terminal.harmless(finding).replace("\n", "\n" + " " * 11))
