"""`kill -9` at every point of each operation. Nothing acknowledged is lost, and the tree is always whole."""

import itertools
import os

import httpx2
import pytest

from tests.support.server import Crashing
from tests.support.trees import exported, listing, tar_of, texts

OLD = "mkdir -p d/e swap; echo old | tee a b d/c d/e/f swap/in > /dev/null; ln a twin"
NEW = "rm -r b d/e swap twin; mkdir -p b/in new; echo new | tee a d/c swap b/in/g new/h > /dev/null"


@pytest.fixture
def server(tmp_path):
    own = Crashing(tmp_path / "data", ROOST_ALLOWED_ROOTS=tmp_path).start()
    yield own
    own.stop()


def crashes(server, prepare, at_least):
    """For each point: what `prepare` returned beside its request, and whether the server answered that."""
    for point in itertools.count():
        (method, path, options), facts = prepare()
        server.check()
        server.crash_after(point)
        try:
            server.call(method, path, **options)
            answered = True
        except httpx2.TransportError:
            answered = False
        server.restart()
        yield facts, answered
        server.collect()
        assert len(list(server.data.store.glob("packs/*"))) == server.check()["packs"]
        if answered:
            assert point >= at_least
            assert "Traceback" not in server.log, server.log
            return


def woken(server, workspace):
    server.sh(workspace, "true")
    return listing(server.copy_of(workspace))


@pytest.mark.slow
def test_during_a_snapshot(server):
    def prepare():
        workspace = server.create()
        server.put(workspace, "large", content := os.urandom(20 * 2**20))
        return ("POST", f"/workspaces/{workspace}/snapshots", {"json": {"name": "s"}}), (workspace, content)

    for (workspace, content), answered in crashes(server, prepare, at_least=1):
        named = [each for each in server.snapshots(workspace) if each["name"]]
        assert named or not answered
        assert all(exported(server, workspace, each["id"]) == {"large": content} for each in named)
        server.evict(workspace)
        assert server.get(workspace, "large") == content
        server.call("DELETE", f"/workspaces/{workspace}")


@pytest.mark.slow
def test_during_a_restore(server):
    def prepare():
        server.sh(workspace := server.create(), OLD)
        server.snapshot(workspace, "old")
        old = woken(server, workspace)
        server.sh(workspace, NEW)
        return ("POST", f"/workspaces/{workspace}/restore", {"json": {"snapshot": "old"}}), (
            workspace,
            old,
            woken(server, workspace),
        )

    for (workspace, old, new), answered in crashes(server, prepare, at_least=7):
        found = woken(server, workspace)
        safeties = [each["id"] for each in server.snapshots(workspace) if each["reason"] == "safety"]
        assert safeties or not answered
        assert found == (old if safeties else new)
        if safeties:
            server.restore(workspace, safeties[0])
            assert woken(server, workspace) == new


@pytest.mark.slow
def test_during_an_import_into_an_attached_folder_whose_owner_goes_on_working(server, tmp_path):
    archive, folders = tar_of({"a": b"new", "b/in": b"new", "swap": b"new"}), itertools.count()

    def prepare():
        (folder := tmp_path / str(next(folders))).mkdir()
        server.sh(workspace := server.create(attach=str(folder)), OLD)
        route = f"/workspaces/{workspace}/import?mode=replace&allow_deletions=true"
        return ("POST", route, {"content": archive}), (workspace, folder, texts(folder))

    for (workspace, folder, old), answered in crashes(server, prepare, at_least=8):
        (folder / "owner").write_text("since")
        server.sh(workspace, "true")
        new = {"a": "new", "b/in": "new", "swap": "new"}
        assert texts(folder) in [each | {"owner": "since"} for each in ([new] if answered else [old, new])]
        assert not list(folder.glob(".roost-*"))


@pytest.mark.slow
def test_during_a_collection(server):
    def prepare():
        workspace, kept = server.create(), {}
        for name in ("dead", "mixed", "kept"):
            server.put(workspace, "changing", os.urandom(1000))
            if name != "dead":
                server.put(workspace, name, kept.setdefault(name, os.urandom(1000)))
            server.snapshot(workspace, name)
        for each in server.snapshots(workspace)[:-1]:
            server.call("DELETE", f"/workspaces/{workspace}/snapshots/{each['id']}")
        server.evict(workspace)
        return ("POST", "/system/store/gc", {}), (workspace, exported(server, workspace))

    for (workspace, files), _ in crashes(server, prepare, at_least=8):
        server.check()
        assert exported(server, workspace, "kept") == files


def test_during_an_eviction_and_a_waking(server):
    def before(method, route):
        def prepare():
            server.sh(workspace := server.create(), OLD)
            files = woken(server, workspace)
            if route:
                server.evict(workspace)
            return (method, f"/sandboxes/{workspace}{route}", {}), (workspace, files)

        return prepare

    for prepare in (before("DELETE", ""), before("POST", "/start")):
        for (workspace, files), _ in crashes(server, prepare, at_least=3):
            assert woken(server, workspace) == files
