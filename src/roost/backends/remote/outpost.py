"""A Linux machine that is given over to one workspace's copy, and on which the worker can run a shell.

Nothing is mounted there. The copy is two of the machine's folders, and maintenance is done as root.
"""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import anyio
from anyio.abc import ByteStream

from roost.backends import authorities, furnishing, programs
from roost.backends.base import Launched, SandboxPlan
from roost.backends.remote import bootstrap
from roost.backends.remote.armour import relayed
from roost.config import Config
from roost.errors import SandboxFailed
from roost.schema import network
from roost.schema.limits import Limits, laid_over
from roost.schema.mounts import WORKSPACE
from roost.schema.sandboxes import Environment, Paths, User

# In the one place that every machine lets us write to. It also marks the disk as the one that was prepared.
_OURS = "/tmp/.roost"
# Not the home of the machine's user, where the machine keeps things of its own.
_HOME = "/home/roost"
_METADATA, _LOCK = f"{_OURS}/metadata", f"{_OURS}/lock"
_NEEDED = [_LOCK, WORKSPACE, _HOME]

PATHS = Paths(workspace=WORKSPACE, home=_HOME, tmp="/tmp", skills=f"{_OURS}/skills")
PROXY_PORT = network.PROXY_PORT + 1
"""The machine may be a sandbox with a proxy of its own."""

_OWNER = f"echo; stat -c '%u %g' {_HOME}"
_PREPARE = f"""set -e; umask 022
mkdir -p {WORKSPACE} {_HOME} {_METADATA} {PATHS.skills}; find {WORKSPACE} {_HOME} -mindepth 1 -delete
: > {_LOCK}; chown user: {WORKSPACE} {_HOME} {_METADATA} {_LOCK}; {_OWNER}"""
_TIDY = f"""set -e
flock -n {_LOCK} true || for signal in TERM CONT; do kill -$signal "$(cat {_LOCK})" || :; done
flock -w 30 {_LOCK} true
chmod u+rwx {WORKSPACE} {_HOME}; find {PATHS.skills} -mindepth 1 -delete
find /tmp -mindepth 1 -maxdepth 1 ! -path {_OURS} -uid "$(stat -c %u {_HOME})" -exec rm -rf {{}} + || :
{_OWNER}"""
_INSPECT = f"echo; for path in {' '.join(_NEEDED)}; do [ -e $path ] || echo gone; done"
_SURVEY = programs.ASK_VERSIONS + 'echo "user=$(id -un):$(id -u):$(id -g)"; echo "path=$PATH"'


class Command(NamedTuple):
    stdio: ByteStream
    """Its input takes any bytes. Its output need carry only ASCII."""
    last_words: Callable[[], str]


class Shell(Protocol):
    """Scripts run as `user` or as root. Whatever goes wrong is a RoostError."""

    async def run(self, script: str, *, root: bool) -> str:
        """The output of a script that must succeed."""

    def start(self, script: str, *, root: bool) -> AbstractAsyncContextManager[Command]: ...


@dataclass(frozen=True)
class Survey:
    """What a machine came with."""

    user: User
    path: str
    toolkit: dict[str, str | None]

    @classmethod
    async def of(cls, shell: Shell) -> "Survey":
        said = dict(re.findall(r"^(\w+)=(.*)$", await shell.run(_SURVEY, root=False), re.M))
        if not (user := re.fullmatch(r"(.+):(\d+):(\d+)", said.get("user", ""))):
            raise SandboxFailed("the remote machine does not say who its user is", hint="it needs coreutils")
        account = User(name=user[1], uid=int(user[2]), gid=int(user[3]))
        return cls(account, said.get("path", ""), programs.versions_in(said))


