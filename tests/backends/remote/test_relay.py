"""A relay on this machine, over a wire that fails as a service might."""

from contextlib import asynccontextmanager

import anyio
import pytest
from anyio.abc import ByteStream

from roost.backends.child import spawn
from roost.backends.remote import bootstrap
from roost.backends.remote.armour import Armoured
from roost.errors import SandboxLost
from roost.sandbox.link import Link, Nothing
from tests.support.needs import need
from tests.support.sites import CHECKOUT

pytestmark = pytest.mark.anyio


class Wire(ByteStream):
    def __init__(self, stream):
        self._stream = stream
        self.repeats = None

    async def send(self, item):
        await self._stream.send(item * (2 if self.repeats == "input" else 1))

    async def receive(self, max_bytes=2**16):
        return await self._stream.receive(max_bytes) * (2 if self.repeats == "output" else 1)

    async def send_eof(self):
        await self._stream.send_eof()

    async def aclose(self):
        await self._stream.aclose()


@asynccontextmanager
async def greeted(folder, command=bootstrap.COMMAND):
    tree = dict.fromkeys(("root", "home", "tmp", "skills"), str(folder)) | {"mounts": [], "confined": True}
    hello = {"identity": None, "env": {"PATH": "/usr/bin:/bin"}, "tree": tree, "root": None}
    hello |= {"seccomp": None, "reserve_threads": 0}
    hello["confinement"] = {"cgroups": [], "max_processes": None}
    hello["quota"] = {"disk_mb": None, "files": None, "reserve_mb": 0}
    async with spawn(["/bin/sh", "-c", f"printf 'a profile talks'; {command}"]) as child:
        await child.stream.send(bootstrap.first_input(needs=[], lock=None, files={}, silence_s=60))
        wire = Wire(child.stream)
        link = Link(Armoured(wire))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(link.run)
            await link.call("hello", Nothing, **hello)
            yield wire, link
            link.abort("the test is over")


@pytest.mark.parametrize("direction", ["input", "output"])
async def test_a_piece_that_arrives_twice_ends_the_link(tmp_path, direction):
    async with greeted(tmp_path) as (wire, link):
        await link.call("scan.unwatch", Nothing)
        wire.repeats = direction
        with pytest.raises(SandboxLost):  # noqa: PT012 - the first may be answered before the flaw is met
            for _ in range(2):
                await link.call("scan.unwatch", Nothing)


async def test_another_python_compiles_the_guest_for_itself(tmp_path):
    python = CHECKOUT / ".cache/python3.9/bin/python3.9"
    need(python.exists(), "Python 3.9 in .cache")
    async with greeted(tmp_path, bootstrap.COMMAND.replace("python3", str(python), 1)) as (_, link):
        assert await link.call("scan.unwatch", Nothing) == Nothing()
