"""Handing freed memory back to the system.

glibc keeps what each thread has freed, and by itself returns only the top of each heap. Snapshots free much
in many threads, so a server that leaks nothing would still grow by hundreds of megabytes.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

TRIM_EVERY_S = 5


@contextmanager
def trimming() -> Iterator[None]:
    def keep_trimmed() -> None:
        trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it, or needs it
        while trim and not over.wait(TRIM_EVERY_S):
            trim(0)

    over = threading.Event()
    threading.Thread(target=keep_trimmed, name="trimmer", daemon=True).start()
    try:
        yield
    finally:
        over.set()
