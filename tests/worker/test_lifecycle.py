import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime

import pytest

from tests.cli.command import running
from tests.support.server import OnASmallDisk, error_of
from tests.support.trees import last_checkpoint, texts
from tests.support.waiting import wait_for

SAVES_ON_TERM = "trap 'sleep 0.2; echo saved > last; exit' TERM; touch /tmp/ready; sleep 600 & wait"


def state(server, workspace):
    return server.status(workspace)["state"]


def becomes(server, workspace, wanted):
    wait_for(lambda: state(server, workspace) == wanted, f"the state {wanted}")


def is_gone(server, workspace):
    return server.api.get(f"/workspaces/{workspace}").status_code == 404


def in_the_store(server, content):
    while True:
        with suppress(FileNotFoundError):  # a collection has just moved it
            return any(content in pack.read_bytes() for pack in server.data.store.glob("packs/*"))


def start_saver(server, workspace):
    server.run(workspace, SAVES_ON_TERM, background=True)
    server.sh(workspace, "until test -e /tmp/ready; do sleep 0.02; done")


def test_an_idle_sandbox_is_warned_flushed_and_stopped_however_often_its_status_is_read(server, workspace):
    start_saver(server, workspace)
    server.change(workspace, idle_s=0.2)
    becomes(server, workspace, "stopped")
    assert last_checkpoint(server, workspace) == {"last": b"saved\n"}
    assert "idle" in server.events(workspace, "sandbox.stopped")[0]["reason"]


@pytest.mark.slow
def test_a_command_a_terminal_and_keep_awake_each_keep_it_up(server, create, client):
    busy, attached, kept, plain = create(), create(), create(keep_awake=True), create()
    started = server.run(kept, "sleep 600", background=True)
    with ThreadPoolExecutor(1) as pool, client.sandbox(attached).terminal():
        command = pool.submit(server.sh, busy, "until test -e go; do sleep 0.02; done")
        wait_for(lambda: running(server, busy))
        for each in (busy, attached, kept):
            server.change(each, idle_s=0.1)
        server.change(plain, idle_s=1)
        server.run(plain, "sleep 600", background=True)
        becomes(server, plain, "stopped")
        assert [state(server, each) for each in (busy, attached, kept)] == ["active"] * 3
        server.put(busy, "go", "")
        command.result()
    server.call("DELETE", f"/sandboxes/{kept}/processes/{started['process_id']}")
    for each in (busy, attached, kept):
        becomes(server, each, "stopped")


@pytest.mark.slow
def test_sigterm_flushes_so_that_losing_the_copy_loses_nothing(start_server):
    server = start_server()
    start_saver(server, workspace := server.create())
    server.sh(workspace, "echo home > ~/h")
    server.stop()
    shutil.rmtree(server.data.copies / workspace)
    assert server.start().sh(workspace, "cat last ~/h") == "saved\nhome\n"


def test_after_a_crash_what_was_written_is_flushed_unasked(start_server):
    server = start_server()
    server.put(workspace := server.create(), "a", "acknowledged")
    server.kill()
    server.start()
    assert wait_for(lambda: last_checkpoint(server, workspace)) == {"a": b"acknowledged"}
    assert state(server, workspace) == "stopped"


def test_a_copy_that_vanishes_under_its_sandbox_is_never_saved_as_empty(server, workspace, sh):
    server.tool(workspace, "write", path="a", content="kept")
    (copy := server.data.copies / workspace).rename(copy.with_name(f"{workspace}.moved"))
    assert sh("cat a") == "kept"


@pytest.mark.slow
def test_a_superseded_copy_is_set_aside(start_server):
    server = start_server()
    server.sh(workspace := server.create(), "echo saved > a")
    server.stop()
    (server.copy_of(workspace) / "a").write_text("stale")
    with closing(sqlite3.connect(server.data.database)) as db, db:
        db.execute("UPDATE heads SET epoch = epoch + 1")
    assert server.start().sh(workspace, "cat a") == "saved\n"
    assert texts(server.events(workspace, "copy.")[-1]["set_aside"]) == {"workspace/a": "stale"}


@pytest.mark.slow
def test_an_old_copy_is_evicted_and_a_use_wakes_it_with_its_private_mounts(start_server):
    server = start_server(ROOST_EVICT_AFTER_S=0.3)
    workspace = server.create(settings={"mounts": [{"type": "private", "path": "own"}]})
    server.sh(workspace, "echo 1 > a; echo 2 > own/b")
    server.call("POST", f"/sandboxes/{workspace}/stop")
    becomes(server, workspace, "stored")
    assert server.sh(workspace, "cat a own/b") == "1\n2\n"
    assert [each["type"] for each in server.events(workspace, "copy.")] == [
        "copy.evicted",
        "copy.materialized",
    ]


@pytest.mark.slow
def test_under_disk_pressure_the_longest_unused_copies_go_until_there_is_room(tmp_path):
    server = OnASmallDisk(tmp_path / "data", ROOST_RESERVE_MB=1, ROOST_EVICT_BELOW_MB=100).start()
    try:
        older, newer, live = (server.create() for _ in range(3))
        for each in (older, newer):
            server.sh(each, "yes | head -c 40M > a")
            server.call("POST", f"/sandboxes/{each}/stop")
        server.sh(live, "true")
        free = server.call("GET", "/system/store")["free_bytes"]
        (server.data.path / "stranger").write_bytes(bytes(free - 85 * 2**20))
        becomes(server, older, "stored")
        assert (state(server, newer), state(server, live)) == ("stopped", "active")
    finally:
        server.stop()


