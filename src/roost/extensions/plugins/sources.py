"""Where a plugin's files come from."""

import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import anyio

from roost.catalog.shapes import suggestion
from roost.errors import InvalidRequest, NotFound
from roost.extensions.packages import Package, Packages
from roost.extensions.plugins.records import Record
from roost.schema.plugins import SHIPPED, NewPlugin, PluginOrigin

Source = tuple[AbstractAsyncContextManager[Package], PluginOrigin]


def source_of(packages: Packages, request: NewPlugin, old: Record | None) -> Source:
    shipped, git = request.source, request.git
    if old and not (shipped or git):
        shipped, git = old.manifest.name if old.origin.kind == "shipped" else None, old.origin.git
        if not (shipped or git):
            raise InvalidRequest(f"{old.name} came from a folder or an archive", hint="name the new one")
    if git and not shipped:
        kept = git.model_copy(update={"url": git.public_url})
        return packages.clone(git), PluginOrigin(kind="git", git=kept)
    if git or not shipped:
        raise InvalidRequest("give either source or git", hint="an archive goes to /plugins/archive")
    if shipped not in SHIPPED:
        raise NotFound(
            f"no plugin {shipped} comes with Roost{suggestion(shipped, SHIPPED)}",
            hint=f"those that do are {' and '.join(SHIPPED)}",
        )
    return packages.unpack(_archive(shipped)), PluginOrigin(kind="shipped")


async def _archive(name: str) -> AsyncIterator[bytes]:
    from roost.guest import archive  # slow to load

    folder = os.fspath(Path(__file__).with_name("shipped") / name)
    yield await anyio.to_thread.run_sync(lambda: b"".join(archive.pack(folder, [])))
