"""A real server, whose guest answers one request with a well-framed lie.

The call may succeed or fail. But it ends, the server meets no fault, and the workspace can be saved.
"""

import io
import json
import sys
import tarfile
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
from hypothesis import given, note
from hypothesis import strategies as st

from roost import Client, RoostError
from roost.api.e2b.envd.framing import frame
from tests.support.fuzzing import fuzz
from tests.support.server import Server

FILES = (
    "mkdir -p d/e .roost/agents; echo one > a; echo two > d/b; ln -s a link; ln a twin; truncate -s 1M holes;"
    r"printf '\304\343\272\303 one\n' > old; printf -- '---\nmodel: x\n---\nHi\n' > .roost/agents/one.md"
)
LISTENER = "python3 -m http.server -b 127.0.0.1 8000"


class Stage:
    """One workspace, which answers to both APIs."""

    def __init__(self, server, client):
        self.server = server
        wanted = {"templateID": "base", "secure": True, "timeout": 3600}
        made = server.api.post(
            f"{server.url}/sandboxes", headers={"X-API-Key": server.token}, json=wanted
        ).json()
        self._keys = {"E2b-Sandbox-Id": made["sandboxID"], "X-Access-Token": made["envdAccessToken"]}
        self.workspace = client.workspace(made["sandboxID"])
        self.sandbox = self.workspace.sandbox
        self.files = self.sandbox.files
        self.sandbox.exec(FILES)

    def tool(self, name, **arguments):
        self.sandbox.call_tool(name, arguments)

    def envd(self, path, body, kind="application/json"):
        content = json.dumps(body).encode()
        headers = self._keys | {"Content-Type": kind}
        return self.server.api.post(
            self.server.url + path, headers=headers, content=frame(content) if "connect" in kind else content
        )

    def watcher_events(self):
        watcher = self.envd(
            "/filesystem.Filesystem/CreateWatcher", {"path": "/workspace", "includeEntry": True}
        )
        self.sandbox.exec("touch new")
        self.envd("/filesystem.Filesystem/GetWatcherEvents", watcher.json())

    def programs(self):
        start = {"process": {"cmd": "sh", "args": ["-c", "echo out; echo error >&2"]}, "tag": "t"}
        self.envd("/process.Process/Start", start, "application/connect+json")
        self.envd("/process.Process/Connect", {"process": {"tag": "t"}}, "application/connect+json")

    def process(self):
        process = self.sandbox.spawn("echo begun; cat")
        process.write("in\n")
        process.info(), list(self.sandbox.processes()), process.output(), process.kill()
        with process.follow() as events:
            list(events)

    def stream(self):
        with self.sandbox.stream("echo out; echo error >&2; exit 1") as events:
            list(events)

    def terminal(self):
        with self.sandbox.terminal("echo shown") as terminal:
            list(terminal)

    def watch(self):
        with self.files.watch() as changes:
            self.sandbox.exec("touch new")
            next(changes, None)

    def ports(self):
        self.sandbox.spawn(LISTENER)
        self.sandbox.exec("until echo 2> /dev/null > /dev/tcp/127.0.0.1/8000; do sleep 0.05; done")
        list(self.sandbox.ports())

    def history(self):
        snapshot = self.workspace.snapshots.create()
        self.sandbox.exec("rm -r d; echo more >> a")
        list(self.workspace.diff())
        self.workspace.restore(snapshot.id)

    def edit(self):
        self.tool("read", path="a")
        self.tool("edit", path="a", old_string="one", new_string="three")


def a_tar():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("empty"))
    return data.getvalue()


