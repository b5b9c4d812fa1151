"""`true` in a running sandbox, beside a bare FastAPI route that spawns it."""

import asyncio
import multiprocessing
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from subprocess import DEVNULL, PIPE

import uvicorn
from fastapi import FastAPI

from benchmarks.report import Row, latency
from benchmarks.timing import interleave, milliseconds
from tests.support.server import Server, clean_environment


def warm(server: Server) -> list[Row]:
    route = f"/api/v1/sandboxes/{server.create()}/commands"

    def true(url: str) -> None:
        assert server.api.post(url + route, json={"command": "true"}).json()["exit_code"] == 0

    with _bare_server() as bare_url:
        measures = [partial(milliseconds, partial(true, url)) for url in (server.url, bare_url)]
        samples, floor = interleave(*measures, rounds=1000, warm_up=50)
    return [latency("`true` in a running sandbox", samples, floor, within=1.5)]


@contextmanager
def _bare_server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.get_context("spawn").Process(target=_serve, args=[listener])
        process.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        yield url
    finally:
        process.kill()
        process.join()


def _serve(listener: socket.socket) -> None:
    app = FastAPI()
    env = clean_environment()

    @app.post("/api/v1/sandboxes/{sandbox}/commands")
    async def run_true() -> dict[str, int | str]:
        bash = await asyncio.create_subprocess_exec(
            "/bin/bash", "-c", "true", env=env, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
        )
        stdout, stderr = await bash.communicate()
        return {"exit_code": bash.returncode, "stdout": stdout.decode(), "stderr": stderr.decode()}

    as_in_roost = {"access_log": False, "server_header": False, "proxy_headers": False, "log_config": None}
    config = uvicorn.Config(app, loop="uvloop", http="httptools", **as_in_roost)
    uvicorn.Server(config).run([listener])
