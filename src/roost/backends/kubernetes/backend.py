"""One Pod for each copy. Its files go when it goes, and it goes unless its worker touches its pulse."""

import json
import math
import re
import secrets
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress

import anyio

from roost.backends import furnishing, programs
from roost.backends.base import Ability, Condition, Launched, SandboxPlan, guarantees
from roost.backends.containers.images import choose_image
from roost.backends.host import restricts_network
from roost.backends.kubernetes import diagnosis, interior, manifests, policy, scripts, status
from roost.backends.kubernetes.cluster import Cluster, Json
from roost.backends.kubernetes.manifests import KEEPER, OURS, SANDBOX
from roost.backends.kubernetes.pod import Interior, Pod, pods_in
from roost.backends.kubernetes.stdio import Stdio
from roost.backends.mounting.layout import PATHS
from roost.backends.remote import bootstrap
from roost.backends.remote.armour import relayed
from roost.config import Config
from roost.errors import RoostError, SandboxFailed, Unsupported
from roost.schema.limits import Limits, laid_over, stated
from roost.schema.sandboxes import BackendReport, Environment, Paths, User

_OWNER, _PROCESS, _WORKSPACE = "roost/owner", "roost/process", "roost/workspace"
_NOT_OFFERED = ("read_only", "hidden", "mounts", "root", "devices")
_LIMITS = ("cpus", "memory_mb", "disk_mb", "files")
_USUAL_MEMORY_MB = 2048
_SILENCE_S = 30
_POLICY_S = 5
_TIDY_S = 10
_CLEAR_EVERY_S = 60
_FORSAKEN_S = 600
"""A Pod that is still pending this long after its worker should have given up has no worker."""


