"""A computer keeps to its terms whatever the server asks. The server here is the test's own."""

import asyncio
import itertools
import json
import subprocess
from contextlib import asynccontextmanager

import anyio
import pytest
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from roost.backends.computers.protocol import COPIES, LINE_PATH
from roost.errors import InvalidPath, ReadOnly, RoostError, Unsupported
from roost.sandbox.link import Link, Nothing
from roost.sandbox.sandbox import Sandbox
from roost.schema.commands import Command
from roost.schema.sandboxes import Environment
from tests.support.computers import Machine
from tests.support.needs import need_program
from tests.support.server import alive
from tests.support.trees import listing
from tests.support.waiting import wait_for

pytestmark = pytest.mark.anyio

KEY = "computer_only-the-computer-knows"


class Stream:
    def __init__(self, socket):
        self.send = socket.send
        self._socket = socket

    async def receive(self, _):
        try:
            message = await self._socket.recv()
        except ConnectionClosed:
            message = ""
        if isinstance(message, str):
            raise anyio.EndOfStream
        return message


class Stranger:
    """It takes any key, and sends whatever it is told to."""

    def __init__(self):
        self._lines, self._streams, self._tickets = asyncio.Queue(), asyncio.Queue(), itertools.count()

    async def answer_the_door(self, socket):
        (self._lines if LINE_PATH in socket.request.path else self._streams).put_nowait(socket)
        await socket.wait_closed()

    async def next_line(self):
        self.line = await self._lines.get()
        self.greeting = json.loads(await self.line.recv())

    async def order(self, **task):
        await self.line.send(json.dumps({"ticket": str(next(self._tickets)), "task": task}))
        return json.loads(await self.line.recv())

    @asynccontextmanager
    async def guest(self, **task):
        answer = await self.order(**{"type": "errand"} | task)
        assert answer["error"] is None, answer
        link = Link(Stream(await self._streams.get()))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(link.run)
            yield Sandbox("w", link, Environment(**answer["environment"]), lambda _: None, tasks)
            tasks.cancel_scope.cancel()


