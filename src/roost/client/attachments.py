"""Files that go with a message."""

import base64
import os
from collections.abc import Mapping, Sequence

from roost.client import local
from roost.client.local import LocalPath
from roost.errors import TooLarge
from roost.schema.base import MAX_JSON_BYTES

Attachments = Sequence[LocalPath] | Mapping[str, LocalPath | bytes]
"""Local files; or by name, each a local file or its bytes."""

_MAX_BYTES = MAX_JSON_BYTES // 4 * 3


def encoded(attachments: Attachments) -> list[dict[str, str]]:
    if isinstance(attachments, Mapping):
        named = list(attachments.items())
    else:
        paths = [attachments] if isinstance(attachments, str | os.PathLike) else attachments
        named = [(os.path.basename(path), path) for path in paths]
    room, found = _MAX_BYTES, []
    for name, source in named:
        content = _read(source, room + 1) if isinstance(source, str | os.PathLike) else source
        if (room := room - len(content)) < 0:
            raise TooLarge(
                f"with {name}, the attachments are over {_MAX_BYTES // 2**20} MiB",
                hint="copy a large file into the workspace instead",
            )
        found.append({"name": name, "base64": base64.b64encode(content).decode()})
    return found


def _read(path: LocalPath, limit: int) -> bytes:
    with local.errors(path), open(path, "rb") as file:
        return file.read(limit)
