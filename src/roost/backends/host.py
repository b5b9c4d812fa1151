"""No isolation at all: commands run as the server's user, and can do whatever that user can."""

import os
import pwd
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from roost.backends import furnishing
from roost.backends.base import Ability, Launched, SandboxPlan, guarantees
from roost.backends.child import guest_command, spawn
from roost.backends.programs import SYSTEM_PATH
from roost.backends.storage import Folders, Storage, remove
from roost.backends.toolkit import Toolkit
from roost.config import Config
from roost.errors import Unsupported
from roost.schema.limits import Limits, stated
from roost.schema.sandboxes import BackendReport, Check, Environment, Paths, User, report_on
from roost.schema.settings import Settings

NO_ISOLATION = "NO ISOLATION: commands run as the server's user, with all of its files and its network"
NOTHING_ENFORCED = guarantees(False) | dict.fromkeys([*Limits.model_fields, "io_mbps_cached_writes"], False)

_NEED_ISOLATION = ("read_only", "hidden", "mounts", "root", "desktop")


def examine() -> BackendReport:
    fix = "use it only for code that you would run yourself"
    return report_on("host", [Check(name="isolation", status="warning", detail=NO_ISOLATION, fix=fix)])


def needing_isolation(settings: Settings) -> list[str]:
    asked = [name for name in _NEED_ISOLATION if getattr(settings, name)]
    if settings.protect_git and "protect_git" in settings.model_fields_set:
        asked.append("protect_git")
    asked += [f"limits.{name}" for name in stated(settings.limits)]
    if restricts_network(settings):
        asked.append("network")
    return asked


def restricts_network(settings: Settings) -> bool:
    network = settings.network
    return network.mode != "public" or bool(network.deny or network.forward or network.overlay)


class Host:
    name = "host"
    abilities: frozenset[Ability] = frozenset()

    def __init__(self, config: Config, storage: Storage, toolkit: Toolkit) -> None:
        self._config = config
        self._storage = storage
        self._toolkit = toolkit

    def examine(self) -> BackendReport:
        return examine()

    def vet(self, plan: SandboxPlan) -> None:
        if asked := needing_isolation(plan.settings):
            raise Unsupported(
                f"the host backend isolates nothing, so it cannot honour {', '.join(asked)}",
                hint="use the bubblewrap backend, or leave that out",
            )

    def paths(self, plan: SandboxPlan) -> Paths:
        folders = self._storage.folders(plan)
        return Paths(
            workspace=str(folders.workspace),
            home=str(folders.home),
            tmp=str(folders.tmp),
            skills=str(folders.skills),
        )

    def enforced(self, plan: SandboxPlan) -> dict[str, bool]:
        return NOTHING_ENFORCED

    @asynccontextmanager
    async def launch(self, plan: SandboxPlan) -> AsyncIterator[Launched]:
        folders = self._storage.folders(plan)
        toolkit = str(self._toolkit.folder)
        try:
            environment = await anyio.to_thread.run_sync(self._prepare, plan, folders)
            path, metadata = os.environ.get("PATH", SYSTEM_PATH), str(folders.metadata)
            env = furnishing.variables(environment, toolkit=toolkit, metadata=metadata, path=path)
            env |= furnishing.keeping_path(metadata)
            if proxy := self._config.upstream_proxy:
                env |= furnishing.proxy_variables(proxy.get_secret_value(), self._config.upstream_no_proxy)
            async with spawn(guest_command(str(self._toolkit.python.executable), toolkit)) as child:
                hello = furnishing.hello(environment, env, self._config)
                yield Launched(child.stream, environment, hello, child.last_words, seals_skills=False)
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(remove, folders.scratch)

    def _prepare(self, plan: SandboxPlan, folders: Folders) -> Environment:
        paths, user = self.paths(plan), _own_user()
        environment = Environment(
            backend=self.name,
            cwd=paths.workspace,
            paths=paths,
            user=user,
            mounts=furnishing.usual_mounts(paths),
            writable=[paths.workspace, paths.home, paths.tmp],
            toolkit=self._toolkit.versions,
            enforced=self.enforced(plan),
            limits=Limits(),
        )
        folders.prepare(user.uid, user.gid)
        furnishing.write_metadata(folders.metadata, environment, plan.attach)
        return environment


def _own_user() -> User:
    try:
        name = pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        name = "user"
    return User(name=name, uid=os.geteuid(), gid=os.getegid())