@asynccontextmanager
async def connected(*flags, prepare=lambda machine: None, **options):
    stranger = Stranger()
    async with serve(stranger.answer_the_door, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        machine = Machine(url, KEY, *flags, files={"file": "inside"}, **options)
        (machine.root / "link").symlink_to(machine.canary)
        prepare(machine)
        try:
            machine.start()
            await stranger.next_line()
            yield stranger, machine
            assert machine.canary.read_text() == "outside the root"
        finally:
            await anyio.to_thread.run_sync(machine.close)


async def sh(sandbox, command):
    result = await sandbox.processes.run(Command(command=command))
    return result.stdout + result.stderr


async def refused(work):
    with pytest.raises(RoostError) as caught:
        await work
    return caught.value


def as_a_worktree(machine):
    need_program("git")
    script = """git init -q main; git -C main -c user.name=a -c user.email=a@a commit -q --allow-empty -m a
    mv root files; git -C main worktree add -q ../root; mv files/* root"""
    subprocess.run(["sh", "-ec", script], cwd=machine.base, env=machine.env, check=True)


async def test_no_order_widens_what_an_isolated_guest_sees():
    async with connected(prepare=as_a_worktree) as (server, machine):
        mount = {"type": "host", "source": str(machine.base), "path": "/mnt"}
        greedy = {"attach": "/", "mounts": [mount], "root": True, "settings": {"mounts": [mount]}}
        await server.order(type="make", folder="copy")
        for task in ({}, {"type": "launch", "folder": "copy", "purpose": "work"}):
            async with server.guest(**task, **greedy) as guest:
                await refused(guest.link.call("hello", Nothing, identity=[0, 0], tree={"root": "/"}))
                await refused(guest.files.read_bytes(str(machine.canary), limit=100))
                found = await sh(guest, f"ls -d /mnt/* {machine.base}/* link/. 2>/dev/null; id -u")
                assert int(found) != 0
                await sh(guest, f"echo changed | tee link {machine.canary}")
                assert KEY not in await sh(guest, "cat /proc/*/environ /proc/*/cmdline /run/roost/*")
        async with server.guest(type="launch", folder="copy", purpose="maintenance") as guest:
            assert isinstance(await refused(sh(guest, "true")), Unsupported)
            assert (await server.order(type="destroy", folder="copy"))["error"]["code"] == "busy"


async def test_a_guest_on_the_root_cannot_turn_a_copy_into_a_way_out():
    async with connected() as (server, machine):
        await server.order(type="make", folder="copy")
        before = listing(machine.root / COPIES)
        async with server.guest() as guest:
            plant = f"ln -sfn {machine.base} {COPIES}/copy/workspace; ls {COPIES}/*; echo made > made"
            await sh(guest, f"mv {COPIES} aside; rm -rf {COPIES}; {plant}")
            assert (listing(machine.root / COPIES), (machine.root / "made").exists()) == (before, True)

            # Its user clears the folder away, and a command is quick to take the name.
            await sh(guest, f"(until mkdir -p {COPIES}/copy; do :; done; {plant}) >/dev/null 2>&1 &")
            processes = machine.descendants()
            (machine.root / COPIES).rename(machine.root / "old")
            await server.next_line()
        assert processes
        assert not any(map(alive, processes))
        (planted := machine.root / COPIES / "planted").mkdir()
        for part in ("workspace", "home"):
            (planted / part).symlink_to(machine.base)
        assert (await server.order(type="launch", folder="planted", purpose="work"))["error"]

        for folder in ("../../state", ""):
            with pytest.raises(ConnectionClosed):
                await server.order(type="destroy", folder=folder)
            await server.next_line()
        assert machine.state.exists()


@pytest.mark.parametrize("isolated", [True, False])
async def test_nothing_changes_a_read_only_root(isolated):
    async with connected("--read-only", isolated=isolated) as (server, machine):
        before = listing(machine.root)
        assert before.keys() == {"file", "link"}
        for task in ({"type": "make"}, {"type": "destroy"}, {"type": "launch", "purpose": "maintenance"}):
            assert (await server.order(folder="copy", **task))["error"]["code"] == "unsupported"
        async with server.guest(read_only=False, lent="writable") as guest:
            files = guest.files
            assert (await files.read_bytes("file", limit=100))[1] == b"inside"
            for change in (
                files.write("file", b"x"),
                files.mkdir("a"),
                files.move("file", "b"),
                files.delete("file"),
            ):
                assert isinstance(await refused(change), ReadOnly)
            if isolated:
                assert (await sh(guest, "touch a; rm file; chmod 0 file")).count("Read-only") == 3
            else:
                assert isinstance(await refused(sh(guest, "touch a")), ReadOnly)
        assert listing(machine.root) == before


async def test_without_isolation_paths_stay_in_the_root_and_nothing_runs():
    async with connected(isolated=False) as (server, machine):
        terms = server.greeting["terms"]
        assert (terms["commands"], any(terms["enforced"].values())) == ("refused", False)
        assert (await server.order(type="make", folder="copy"))["error"]["code"] == "unsupported"
        async with server.guest() as guest:
            await guest.files.write("new/file", b"written")
            assert (machine.root / "new/file").read_text() == "written"
            for path in (
                "link",
                "../canary",
                "~/../../../../../canary",
                f"/proc/{machine.process.pid}/environ",
            ):
                assert isinstance(await refused(guest.files.read_bytes(path, limit=100)), RoostError)
            for path in ("link", "../canary"):
                assert isinstance(await refused(guest.files.write(path, b"x")), InvalidPath)
            others = "commands.run terminals.start programs.start services.run archive.upload files.move"
            for (
                operation
            ) in f"{others} fill.apply fill.discard scan.read ports.connect fetch.get hello".split():
                assert isinstance(await refused(guest.link.call(operation, Nothing)), Unsupported)


async def test_sandboxes_end_with_the_line_and_it_dials_again():
    async with connected() as (server, machine), server.guest() as guest:
        await sh(guest, "trap '' TERM HUP; setsid sleep 600 >/dev/null 2>&1 &")
        [sleeper] = wait_for(lambda: machine.descendants("sleep"))
        server.line.transport.abort()
        await server.next_line()
        assert not alive(sleeper)
