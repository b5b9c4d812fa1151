"""Handing freed memory back to the system.

glibc gives threads heaps of their own, and keeps most of what is freed in them. Snapshots free much in many
threads, so a server that leaks nothing would still grow by hundreds of megabytes. Only the first heap can be
trimmed in full, and Python's threads seldom allocate at once, so all of them share that one.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

TRIM_EVERY_S = 5

_M_ARENA_MAX = -8


@contextmanager
def trimming() -> Iterator[None]:
    def keep_trimmed() -> None:
        while not over.wait(TRIM_EVERY_S):
            libc.malloc_trim(0)

    libc, over = ctypes.CDLL(None), threading.Event()
    if hasattr(libc, "malloc_trim"):  # only glibc has it, or needs it
        libc.mallopt(_M_ARENA_MAX, 1)
        threading.Thread(target=keep_trimmed, name="trimmer", daemon=True).start()
    try:
        yield
    finally:
        over.set()