@pytest.mark.slow
def test_a_deadline_is_extended_by_giving_it_again_and_outlasts_a_restart(start_server):
    server = start_server()
    extended, expiring = (server.create(settings={"ttl_s": 3600}) for _ in range(2))

    def deadline(workspace):
        return datetime.fromisoformat(server.call("GET", f"/workspaces/{workspace}")["expires_at"])

    first = deadline(extended)
    server.change(extended, env={"A": "b"})
    assert deadline(extended) == first
    server.change(extended, ttl_s=3600)
    assert (second := deadline(extended)) > first
    server.change(expiring, artifacts=["report"])
    server.sh(expiring, "echo result > report")
    server.change(expiring, ttl_s=2)
    due = deadline(expiring)
    server.kill()
    server.start()
    wait_for(lambda: is_gone(server, expiring))
    assert datetime.now(UTC) >= due
    assert deadline(extended) == second
    assert [each["path"] for each in server.call("GET", f"/workspaces/{expiring}/artifacts")["items"]] == [
        "report"
    ]


def test_max_active_stops_the_longest_idle_and_else_queues_and_else_refuses(start_server):
    server = start_server(ROOST_MAX_ACTIVE=2, ROOST_QUEUE_S=3)
    first, second, third = (server.create() for _ in range(3))
    for each in (second, first, second, third):
        server.sh(each, "echo > a")
    assert [state(server, each) for each in (first, second, third)] == ["stopped", "active", "active"]
    assert last_checkpoint(server, first) == {"a": b"\n"}

    with ThreadPoolExecutor(3) as pool:
        for each in (second, third):
            pool.submit(server.sh, each, "until test -e go; do sleep 0.02; done")
            wait_for(lambda each=each: running(server, each))
        refused = server.api.post(f"/sandboxes/{first}/start")
        error_of(refused, 429, "too_many_sandboxes")
        assert refused.headers["retry-after"]
        queued = pool.submit(server.sh, first, "echo in")
        server.put(second, "go", "")
        assert queued.result() == "in\n"
        server.put(third, "go", "")


def test_deleting_keeps_only_the_artifacts_and_those_expire(start_server):
    server = start_server(ROOST_GC_EVERY_S=0.2)
    doomed, other = server.create(name="doomed", settings={"artifacts": ["report"]}), server.create()
    own, shared, report = (os.urandom(2000) for _ in range(3))
    for path, content in (("own", own), ("shared", shared), ("bulk", bulk := os.urandom(2**20))):
        server.put(doomed, path, content)
    server.snapshot(doomed, "named")
    server.put(other, "shared", shared)
    server.put(other, "bulk", bulk)
    server.evict(other)
    server.call("POST", f"/workspaces/{doomed}/sessions")
    server.put(doomed, "report", report)
    assert in_the_store(server, own)
    server.call("DELETE", "/workspaces/doomed")

    [artifact] = server.call("GET", "/workspaces/doomed/artifacts")["items"]
    # A collection that began before the deletion also leaves one pack, with the chunk still in it.
    wait_for(lambda: server.call("GET", "/system/store")["packs"] == 1 and not in_the_store(server, own))
    server.check()
    assert not in_the_store(server, own)
    assert server.api.get(f"/workspaces/{doomed}/artifacts/{artifact['id']}").content == report
    assert server.get(other, "shared") == shared
    server.stop()
    with closing(sqlite3.connect(server.data.database)) as db, db:
        assert {line.split('"')[1] for line in db.iterdump() if doomed in line} == {"artifacts"}
        db.execute("UPDATE artifacts SET expires_at = created_at")
    server.start().collect()
    error_of(server.api.get("/workspaces/doomed/artifacts"), 404, "not_found")
    assert not in_the_store(server, report)


def test_long_work_reports_its_progress(server, workspace, sh):
    sh("yes | head -c 100M > large")
    with server.api.stream("GET", f"/workspaces/{workspace}/export") as response:
        for _ in response.iter_bytes(2**19):  # a slow reader, until the server finds it slow
            if server.events(workspace, "task.progress") and server.status(workspace)["progress"]:
                break
            sh("sleep 0.05")
    last = wait_for(
        lambda: [
            each
            for each in server.events(workspace, "task.progress")
            if each["finished"] and each["task"] == "export"
        ]
    )[0]
    assert 0 < last["done"] <= last["total"] == 100 * 2**20


def test_a_sparse_artifact_of_a_terabyte_holds_up_no_expiry(server):
    workspace = server.create(settings={"artifacts": ["*"]})
    server.sh(workspace, "truncate -s 1T image; echo > report")
    server.change(workspace, ttl_s=0.1)
    wait_for(lambda: is_gone(server, workspace))
    assert [each["path"] for each in server.call("GET", f"/workspaces/{workspace}/artifacts")["items"]] == [
        "report"
    ]


def test_a_snapshot_that_waits_for_a_stop_is_taken_after_it(server, workspace, sh):
    with ThreadPoolExecutor() as pool:
        for _ in range(3):
            sh("date +%N > file")
            stopping = pool.submit(server.call, "POST", f"/sandboxes/{workspace}/stop")
            while not stopping.done():
                assert server.snapshot(workspace)["entries"] == 1
            stopping.result()
