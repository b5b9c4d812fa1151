"""A program of its own: `roost`, which kills itself with SIGKILL at a chosen point of its work on files.

A point follows each commit and each change to the bucket, and lies half way through and after each series of
steps that a guest takes. The file DATA_DIR/fuse says how many to pass.

After each SIGKILL the server starts again. Run this in a nursery, or each start pays for the imports.
"""

import os
import signal
import threading
from itertools import islice
from pathlib import Path

from roost.cli.main import main
from roost.db.database import Database
from roost.sandbox import trees
from roost.store.buckets import Disk

FUSE = Path(os.environ["ROOST_DATA_DIR"], "fuse")
lock = threading.Lock()


def is_due():
    with lock:
        if not FUSE.exists():
            return False
        if left := int(FUSE.read_text()):
            FUSE.write_text(str(left - 1))
        return not left


def point():
    if is_due():
        os.kill(os.getpid(), signal.SIGKILL)


def with_a_point(function):
    def wrapped(*arguments, **options):
        result = function(*arguments, **options)
        point()
        return result

    return wrapped


def apply_or_half(link, steps, whole=trees.apply, **options):
    if is_due():
        taken = [(step, list(pieces)) for step, pieces in steps]
        whole(link, islice(taken, len(taken) // 2), **options)
        point()
    return whole(link, steps, **options)


Database._write = with_a_point(Database._write)
Disk.put = with_a_point(Disk.put)
Disk.delete = with_a_point(Disk.delete)
trees.apply = with_a_point(apply_or_half)
while server := os.fork():
    if (code := os.waitstatus_to_exitcode(os.waitpid(server, 0)[1])) != -signal.SIGKILL:
        raise SystemExit(code)
    FUSE.unlink(missing_ok=True)
main()
