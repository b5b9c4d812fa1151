"""A layout as a list of bind mounts, which is all that an engine takes.

A protected path is a mount of itself, and so is each folder on the way to it, which then cannot be moved. The
engine would follow a symlink in a mount's source, on the host. So one is refused, while no command runs yet.
"""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from roost.backends.mounting.groundwork import FILE_COVER, FOLDER_COVER
from roost.backends.mounting.layout import Bind, Guard, Layout
from roost.errors import SandboxFailed
from roost.guest.tree import beneath


def of(layout: Layout, metadata: Path) -> list[Bind]:
    binds = {bind.path: bind for bind in layout.binds}
    hidden = [guard.path for guard in layout.guards if guard.rule == "hidden"]
    for guard in sorted(layout.guards, key=lambda guard: guard.path):
        for path, source in _steps(layout, guard):
            if any(path != cover and beneath(path, cover) for cover in hidden):
                break
            if path in hidden:
                cover = metadata / (FOLDER_COVER if source.is_dir() else FILE_COVER)
                binds[path] = Bind(cover, path, writable=False)
            elif path == guard.path and guard.rule == "read_only":
                binds[path] = Bind(binds[path].source if path in binds else source, path, writable=False)
            elif path not in binds:
                around = max((each for each in binds if beneath(path, each)), key=len)
                binds[path] = Bind(source, path, binds[around].writable or path == guard.path)
    return sorted(binds.values(), key=lambda bind: bind.path)


def anchors(layout: Layout) -> list[Path]:
    """Linux drops a mount when the host replaces its source, and a path that is missing has none."""
    return [guard.on_host for guard in layout.guards if guard.on_host]


def _steps(layout: Layout, guard: Guard) -> Iterator[tuple[str, Path]]:
    """The way to a protected path, as far as it exists, in the sandbox and on the host."""
    if (holder := layout.holder(guard.path)) is None:  # it is a mount's own top
        yield from ((bind.path, bind.source) for bind in layout.binds if bind.path == guard.path)
        return
    path, source = holder.path, holder.source
    for name in posixpath.relpath(guard.path, holder.path).split("/"):
        path, source = f"{path}/{name}", source / name
        if source.is_symlink():
            raise SandboxFailed(
                f"a container cannot protect {guard.path}, since {path} is a symlink",
                hint="name its target in read_only or hidden instead; git's paths go with protect_git=false",
            )
        if not source.exists():
            return
        yield path, source