class Outpost:
    def __init__(self, shell: Shell, config: Config, silence_s: float, survey: Survey | None = None) -> None:
        """Its guests end once they have not heard from the worker for `silence_s`."""
        self._shell = shell
        self._config = config
        self._silence_s = silence_s
        self._survey = survey
        self._turn = anyio.Lock()
        self._owner: tuple[int, int] | None = None
        """Of the copy, as root sees it. None if that is root itself."""
        self._untidy = True
        """A sandbox may have left things behind, processes too if its stream broke."""

    async def prepare(self) -> None:
        """Make an empty copy, in place of whatever the machine has there."""
        await self._arrange(_PREPARE)

    async def is_intact(self) -> bool:
        """False only on the machine's own word."""
        return not (await self._shell.run(_INSPECT, root=False)).endswith("\ngone\n")

    @asynccontextmanager
    async def launch(
        self, plan: SandboxPlan, backend: str, enforced: dict[str, bool]
    ) -> AsyncIterator[Launched]:
        async with self._turn:
            if self._untidy:
                await self._arrange(_TIDY)
            survey = self._survey = self._survey or await Survey.of(self._shell)
        environment = self._environment(plan, survey, backend, enforced)
        first = await anyio.to_thread.run_sync(self._first_input, plan, environment)
        try:
            async with (
                self._shell.start(bootstrap.COMMAND, root=plan.maintenance) as command,
                relayed(command.stdio, first, self._silence_s) as stream,
            ):
                yield Launched(
                    stream,
                    environment,
                    self._hello(plan, survey, environment),
                    lambda: stream.flaw or command.last_words(),
                    proxy_port=PROXY_PORT,
                    seals_skills=False,
                )
        finally:
            self._untidy |= not plan.maintenance

    async def _arrange(self, script: str) -> None:
        if not (owner := re.search(r"\n(\d+) (\d+)\n\Z", await self._shell.run(script, root=True))):
            raise SandboxFailed(
                f"the remote machine does not say who owns {_HOME}", hint="it needs coreutils"
            )
        self._owner = (int(owner[1]), int(owner[2])) if int(owner[1]) else None
        self._untidy = False

    def _environment(
        self, plan: SandboxPlan, survey: Survey, backend: str, enforced: dict[str, bool]
    ) -> Environment:
        paths = PATHS.model_copy(update={"workspace": PATHS.skills}) if plan.focus else PATHS
        limits = laid_over(plan.settings.limits, self._config.default_limits, enforced)
        return Environment(
            backend=backend,
            cwd=paths.workspace,
            paths=paths,
            user=survey.user,
            mounts=furnishing.usual_mounts(paths),
            writable=[paths.workspace, paths.home, paths.tmp],
            toolkit=survey.toolkit,
            enforced=enforced,
            limits=Limits() if plan.maintenance else limits,
        )

    def _first_input(self, plan: SandboxPlan, environment: Environment) -> bytes:
        lock, files = (None, {}) if plan.maintenance else (_LOCK, self._files(environment))
        return bootstrap.first_input(needs=_NEEDED, lock=lock, files=files, silence_s=self._silence_s)

    def _files(self, environment: Environment) -> dict[str, str]:
        files = furnishing.metadata(environment, None)
        if self._config.extra_cas:
            files["authorities.pem"] = authorities.bundle(self._config)
        return {f"{_METADATA}/{name}": text for name, text in files.items()}

    def _hello(self, plan: SandboxPlan, survey: Survey, environment: Environment) -> dict[str, object]:
        env = furnishing.plain_variables(environment, metadata=_METADATA, path=survey.path)
        env |= furnishing.keeping_path(_METADATA) | furnishing.proxy_variables(
            f"http://127.0.0.1:{PROXY_PORT}"
        )
        env["LANG"] = "C.UTF-8"  # whatever the worker's system calls it
        if self._config.extra_cas:
            env |= furnishing.trusting(f"{_METADATA}/authorities.pem")
        return furnishing.hello(
            environment,
            env,
            self._config.model_copy(update={"reserve_mb": 0}),  # no database shares that disk
            identity=self._owner if plan.maintenance and not plan.focus else None,
            override_modes=plan.maintenance,
        )
