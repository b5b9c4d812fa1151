"""Installing and removing the server's skills. When a change returns, running sandboxes have taken it on."""

from collections.abc import AsyncIterable, Callable, Mapping
from typing import TypeVar

import anyio

from roost.db.database import Transaction
from roost.extensions.packages import Package, Packages
from roost.extensions.skills.finding import Found, find_skills
from roost.schema.base import now
from roost.schema.packages import GitSource
from roost.schema.skills import InstalledSkills, Skill, SkillVersion
from roost.worker.worker import Worker
from roost.workspaces import skills
from roost.workspaces.skills import Installed

T = TypeVar("T")


class Library:
    def __init__(self, worker: Worker, packages: Packages) -> None:
        self._worker = worker
        self._packages = packages
        self._facilities = worker.copies.facilities
        self._records = self._facilities.skills

    def every(self) -> list[Skill]:
        return [each.skill for each in self._records.all.values()]

    def get(self, name: str) -> Skill:
        return self._records.get(name).skill

    async def unpack(self, archive: AsyncIterable[bytes]) -> InstalledSkills:
        async with self._packages.unpack(archive) as package:
            return await self._install(package)

    async def clone(self, source: GitSource) -> InstalledSkills:
        async with self._packages.clone(source) as package:
            return await self._install(package)

    async def use(self, name: str, version: int) -> Skill:
        _, every = await self._change(lambda tx: skills.use(tx, self.get(name).name, version))
        return every[name].skill

    async def delete(self, name: str) -> None:
        await self._change(lambda tx: skills.discard(tx, self.get(name).name))

    async def refresh(self) -> None:
        """Follow what other processes have installed."""
        if await self._facilities.db.read(self._records.is_stale):
            await self._change(lambda tx: None)

    async def _install(self, package: Package) -> InstalledSkills:
        found, problems = await self._facilities.in_thread(find_skills, self._facilities.store, package.tree)

        def put_all(tx: Transaction) -> list[str]:
            return [
                each.declared.name
                for each in found
                if skills.put(tx, each.declared, each.tree, _version(each, package))
            ]

        changed, every = await self._change(put_all)
        installed = [every[each.declared.name].skill for each in found]
        return InstalledSkills(skills=installed, changed=changed, problems=problems)

    async def _change(self, change: Callable[[Transaction], T]) -> tuple[T, Mapping[str, Installed]]:
        with anyio.CancelScope(shield=True):  # a skill that is deleted must not stay in any sandbox
            outcome = await self._facilities.db.write(lambda tx: (change(tx), self._records.reread(tx)))
            await self._worker.renew_skills()
        return outcome


def _version(skill: Found, package: Package) -> SkillVersion:
    return SkillVersion(
        number=0,
        digest=skill.tree.hex(),
        size=skill.totals.size,
        entries=skill.totals.entries,
        url=package.url,
        commit=package.commit,
        created_at=now(),
    )
