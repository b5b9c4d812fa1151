"""Keeping a command from adding to a sandbox that is out of room, while it can still delete."""

from __future__ import annotations

import ctypes
import os
import struct

from . import kernel
from .lean import LINUX

WRITING = 1 << 1
CREATING = 0b1111111 << 6

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1


def forbid(access: int, but_beneath: list[str]) -> bool:
    """Take `access` from this process and its children for good. False where the kernel cannot."""
    handled = struct.pack("Q", access)
    if not LINUX or (ruleset := _call(_CREATE_RULESET, handled, len(handled), 0)) < 0:
        return False
    for folder in but_beneath:
        rule = struct.pack("=Qi", access, os.open(folder, os.O_PATH))
        kernel.checked(_call(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0))
    kernel.forgo_privileges()
    return _call(_RESTRICT_SELF, ruleset, 0) == 0


def _call(*arguments: int | bytes) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    return int(kernel.libc.syscall(*words))
