"""Whatever is done to a workspace, it holds what a plain folder does that is edited and copied alongside."""

import itertools
import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import need_program
from tests.support.server import Server
from tests.support.slow import slow_but_first
from tests.support.trees import listing

EDITS = Path(__file__).with_name("edits.py")
STEPS = 40


@pytest.fixture(scope="module", params=["disk", "s3"])
def server(request, tmp_path_factory):
    variables = {}
    if request.param == "s3":
        minio = request.getfixturevalue("minio")
        variables = {"ROOST_STORE_URL": minio.new_prefix(), **minio.variables()}
    own = Server(tmp_path_factory.mktemp("model") / "data", ROOST_KEEP_CHECKPOINTS=3, **variables).start()
    yield own
    own.stop()
    assert "Traceback" not in own.log, own.log


class Pair:
    def __init__(self, server, folder, dice):
        self.server, self.dice = server, dice
        self._folders = (folder / str(number) for number in itertools.count())
        self.workspace, self.model = server.create(), next(self._folders)
        self.model.mkdir()
        self.saved = {}
        self.fast_checkpoints = 0
        server.put(self.workspace, "~/edits.py", EDITS.read_bytes())

    def edit(self):
        seed, count = str(self.dice.random()), str(self.dice.choice([1, 3, 12]))
        subprocess.run([sys.executable, EDITS, seed, count], cwd=self.model, check=True)
        result = self.server.tool(self.workspace, "exec", command=f"python -IS ~/edits.py {seed} {count}")
        assert result["ok"], result["text"]
        checkpoint = self.server.snapshots(self.workspace)[-1:]
        self.fast_checkpoints += any(
            each["reason"] == "tool_call" and not each["walked"] for each in checkpoint
        )
        assert (self._unpacked(checkpoint[0]["id"]) if checkpoint else {}) == self._expected()

    def snapshot(self):
        """It walks, and must find nothing that the checkpoints have missed."""
        snapshot = self.server.snapshot(self.workspace)
        assert snapshot["changed"] == 0, snapshot
        self.saved[snapshot["id"]] = self._copy(self.model), self._actual()

    def restore(self):
        if self.saved:
            snapshot = self.dice.choice(list(self.saved))
            self.server.restore(self.workspace, snapshot)
            self._become(snapshot)

    def fork(self):
        if self.saved:
            snapshot, parent = self.dice.choice(list(self.saved)), self.workspace
            self.workspace = self.server.call(
                "POST", f"/workspaces/{parent}/fork", json={"snapshot": snapshot}
            )["id"]
            self.server.call("DELETE", f"/workspaces/{parent}")
            self.server.collect()
            self._become(snapshot)
            self.saved = {}

    def evict(self):
        before = self._actual()
        assert self.server.evict(self.workspace)["state"] == "stored"
        assert not self.server.copy_of(self.workspace).exists()
        self.dice.choice([self.collect, lambda: None])()
        assert self._actual() == before

    def forget(self):
        if self.saved:
            snapshot = self.dice.choice(list(self.saved))
            self.server.call("DELETE", f"/workspaces/{self.workspace}/snapshots/{snapshot}")
            del self.saved[snapshot]

    def stop(self):
        self.server.call("POST", f"/sandboxes/{self.workspace}/stop")

    def collect(self):
        self.server.collect()

    def agree(self):
        assert listing(self.server.copy_of(self.workspace), folder_times=False) == self._expected()

    def _become(self, snapshot):
        model, exactly = self.saved[snapshot]
        self.model = self._copy(model)
        assert self._actual() == exactly

    def _expected(self):
        return listing(self.model, folder_times=False)

    def _actual(self):
        self.server.call("POST", f"/sandboxes/{self.workspace}/start")
        return listing(self.server.copy_of(self.workspace))

    def _copy(self, folder):
        subprocess.run(["cp", "-a", folder, copied := next(self._folders)], check=True)
        return copied

    def _unpacked(self, snapshot):
        archive = self.server.api.get(f"/workspaces/{self.workspace}/export", params={"snapshot": snapshot})
        (folder := next(self._folders)).mkdir()
        subprocess.run(
            ["tar", "xpf", "-"], input=archive.content, cwd=folder, check=True, capture_output=True
        )
        return listing(folder, folder_times=False)


@pytest.mark.parametrize("seed", slow_but_first(range(3)))
@pytest.mark.slow
def test_a_workspace_always_matches_a_plain_folder(server, tmp_path, seed):
    need_program("tar")
    pair = Pair(server, tmp_path, dice := random.Random(seed))
    actions = {pair.edit: 12, pair.snapshot: 4, pair.restore: 3, pair.evict: 2, pair.collect: 2}
    actions |= {pair.fork: 1, pair.forget: 1, pair.stop: 1}
    for action in dice.choices(list(actions), list(actions.values()), k=STEPS):
        action()
        pair.agree()
    assert pair.fast_checkpoints
    server.check()