SCENES = [
    ("hello ports.listen commands.end_all", lambda it: (it.sandbox.stop(), it.sandbox.start())),
    ("commands.run", lambda it: it.sandbox.exec("echo out; echo error >&2; exit 1")),
    ("commands.run", lambda it: it.tool("exec", command="echo out; touch new; kill -9 $$")),
    ("commands.run", Stage.stream),
    ("commands.describe commands.describe_all commands.output commands.kill", Stage.process),
    ("commands.write commands.wait commands.follow", Stage.process),
    ("terminals.start commands.follow", Stage.terminal),
    ("files.read", lambda it: it.files.read("a")),
    ("files.read", lambda it: it.server.api.get(it.server.url + "/files?path=a", headers=it._keys)),
    ("files.write", lambda it: it.files.write("new", "text")),
    ("files.write files.read lines.sniff lines.read scan.walk", Stage.edit),
    ("files.write lines.sniff", lambda it: it.tool("write", path="old", content="text")),
    ("lines.sniff lines.read", lambda it: it.tool("read", path="old")),
    ("files.stat", lambda it: it.files.stat("link")),
    ("files.scan", lambda it: it.server.api.get(f"/sandboxes/{it.sandbox.id}/files/list")),
    ("files.mkdir", lambda it: it.files.mkdir("new")),
    ("files.move", lambda it: it.files.move("a", "new")),
    ("files.delete", lambda it: it.files.delete("a")),
    ("archive.download", lambda it: it.server.api.get(f"/sandboxes/{it.sandbox.id}/files/archive")),
    (
        "archive.upload",
        lambda it: it.server.api.put(f"/sandboxes/{it.sandbox.id}/files/archive", content=a_tar()),
    ),
    ("watch.follow", Stage.watch),
    ("usage.report", lambda it: it.sandbox.environment()),
    ("ports.listening", Stage.ports),
    ("listing.glob", lambda it: it.tool("glob", pattern="**/*")),
    ("search.grep", lambda it: it.tool("grep", pattern="one")),
    ("declarations.gather", lambda it: it.workspace.catalog()),
    ("scan.walk scan.read freezing.hold fill.apply", Stage.history),
    ("scan.walk scan.read", lambda it: (it.sandbox.exec("echo new > a"), it.sandbox.evict())),
    ("details.describe", lambda it: it.envd("/filesystem.Filesystem/Stat", {"path": "/workspace/link"})),
    (
        "details.walk",
        lambda it: it.envd("/filesystem.Filesystem/ListDir", {"path": "/workspace", "depth": 2}),
    ),
    ("notices.keep notices.take", Stage.watcher_events),
    ("programs.start programs.find", Stage.programs),
]
LIES = [(op, scene) for ops, scene in SCENES for op in ops.split()]


@pytest.fixture(scope="module")
def liar(tmp_path_factory):
    program = [sys.executable, "-P", Path(__file__).parents[1] / "support/lying.py"]
    server = Server(tmp_path_factory.mktemp("lies") / "data", program=program).start()
    with Client(server.url, server.token) as client:
        yield server, client
    server.check()
    server.stop()


def lie_once(server, client, op, scene, frame, seed):
    """What was said, if the scene came to it."""
    stage, logged = Stage(server, client), len(server.log)
    lie, told, draft = (server.data_dir / name for name in ("lie", "told", "draft"))
    told.write_text("")
    draft.write_text(json.dumps({"op": op, "frame": frame, "seed": seed}))
    draft.rename(lie)
    try:
        with suppress(RoostError, httpx2.RemoteProtocolError):  # the second is a response that was cut short
            scene(stage)
        lie.unlink(missing_ok=True)
        with suppress(RoostError):  # the sandbox may be on its way out
            stage.sandbox.stop()
        assert stage.sandbox.exec("echo alive").stdout == "alive\n"
        assert stage.sandbox.stop().checkpoint_error is None
        list(stage.workspace.events()), list(stage.workspace.snapshots.list())
    finally:
        stage.workspace.delete()
    assert "Traceback" not in (log := server.log[logged:]), f"{told.read_text()}\n{log}"
    return told.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("op", "scene"), LIES, ids=[op for op, _ in LIES])
def test_each_scene_comes_to_its_lie(liar, op, scene):
    assert lie_once(*liar, op, scene, 1, 0.5)


@fuzz(10, shrink=False)
@given(st.randoms(use_true_random=True))
def test_a_lie_costs_at_most_the_liars_sandbox(liar, chance):
    op, scene = chance.choice(LIES)
    note(lie_once(*liar, op, scene, chance.choice([1, 1, 2, 3, 99]), chance.random()))
