"""A full disk, a store that goes away, and one that is damaged."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from tests.cli.command import Roost
from tests.support.chat import Chat
from tests.support.minio import Minio
from tests.support.model import ScriptedModel, call
from tests.support.server import OnASmallDisk, error_of
from tests.support.trees import exported, last_checkpoint, listing, tar_of
from tests.support.waiting import wait_for

MB = 2**20


def post(server, workspace, route, **options):
    return server.api.post(f"/workspaces/{workspace}/{route}", **options)


def spoil(server, content):
    [pack] = [each for each in server.data.store.glob("packs/*") if content in each.read_bytes()]
    pack.write_bytes(pack.read_bytes().replace(content, content[::-1]))


def test_a_full_disk_loses_nothing(tmp_path):
    server = OnASmallDisk(tmp_path / "data", ROOST_RESERVE_MB=0, ROOST_EVICT_BELOW_MB=0).start()
    try:
        workspace = server.create()
        server.put(workspace, "first", first := os.urandom(8 * MB))
        server.snapshot(workspace, "one")
        server.sh(workspace, "rm first; echo small > small")
        server.snapshot(workspace, "two")
        stranger = server.data.path / "stranger"
        (server.data.path / "roost.ballast").unlink()  # or the database would make room

        def leave(free):
            stranger.write_bytes(b"")
            stranger.write_bytes(bytes(shutil.disk_usage(stranger).free - free))

        leave(6 * MB)
        before = listing(server.copy_of(workspace))
        error_of(post(server, workspace, "restore", json={"snapshot": "one"}), 507, "no_space")
        error_of(
            post(server, workspace, "import", content=tar_of({"small": os.urandom(4 * MB)})), 507, "no_space"
        )
        assert listing(server.copy_of(workspace)) == before

        leave(6 * MB)
        made = server.tool(workspace, "exec", command="head -c 4M /dev/urandom > second")
        assert (made["ok"], made["data"]["checkpoint_error"]["code"]) == (True, "no_space")
        second = server.get(workspace, "second")
        error_of(post(server, workspace, "snapshots"), 507, "no_space")
        error_of(server.api.delete(f"/sandboxes/{workspace}"), 507, "no_space")
        with suppress(OSError), stranger.open("ab", buffering=0) as last_bytes:
            while last_bytes.write(bytes(4096)):
                pass
        assert server.api.post("/system/store/gc").status_code in (200, 507)

        stranger.unlink()
        wait_for(lambda: last_checkpoint(server, workspace).get("second") == second, timeout=90)
        assert exported(server, workspace, "one") == {"first": first}
        server.check()
    finally:
        server.stop()
    assert "Traceback" not in server.log, server.log


@pytest.mark.slow
def test_while_s3_is_away_work_goes_on_and_a_run_waits_to_be_completed(start_server, tmp_path):
    with Minio(tmp_path / "minio") as minio, ScriptedModel() as model:
        server = start_server(ROOST_STORE_URL=minio.new_prefix(), **minio.variables(), **model.environment())
        chat, stored, stopped = Chat(server), server.create(), server.create()
        for each in (stored, stopped):
            server.put(each, "a", "old")
            server.snapshot(each, "old")
        server.evict(stored)
        server.put(stopped, "a", "new")
        server.snapshot(stopped, "new")

        minio.stop()
        model.script(call("write", path="made", content="by the run"), "Done.")
        run = chat.send("work")
        error_of(post(server, stopped, "restore", json={"snapshot": "old"}), 503, "store_unavailable")
        assert server.sh(stopped, "ls -A; cat a; echo newer > a") == "a\nnew"
        error_of(server.api.delete(f"/sandboxes/{stopped}"), 503, "store_unavailable")
        assert server.status(stopped)["checkpoint_error"]["code"] == "store_unavailable"
        error_of(server.api.post(f"/sandboxes/{stored}/start"), 503, "store_unavailable")
        error_of(server.api.post("/system/store/gc"), 503, "store_unavailable")
        wait_for(lambda: chat.run(run)["warnings"])
        assert chat.run(run)["status"] == "running"
        assert server.events(chat.workspace, "checkpoint.failed")

        minio.start()
        chat.wait(run)
        assert last_checkpoint(server, chat.workspace) == {"made": b"by the run"}
        wait_for(lambda: last_checkpoint(server, stopped) == {"a": b"newer\n"}, timeout=90)
        assert server.get(stored, "a") == b"old"
        server.check()
        server.stop()
    assert "Traceback" not in server.log, server.log


def test_damage_is_reported_and_never_handed_out_and_a_copy_heals_it(start_server):
    server = start_server()
    workspace = server.create()
    server.put(workspace, "past", past := os.urandom(3000))
    server.snapshot(workspace, "old")
    server.sh(workspace, "rm past")
    server.put(workspace, "present", present := os.urandom(3000))
    server.snapshot(workspace, "new")
    for content in (past, present):
        spoil(server, content)

    before = listing(server.copy_of(workspace))
    error_of(post(server, workspace, "restore", json={"snapshot": "old"}), 500, "corrupt")
    error_of(server.api.get(f"/workspaces/{workspace}/export?snapshot=old"), 500, "corrupt")
    error_of(server.api.delete(f"/sandboxes/{workspace}"), 500, "corrupt")
    assert listing(server.copy_of(workspace)) == before
    fork = post(server, workspace, "fork", json={"snapshot": "old"}).json()["id"]
    error_of(server.api.post(f"/sandboxes/{fork}/start"), 500, "corrupt")
    server.call("DELETE", f"/workspaces/{fork}")

    found = server.call("POST", "/system/store/check")
    assert not found["ok"]
    assert {"past", "present"} == {
        each.split("lost ")[1].split(",")[0] for each in found["problems"] if "lost" in each
    }
    healed = server.call("POST", "/system/store/check", json={"rebuild_index": True})
    assert healed["problems"]
    assert all("lost past" in each for each in healed["problems"])
    assert exported(server, workspace, "new") == {"present": present}
    for each in healed["problems"]:
        server.call("DELETE", f"/workspaces/{workspace}/snapshots/{each.split()[1]}")
    server.collect()
    server.check()


@pytest.mark.slow
def test_a_lost_index_stops_the_collector_and_is_rebuilt_from_the_packs(start_server):
    server = start_server()
    server.sh(workspace := server.create(), "mkdir d; echo kept > d/a")
    server.evict(workspace)
    server.stop()
    with closing(sqlite3.connect(server.data.database)) as db, db:
        db.executescript("DELETE FROM blobs; DELETE FROM packs")
    server.start()
    error_of(server.api.post("/system/store/gc"), 500, "corrupt")
    assert not server.call("POST", "/system/store/check")["ok"]
    rebuilt = server.call("POST", "/system/store/check", json={"rebuild_index": True})
    assert (rebuilt["ok"], bool(rebuilt["repairs"])) == (True, True)
    assert server.sh(workspace, "cat d/a") == "kept\n"


@pytest.mark.slow
def test_a_store_serves_one_database_and_can_be_moved(start_server, tmp_path):
    server = start_server()
    server.put(workspace := server.create(), "a", "kept")
    server.evict(workspace)
    server.stop()
    moved = {"ROOST_STORE_URL": (tmp_path / "moved here").as_uri()}
    with Roost(server.data_dir, tmp_path) as roost:
        assert "not the one" in roost.complaint("serve", env=moved)
        shutil.move(server.data.store, tmp_path / "moved here")
        assert "another database" in roost.complaint("serve", "--data-dir", tmp_path / "other", env=moved)
        assert "no keys" in roost.complaint(
            "serve", env={"ROOST_STORE_URL": "s3://bucket", "ROOST_S3_ENDPOINT": server.url}
        )
    server.env |= moved
    assert server.start().get(workspace, "a") == b"kept"


def test_collecting_beside_writers_who_reuse_what_is_garbage_loses_nothing(start_server):
    server = start_server(ROOST_KEEP_CHECKPOINTS=1, ROOST_KEEP_DAYS=0)
    contents = [os.urandom(50_000) for _ in range(3)]

    def write(workspace):
        for turn in range(20):
            server.put(workspace, "a", contents[turn % 3])
            snapshot = server.snapshot(workspace)["id"]
            assert exported(server, workspace, snapshot) == {"a": contents[turn % 3]}
            server.call("DELETE", f"/workspaces/{workspace}/snapshots/{snapshot}")

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, server.create()) for _ in range(2)]
        while not all(each.done() for each in writers):
            server.collect()
            server.check()
        for each in writers:
            each.result()


@pytest.mark.slow
def test_collections_that_wait_for_a_reader_keep_nobody_from_saving(start_server):
    server = start_server()
    server.sh(workspace := server.create(), "yes | head -c 100M > large")
    with ThreadPoolExecutor(40) as pool:
        with server.api.stream("GET", f"/workspaces/{workspace}/export"):
            collections = [pool.submit(server.collect) for _ in range(40)]
            for _ in range(20):
                server.snapshot(workspace)
            assert not any(each.done() for each in collections)
        for each in collections:
            each.result()