class Kubernetes:
    name = "kubernetes"
    abilities: frozenset[Ability] = frozenset({"image"})
    linger_s = 30.0

    def __init__(self, config: Config) -> None:
        self._config = config
        self._cluster = Cluster(config)
        self._namespace = config.kubernetes_namespace
        self._labels = OURS | {_OWNER: config.data.owner()}
        self._process = secrets.token_hex(8)
        self._pods: dict[str, Pod] = {}
        self._versions: dict[str, dict[str, str | None]] = {}
        """Of each image's tools."""
        self._beat_every_s = config.kubernetes_timeout_s / 4
        self._cleared_at = -math.inf

    def examine(self) -> BackendReport:
        return diagnosis.examine(self._config)

    def vet(self, plan: SandboxPlan) -> None:
        settings = plan.settings
        self._image(plan)
        asked = ["attach"] * bool(plan.attach) + [name for name in _NOT_OFFERED if getattr(settings, name)]
        asked += [f"limits.{name}" for name in stated(settings.limits) if name not in _LIMITS]
        if self._config.kubernetes_open_network and restricts_network(settings):
            asked.append("network, since kubernetes_open_network is set")
        if asked:
            raise Unsupported(
                f"the kubernetes backend cannot honour {', '.join(asked)}",
                hint="leave that out, or give the workspace another backend",
            )

    def paths(self, plan: SandboxPlan) -> Paths:
        return PATHS

    def enforced(self, plan: SandboxPlan) -> dict[str, bool]:
        """`network` holds because no sandbox starts in a Pod that has not been seen to be shut in."""
        limits = {name: name in _LIMITS for name in (*Limits.model_fields, "io_mbps_cached_writes")}
        return guarantees(True) | {"network": not self._config.kubernetes_open_network} | limits

    @asynccontextmanager
    async def launch(self, plan: SandboxPlan) -> AsyncIterator[Launched]:
        assert plan.address
        pod = self._pod(plan.address)
        environment, env = self._for_maintenance(plan) if plan.maintenance else await self._furnish(pod, plan)
        config = self._config.model_copy(update={"reserve_mb": 0})  # no database shares that disk
        first = await anyio.to_thread.run_sync(_first_input)
        pod.untidy |= not plan.maintenance
        try:
            async with (
                pod.start(KEEPER if plan.maintenance else SANDBOX, bootstrap.COMMAND) as stdio,
                relayed(stdio, first, _SILENCE_S) as stream,
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(self._attend, pod, stdio)
                hello = furnishing.hello(environment, env, config)
                yield Launched(stream, environment, hello, lambda: stream.flaw or stdio.last_words())
                tasks.cancel_scope.cancel()
        finally:
            if not plan.maintenance:  # a command may have killed the relay, to outlive it
                with anyio.move_on_after(_TIDY_S, shield=True), suppress(RoostError):
                    await pod.tidy()

    def suits(self, address: str, plan: SandboxPlan) -> bool:
        return address.startswith(self._stem(plan, self._manifest(plan)))

    async def make(self, plan: SandboxPlan) -> str:
        manifest = self._manifest(plan)
        pod = Pod(self._cluster, self._stem(plan, manifest) + secrets.token_hex(4))
        labels = self._labels | {_WORKSPACE: plan.workspace_id, _PROCESS: self._process}
        metadata = {"name": pod.address.partition("/")[2], "labels": labels}
        try:
            await policy.ensure(self._cluster, self._namespace)
            named = manifests.merged(manifest, {"metadata": metadata})
            await self._cluster.call(
                "create a Pod", "POST", pods_in(self._namespace), named, query={"fieldValidation": "Strict"}
            )
            await pod.wait_until_running(self._config.kubernetes_start_s)
        except BaseException:
            await pod.delete()
            raise
        self._pods[pod.address], pod.beaten_at = pod, time.monotonic()
        return pod.address

    async def find(self, address: str) -> Condition:
        pod = self._pod(address)
        if await pod.is_gone():
            return "gone"
        await pod.beat()
        try:
            await pod.run(SANDBOX, ":")
        except RoostError:  # a new Pod comes sooner than kubelet restarts a container that keeps dying
            return "expiring"
        return "there"

    async def destroy(self, address: str) -> None:
        pod = self._pods.pop(address, None) or Pod(self._cluster, address)
        await pod.delete()

    async def sweep(self, wanted: Collection[str]) -> None:
        for address, found in (await self._list(self._labels)).items():
            if address not in wanted and found["metadata"]["labels"].get(_PROCESS) != self._process:
                await self.destroy(address)

    async def tend(self, wanted: Collection[str]) -> None:
        async with anyio.create_task_group() as tasks:
            for pod in filter(self._is_due, map(self._pod, wanted)):
                tasks.start_soon(self._beat, pod)
            if time.monotonic() > self._cleared_at + _CLEAR_EVERY_S:
                self._cleared_at = time.monotonic()
                self._pods = {
                    at: pod for at, pod in self._pods.items() if not self._is_due(pod) or at in wanted
                }
                tasks.start_soon(self._clear)

    async def _clear(self) -> None:
        """Whichever worker made them. The next round does what this one could not."""
        with suppress(RoostError), anyio.move_on_after(self._beat_every_s):
            for address, found in (await self._list(OURS, fieldSelector="status.phase!=Running")).items():
                if status.is_over(found) or (
                    status.pending_s(found) > self._config.kubernetes_start_s + _FORSAKEN_S
                ):
                    await self.destroy(address)

    async def _list(self, labels: dict[str, str], **query: str) -> dict[str, Json]:
        query["labelSelector"] = ",".join(f"{name}={value}" for name, value in labels.items())
        found = await self._cluster.call("list the Pods", "GET", pods_in(self._namespace), query=query)
        return {f"{self._namespace}/{each['metadata']['name']}": each for each in found["items"]}

    def _is_due(self, pod: Pod) -> bool:
        return time.monotonic() >= pod.beaten_at + self._beat_every_s

    async def _beat(self, pod: Pod) -> None:
        with suppress(RoostError), anyio.move_on_after(self._beat_every_s):
            await pod.beat()

    async def _attend(self, pod: Pod, stdio: Stdio) -> None:
        """Nobody tends while the worker shuts down. And a stream to a node that has died never ends."""
        while True:
            await anyio.sleep(self._beat_every_s)
            if self._is_due(pod):
                await self._beat(pod)
            with suppress(RoostError), anyio.move_on_after(self._beat_every_s):
                if await pod.is_gone():
                    await stdio.aclose()

    def _pod(self, address: str) -> Pod:
        return self._pods.setdefault(address, Pod(self._cluster, address))

    def _image(self, plan: SandboxPlan) -> str:
        return choose_image(self._config, plan.settings.image, self._config.image, self.name)

    def _limits(self, plan: SandboxPlan) -> Limits:
        usual = Limits.model_validate({"memory_mb": _USUAL_MEMORY_MB} | stated(self._config.default_limits))
        return laid_over(plan.settings.limits, usual, self.enforced(plan))

    def _manifest(self, plan: SandboxPlan) -> Json:
        return manifests.pod(self._config, self._image(plan), self._limits(plan))

    def _stem(self, plan: SandboxPlan, manifest: Json) -> str:
        """A Pod cannot be changed, so its address says what it was made from."""
        return f"{self._namespace}/roost-{plan.workspace_id}-{manifests.digest(manifest)}-"

    def _for_maintenance(self, plan: SandboxPlan) -> tuple[Environment, dict[str, str]]:
        """It asks nothing of the sandbox's container, which may have died."""
        paths = PATHS.model_copy(update={"workspace": PATHS.skills}) if plan.focus else PATHS
        environment = self._environment(plan, paths, *(self._config.sandbox_uid,) * 2)
        return environment, {"PATH": programs.SYSTEM_PATH}

    async def _furnish(self, pod: Pod, plan: SandboxPlan) -> tuple[Environment, dict[str, str]]:
        await pod.tidy()
        inside = pod.interior = pod.interior or await self._look_around(pod)
        found = {"image": self._image(plan), "toolkit": await self._tools(pod), "limits": self._limits(plan)}
        environment = self._environment(plan, PATHS, inside.uid, inside.gid).model_copy(update=found)
        files = await anyio.to_thread.run_sync(interior.files, self._config, environment, inside)
        await pod.run(KEEPER, scripts.FURNISH, json.dumps(files).encode() + b"\n")
        return environment, interior.variables(self._config, environment, inside)

    def _environment(self, plan: SandboxPlan, paths: Paths, uid: int, gid: int) -> Environment:
        return Environment(
            backend=self.name,
            cwd=paths.workspace,
            paths=paths,
            user=User(name="user", uid=uid, gid=gid),
            mounts=furnishing.usual_mounts(paths),
            writable=[paths.workspace, paths.home, paths.tmp],
            toolkit={},
            enforced=self.enforced(plan),
            limits=Limits(),
        )

    async def _look_around(self, pod: Pod) -> Interior:
        if self._config.kubernetes_open_network:
            return await pod.look_around(None)
        if not (found := await pod.look_around(_POLICY_S)).shut:
            raise SandboxFailed(
                f"the Pod {pod.address} reaches the cluster's network, though a NetworkPolicy forbids that",
                hint="the network plugin must enforce policies, and no other policy may allow sandboxes "
                "anything; to do without, set kubernetes_open_network",
            )
        return found

    async def _tools(self, pod: Pod) -> dict[str, str | None]:
        image = pod.image_id or pod.address
        if image not in self._versions:
            said = await pod.run(SANDBOX, scripts.ASK_VERSIONS)
            self._versions[image] = programs.versions_in(dict(re.findall(r"^(\w+)=(.*)$", said, re.M)))
        return self._versions[image]


def _first_input() -> bytes:
    return bootstrap.first_input(needs=[], lock=None, files={}, silence_s=_SILENCE_S)
