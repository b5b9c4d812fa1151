"""A program of its own: `edits.py SEED COUNT` makes the same random edits in any two equal folders."""

import os
import random
import shutil
import sys
from contextlib import suppress

NAMES = [b"a", b"b", b"a.b", b"a b", b"-c", "文".encode(), b"\xff\xfe", b"line\nbreak"]
TIMES = [0, 10**9, 1_700_000_000_123_456_789]


def everything():
    folders, files = [b"."], []
    for folder in folders:
        for name in sorted(os.listdir(folder)):
            path = os.path.join(folder, name)
            (folders if os.path.isdir(path) and not os.path.islink(path) else files).append(path)
    return folders, files


def stamp(path, dice):
    os.utime(path, ns=(dice.choice(TIMES),) * 2, follow_symlinks=False)


def remove(path):
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def edit(dice, may_link):
    folders, files = everything()
    regular = [path for path in files if not os.path.islink(path)]
    new = os.path.join(dice.choice(folders), dice.choice(NAMES))
    old, file = dice.choice(folders[1:] + files or [new]), dice.choice(regular or [None])
    action = dice.choice(
        ["create"] * 4 + ["mkdir", "rename"] * 3 + ["overwrite"] * 2 + ["symlink", "chmod", "remove", "hole"]
    )
    if may_link and dice.random() < 0.4:
        action = "link"
    if action == "create":
        remove(new)
        with open(new, "wb") as stream:
            stream.write(dice.randbytes(dice.choice([0, 4, 4, 4, 300_000])))
        stamp(new, dice)
    elif action == "mkdir":
        remove(new)
        os.mkdir(new)
    elif action == "symlink":
        remove(new)
        os.symlink(dice.choice([b"/etc", b"..", b"nowhere\xff"]), new)
        stamp(new, dice)
    elif action == "rename":
        with suppress(OSError):
            os.rename(old, new)
    elif action == "remove":
        remove(old)
    elif action == "chmod":
        os.chmod(dice.choice(folders[1:] + regular or [b"."]), dice.choice([0o700, 0o755, 0o770]))
    elif file and action == "link" and not os.path.lexists(new):
        os.link(file, new)
    elif file and action in ("overwrite", "hole"):
        before = os.stat(file)
        with open(file, "r+b") as stream:  # mostly with the same size and time, so that only the ctime tells
            stream.seek(400_000 if action == "hole" else 0)
            stream.write(dice.randbytes(4))
        os.utime(file, ns=(before.st_mtime_ns,) * 2)


if __name__ == "__main__":
    os.umask(0o022)
    seeded = random.Random(sys.argv[1])
    for left in reversed(range(int(sys.argv[2]))):
        # Links come last: a write through a name that comes and goes between two checkpoints needs a walk.
        edit(seeded, may_link=left == 0)
