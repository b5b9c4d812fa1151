"""The skills that are installed on the server."""

import os
from collections.abc import AsyncIterable, AsyncIterator, Mapping

from roost.client import wire
from roost.client.aio import transfers
from roost.client.aio.http import AsyncHttp
from roost.client.local import LocalPath, Progress
from roost.errors import InvalidRequest
from roost.schema.base import Page
from roost.schema.packages import GitSource
from roost.schema.skills import InstalledSkills, Skill


class AsyncSkills:
    """A workspace has one once its `extensions` bind it."""

    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    async def upload(
        self, source: LocalPath | bytes | AsyncIterable[bytes], *, progress: Progress | None = None
    ) -> InstalledSkills:
        """Install the skills in a local folder or an archive: all of them, or none."""
        if isinstance(source, str | os.PathLike) and os.path.basename(source).lower() == "skill.md":
            raise InvalidRequest(
                f"{source} is only a part of a skill", hint="install the folder that holds it"
            )
        content = await transfers.archive(source, progress, without=[".git"])
        return await self._http.call(InstalledSkills, "POST", "/skills", content=content)

    async def install(self, source: str | GitSource | Mapping[str, object]) -> InstalledSkills:
        """Install those in a git repository: its URL, or that with a `ref` and a `path`."""
        body = {"url": source} if isinstance(source, str) else dict(source)
        return await self._http.call(InstalledSkills, "POST", "/skills/clone", json=body)

    def list(self) -> AsyncIterator[Skill]:
        return self._http.items(Page[Skill], "/skills")

    async def get(self, name: str) -> Skill:
        return await self._http.call(Skill, "GET", _path(name))

    async def use(self, name: str, version: int) -> Skill:
        """Give workspaces another of its versions."""
        return await self._http.call(Skill, "PATCH", _path(name), json={"version": version})

    async def delete(self, name: str) -> None:
        await self._http.send("DELETE", _path(name))


def _path(name: str) -> str:
    return f"/skills/{wire.segment(name)}"
