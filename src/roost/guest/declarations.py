"""The files in which a workspace declares things, sent only when they may have changed."""

from __future__ import annotations

import os
import stat
import time

from .faults import Fault
from .tree import etag

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .channels import Channel
    from .lean import Json
    from .state import Guest

_COARSEST_CLOCK_S = 2
_FINE_CLOCK_S = 0.05


def gather(
    guest: Guest,
    channel: Channel,
    *,
    layouts: list[tuple[str, Json]],
    named: list[str],
    known: str | None,
    limits: Json,
) -> Json:
    """Unless their fingerprint is `known`, send each file as a message and then its bytes.

    `layouts` are folders, each with a mapping from a name in lower case, or `*` and a suffix, to None for a
    file or to a folder's layout.
    """
    began = time.time()
    found = {path: _status(guest, path) for path in named}
    walks = (_walk(guest, folder, layout, limits["entries"]) for folder, layout in layouts)
    for path, status in (each for walk in walks for each in walk):
        if len(found) == limits["files"] - 1:
            found[path] = f"it and all after it are over the limit of {limits['files']} files"
            break
        found[path] = status
    stamps = [(path, each if isinstance(each, str) else _stamp(each)) for path, each in found.items()]
    fingerprint = f"{hash(tuple(stamps)):x}"
    if fingerprint == known:
        return {"fingerprint": known, "unchanged": True}
    room = limits["total"]
    for path, status in found.items():
        room -= _send(guest, channel, path, status, limits["size"], room)
    settled = all(isinstance(each, str) or _settled(each, began) for each in found.values())
    return {"fingerprint": fingerprint if settled else None, "unchanged": False}


def _stamp(status: os.stat_result) -> str:
    return "folder" if stat.S_ISDIR(status.st_mode) else etag(status)


def _settled(status: os.stat_result, now: float) -> bool:
    """A second write within one tick of the file system's clock would leave the same stamp."""
    tick = _FINE_CLOCK_S if status.st_ctime_ns % 10**9 else _COARSEST_CLOCK_S
    return stat.S_ISDIR(status.st_mode) or abs(now - status.st_ctime) > tick


def _real(guest: Guest, path: str) -> str:
    return guest.tree.resolve(guest.tree.locate(path or "."))


def _status(guest: Guest, path: str) -> os.stat_result | str:
    try:
        return os.stat(_real(guest, path))
    except FileNotFoundError:
        return "it is missing, or a link to a file that the sandbox does not have"
    except (OSError, Fault) as error:
        return _cause(error)


def _cause(error: OSError | Fault) -> str:
    return error.message[:1000] if isinstance(error, Fault) else (error.strerror or "unreadable").lower()


def _walk(guest: Guest, folder: str, layout: Json, most: int) -> Iterator[tuple[str, os.stat_result | str]]:
    suffixes = tuple(key[1:] for key in layout if key.startswith("*"))
    try:
        names = [
            name
            for name in os.listdir(_real(guest, folder))
            if name.lower() in layout or (name.lower().endswith(suffixes) and not name.startswith("."))
        ]
    except NotADirectoryError:
        return
    except (OSError, Fault) as error:
        yield f"{folder or '.'}/", _cause(error)
        return
    if len(names) > most:
        yield f"{folder}/", f"only the first {most} of its {len(names)} entries are read"
    for name in sorted(names)[:most]:
        lower, path = name.lower(), os.path.join(folder, name)
        key = lower if lower in layout else "*" + next(each for each in suffixes if lower.endswith(each))
        if layout[key] is None:
            yield path, _status(guest, path)
        else:
            yield from _walk(guest, path, layout[key], most)


def _send(
    guest: Guest, channel: Channel, path: str, status: os.stat_result | str, most: int, room: int
) -> int:
    data, problem = b"", None
    if isinstance(status, str):
        problem = status
    elif not stat.S_ISREG(status.st_mode):
        problem = "it is not a regular file"
    elif status.st_size > most:
        problem = f"it has {status.st_size:,} bytes, and the limit is {most:,}"
    elif status.st_size > room:
        problem = "the declared files are too large together"
    else:
        try:
            # It may have become a pipe meanwhile.
            with open(os.open(_real(guest, path), os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
                data = file.read(status.st_size) or b""
        except (OSError, Fault) as error:
            problem = _cause(error)
    channel.tell({"path": path, "size": len(data), "problem": problem})
    channel.send(data)
    return len(data)
