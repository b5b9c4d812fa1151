"""New and running sandboxes, beside a Docker engine that is driven through its API."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx2

from benchmarks.report import Row, latency
from benchmarks.servers import SPARES, new_server
from benchmarks.timing import interleave, milliseconds
from tests.support import engines
from tests.support.metrics import Scrape
from tests.support.server import Server
from tests.support.waiting import wait_for

# For the kernel to finish tearing the last sandbox down, so that the other side does not pay for it.
SETTLE_S = 0.2


class Roost:
    def __init__(self, server: Server, spares: int = 0) -> None:
        self._server, self._spares = server, spares

    def settle(self) -> None:
        wait_for(lambda: Scrape(self._server)("spares") == self._spares, "the pool to fill")

    def create(self) -> str:
        return self._server.create()

    def true(self, workspace: str) -> None:
        self._server.sh(workspace, "true")

    def delete(self, workspace: str) -> None:
        self._server.call("DELETE", f"/workspaces/{workspace}")


class Docker:
    def __init__(self, api: httpx2.Client) -> None:
        self._api = api

    def settle(self) -> None:
        pass

    def create(self) -> str:
        body = {"Image": engines.DEBIAN, "Cmd": ["sleep", "infinity"], "HostConfig": {"NetworkMode": "none"}}
        container = self._api.post("/containers/create", json=body).json()["Id"]
        self._api.post(f"/containers/{container}/start").raise_for_status()
        return container

    def true(self, container: str) -> None:
        """The three calls that the `docker` program makes. Roost's command also starts in a shell."""
        command = {"Cmd": ["true"], "AttachStdout": True, "AttachStderr": True}
        made = self._api.post(f"/containers/{container}/exec", json=command).json()["Id"]
        self._api.post(f"/exec/{made}/start", json={}).raise_for_status()
        assert self._api.get(f"/exec/{made}/json").json()["ExitCode"] == 0

    def delete(self, container: str) -> None:
        self._api.delete(f"/containers/{container}", params={"force": True}).raise_for_status()


Side = Roost | Docker


def docker(server: Server) -> list[Row]:
    with engines.run():
        engine = engines.Docker.shared()
        transport = httpx2.HTTPTransport(uds=str(engine.socket), verify=False)
        with (
            new_server(ROOST_SPARES=0) as spareless,
            new_server(**engine.variables) as contained,
            httpx2.Client(transport=transport, base_url="http://engine", timeout=120) as api,
        ):
            usual, peer = Roost(server, SPARES), Docker(api)
            return [*_new(usual, Roost(spareless), peer), *_warm(usual, Roost(contained), peer)]


def _new(usual: Roost, spareless: Roost, peer: Docker) -> list[Row]:
    def measure(*sides: Side, at_once: int, rounds: int) -> list[list[float]]:
        taken = interleave(
            *(partial(_first_commands, each, at_once) for each in sides), rounds=rounds, warm_up=2
        )
        return [[sample for burst in each for sample in burst] for each in taken]

    spare, no_spare, floor = measure(usual, spareless, peer, at_once=1, rounds=40)
    burst, floor_burst = measure(usual, peer, at_once=2 * SPARES, rounds=6)
    return [
        latency("New workspace and its first command, beside Docker", spare, floor, within=0.07),
        latency("The same with no spare", no_spare, floor, within=0.25),
        Row(f"The same, {2 * SPARES} at once on {SPARES} spares", "ms", burst, floor_burst, "none", met=True),
    ]


def _first_commands(side: Side, at_once: int) -> list[float]:
    made: list[str] = []

    def first_command() -> None:
        made.append(new := side.create())
        side.true(new)

    side.settle()
    time.sleep(SETTLE_S)
    with ThreadPoolExecutor(at_once) as pool:
        samples = list(pool.map(milliseconds, [first_command] * at_once))
        list(pool.map(side.delete, made))
    side.settle()
    return samples


def _warm(usual: Roost, contained: Roost, peer: Docker) -> list[Row]:
    def true_on(side: Side) -> Callable[[], float]:
        return partial(milliseconds, partial(side.true, side.create()))

    ours, in_container, floor = interleave(*map(true_on, (usual, contained, peer)), rounds=300, warm_up=30)
    return [
        latency("`true` in a running sandbox, beside `docker exec`", ours, floor, within=0.1),
        latency("The same on the backend `docker`", in_container, floor, within=0.15),
    ]
