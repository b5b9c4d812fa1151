"""Named volumes. Each is a folder, which the first sandbox to mount it makes."""

import secrets
from contextlib import suppress
from datetime import UTC, datetime

import anyio

from roost.backends.storage import Storage, holds_packages
from roost.config import Config
from roost.errors import AlreadyExists, Busy, NotFound, Unsupported
from roost.schema.mounts import Volume
from roost.workspaces.records import Workspaces


def require_volumes(config: Config) -> None:
    """On each worker's own disk, one name would stand for as many volumes as there are workers."""
    if config.database_url and config.volumes_dir is None:
        raise Unsupported(
            "this cluster has no volumes",
            hint="give every worker volumes_dir, a folder on a file system that they all share",
        )


class Volumes:
    def __init__(self, config: Config, storage: Storage, workspaces: Workspaces) -> None:
        self._config = config
        self._storage = storage
        self._workspaces = workspaces

    async def all(self) -> list[Volume]:
        require_volumes(self._config)
        users = await self._workspaces.volume_users()

        def look() -> list[Volume]:
            found = []
            for folder in self._storage.volumes():
                name = folder.name
                if self._config.database_url and holds_packages(name):  # each worker's own
                    continue
                with suppress(FileNotFoundError):  # it has just been deleted
                    modified_at = datetime.fromtimestamp(min(max(folder.stat().st_mtime, 0), 2**35), UTC)
                    found.append(Volume(name=name, workspaces=users.get(name, []), modified_at=modified_at))
            return found

        return await anyio.to_thread.run_sync(look)

    async def get(self, name: str) -> Volume:
        for volume in await self.all():
            if volume.name == name:
                return volume
        raise NotFound(f"there is no volume {name!r}", hint="a volume exists once a sandbox has mounted it")

    async def create(self, name: str) -> None:
        """Ahead of its first mount."""
        require_volumes(self._config)
        try:
            await anyio.to_thread.run_sync(lambda: self._storage.volume(name).mkdir(parents=True))
        except FileExistsError:
            raise AlreadyExists(f"there is already a volume called {name}", hint="use that one") from None

    async def mark(self, name: str) -> str:
        """What tells it from every other volume, also from a later one of its name."""
        await self.get(name)
        with suppress(FileExistsError):
            await self._mark_of(name).symlink_to(secrets.token_hex(16))  # a link appears whole, and once
        return str(await self._mark_of(name).readlink())

    async def find_mark(self, name: str) -> str | None:
        """None unless `mark` has given one out."""
        with suppress(OSError, ValueError):
            return str(await self._mark_of(name).readlink())
        return None

    async def delete(self, name: str) -> None:
        if users := (await self.get(name)).workspaces:
            raise Busy(
                f"volume {name} is mounted by {', '.join(users[:5])}",
                hint="take it out of their mounts first",
            )
        await self._mark_of(name).unlink(missing_ok=True)
        await anyio.to_thread.run_sync(self._storage.destroy_volume, name)

    def _mark_of(self, name: str) -> anyio.Path:
        return anyio.Path(self._storage.volume(f".mark-{name}"))
