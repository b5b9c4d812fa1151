"""Tools that look at a file and then change it take turns."""

from weakref import WeakKeyDictionary

import anyio

from roost.sandbox.sandbox import Sandbox

_turns: WeakKeyDictionary[Sandbox, anyio.Lock] = WeakKeyDictionary()


def turn(sandbox: Sandbox) -> anyio.Lock:
    """A fair lock, so that no change starves.

    It covers the sandbox and not one path: a file has many names, and a turn lasts milliseconds.
    """
    return _turns.setdefault(sandbox, anyio.Lock())
