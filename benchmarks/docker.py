"""Sandboxes on Docker, beside the same engine driven through its API."""

from functools import partial

import httpx2

from benchmarks.report import Row, latency
from benchmarks.servers import new_server
from benchmarks.timing import interleave, milliseconds
from tests.support import engines
from tests.support.server import Server


def docker(_: Server) -> list[Row]:
    with engines.run():
        engine = engines.Docker.shared()
        transport = httpx2.HTTPTransport(uds=str(engine.socket), verify=False)
        with (
            new_server(**engine.variables) as server,
            httpx2.Client(transport=transport, base_url="http://engine", timeout=120) as peer,
        ):
            return [_warm(server, peer)]


def _warm(server: Server, peer: httpx2.Client) -> Row:
    workspace = server.create()
    sleeper = {"Image": engines.DEBIAN, "Cmd": ["sleep", "infinity"], "HostConfig": {"NetworkMode": "none"}}
    container = peer.post("/containers/create", json=sleeper).json()["Id"]
    peer.post(f"/containers/{container}/start").raise_for_status()

    def docker_exec() -> None:
        """The three calls that the `docker` program makes. Roost's command also starts in a shell."""
        command = {"Cmd": ["true"], "AttachStdout": True, "AttachStderr": True}
        made = peer.post(f"/containers/{container}/exec", json=command).json()["Id"]
        peer.post(f"/exec/{made}/start", json={}).raise_for_status()
        assert peer.get(f"/exec/{made}/json").json()["ExitCode"] == 0

    measures = [partial(milliseconds, each) for each in (partial(server.sh, workspace, "true"), docker_exec)]
    samples, floor = interleave(*measures, rounds=300, warm_up=30)
    return latency("`true` in a running container", samples, floor, within=0.15)
