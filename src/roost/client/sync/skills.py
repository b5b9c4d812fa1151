# Generated from ../aio/skills.py by scripts/unasync. Do not edit.
"""The skills that are installed on the server."""

import os
from collections.abc import Iterable, Iterator, Mapping

from roost.client import wire
from roost.client.local import LocalPath, Progress
from roost.client.sync import transfers
from roost.client.sync.http import Http
from roost.errors import InvalidRequest
from roost.schema.base import Page
from roost.schema.packages import GitSource
from roost.schema.skills import InstalledSkills, Skill


class Skills:
    """A workspace has one once its `extensions` bind it."""

    def __init__(self, http: Http) -> None:
        self._http = http

    def upload(
        self, source: LocalPath | bytes | Iterable[bytes], *, progress: Progress | None = None
    ) -> InstalledSkills:
        """Install the skills in a local folder or an archive: all of them, or none."""
        if isinstance(source, str | os.PathLike) and os.path.basename(source).lower() == "skill.md":
            raise InvalidRequest(
                f"{source} is only a part of a skill", hint="install the folder that holds it"
            )
        content = transfers.archive(source, progress, without=[".git"])
        return self._http.call(InstalledSkills, "POST", "/skills", content=content)

    def install(self, source: str | GitSource | Mapping[str, object]) -> InstalledSkills:
        """Install those in a git repository: its URL, or that with a `ref` and a `path`."""
        body = {"url": source} if isinstance(source, str) else dict(source)
        return self._http.call(InstalledSkills, "POST", "/skills/clone", json=body)

    def list(self) -> Iterator[Skill]:
        return self._http.items(Page[Skill], "/skills")

    def get(self, name: str) -> Skill:
        return self._http.call(Skill, "GET", _path(name))

    def use(self, name: str, version: int) -> Skill:
        """Give workspaces another of its versions."""
        return self._http.call(Skill, "PATCH", _path(name), json={"version": version})

    def delete(self, name: str) -> None:
        self._http.send("DELETE", _path(name))


def _path(name: str) -> str:
    return f"/skills/{wire.segment(name)}"
