"""One Pod, known by its address: `NAMESPACE/NAME`."""

import logging
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import anyio
from pydantic import BaseModel, ValidationError

from roost.backends.kubernetes import scripts, status
from roost.backends.kubernetes.cluster import Cluster
from roost.backends.kubernetes.manifests import KEEPER, SANDBOX
from roost.backends.kubernetes.stdio import PROTOCOL, Stdio
from roost.errors import RoostError, SandboxFailed

logger = logging.getLogger(__name__)

_SCRIPT_S = 120
_DELETE_S = 10
_MAX_OUTPUT = 2**20
_FIRST_POLL_S, _LAST_POLL_S = 0.1, 1.0


class Interior(BaseModel):
    """What the sandbox's container says of itself."""

    shut: bool
    """Its network was seen to lead nowhere."""
    env: dict[str, str]
    python: str
    uid: int
    gid: int


@dataclass
class Pod:
    cluster: Cluster
    address: str
    interior: Interior | None = None
    image_id: str | None = None
    untidy: bool = True
    """A sandbox may have left things behind, processes too if its stream broke."""
    beaten_at: float = -math.inf

    @property
    def _path(self) -> str:
        namespace, _, name = self.address.partition("/")
        return f"{pods_in(namespace)}/{name}"

    async def is_gone(self) -> bool:
        found = await self.cluster.call(
            f"ask about the Pod {self.address}", "GET", self._path, unless="NotFound"
        )
        return not found or status.is_over(found)

    async def wait_until_running(self, patience_s: float) -> None:
        """One that no node has room for is waited for too, since the cluster may be adding one."""
        deadline, pause_s = anyio.current_time() + patience_s, _FIRST_POLL_S
        while True:
            found = await self.cluster.call(f"wait for the Pod {self.address}", "GET", self._path)
            if failure := status.failure(found):
                raise failure
            if status.is_running(found):
                self.image_id, self.untidy = status.image_id(found), False
                return
            if anyio.current_time() > deadline:
                raise status.delay(found, patience_s)
            await anyio.sleep(pause_s)
            pause_s = min(pause_s * 1.1, _LAST_POLL_S)

    async def delete(self) -> None:
        with anyio.move_on_after(_DELETE_S, shield=True):
            try:
                await self.cluster.call(
                    f"delete the Pod {self.address}", "DELETE", self._path, unless="NotFound"
                )
            except RoostError as error:
                logger.warning("%s; it is left to end by itself", error.message)

    async def beat(self) -> None:
        """Tell it that its worker lives."""
        self.beaten_at = time.monotonic()
        await self.run(KEEPER, scripts.BEAT)

    async def tidy(self) -> None:
        if self.untidy:
            await self.run(SANDBOX, scripts.TIDY)
            self.untidy = False

    async def look_around(self, patience_s: float | None) -> Interior:
        try:
            return Interior.model_validate_json(await self.run(SANDBOX, scripts.look_around(patience_s)))
        except ValidationError as error:
            raise SandboxFailed(
                f"the Pod {self.address} does not say what it has", hint=scripts.NEEDS
            ) from error

    async def run(self, container: str, script: str, stdin: bytes = b"") -> str:
        """The output of a script that must succeed."""
        output = b""
        async with self.start(container, script, with_input=bool(stdin)) as stdio:
            with anyio.move_on_after(_SCRIPT_S), suppress(anyio.EndOfStream, anyio.BrokenResourceError):
                if stdin:
                    await stdio.send(stdin)
                while len(output) < _MAX_OUTPUT:
                    output += await stdio.receive()
        if not stdio.succeeded:
            cause = stdio.last_words() or "it gave no answer"
            raise SandboxFailed(
                f"cannot run a command in the Pod {self.address}: {cause}",
                hint="see whether the Pod and its node are running",
            )
        return output.decode(errors="replace")

    @asynccontextmanager
    async def start(self, container: str, script: str, *, with_input: bool = True) -> AsyncIterator[Stdio]:
        query: dict[str, str | list[str]] = {"container": container, "command": ["/bin/sh", "-c", script]}
        query |= dict.fromkeys(["stdout", "stderr", *["stdin"] * with_input], "true")
        to_do = f"run a command in the Pod {self.address}"
        async with self.cluster.socket(to_do, f"{self._path}/exec", query, PROTOCOL) as socket:
            yield Stdio(socket)


def pods_in(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods"
