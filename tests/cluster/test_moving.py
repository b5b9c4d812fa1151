"""`roost migrate`, and the procedure for backups as docs/operations.md has it."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.cli.command import Roost
from tests.support.chat import Chat
from tests.support.minio import KEY, SECRET
from tests.support.model import call
from tests.support.needs import need
from tests.support.postgres import ask, program
from tests.support.server import Server, clean_environment
from tests.support.sites import CHECKOUT
from tests.support.tokens import bearer, issue
from tests.support.waiting import wait_for
from tests.test_docs import blocks

pytestmark = pytest.mark.slow


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start(data_dir, **variables):
            stack.callback((server := Server(data_dir, **variables).start()).kill)
            return server

        yield start


def packs_in(minio, url):
    return {each["path"] for batch in minio.client(url).list("packs") for each in batch}


def test_an_embedded_installation_moves_whole(start, postgres, minio, scripted, model, tmp_path):
    data = tmp_path / "data"
    old = start(data, **scripted.environment("anthropic"))
    old.call("PUT", "/secrets/key", json={"value": "hunter2-and-more"})
    settings = {"env": {"KEY": {"secret": "key"}}, "mounts": [{"type": "private", "path": "/own"}]}
    workspace, stored = old.create(name="née", settings=settings), old.create()
    old.put(stored, "far", b"only in the store")
    old.evict(stored)
    model.script(call("write", path="report", content="first"), "Done.\0")
    (chat := Chat(old, workspace)).ask("Write it.")
    history, reader = chat.messages(), issue(old, workspaces=[workspace])
    old.snapshot(workspace, "early")
    old.sh(workspace, "echo private >/own/file; echo unsaved >~/late; echo second >report")

    database, prefix = postgres.new_database(), minio.new_prefix()
    with Roost(data, tmp_path) as roost:
        roost.env |= minio.variables()
        move = ["migrate", "--database-url", database, "--store-url", prefix]
        assert "is in use" in roost.complaint(*move)
        old.kill()

        minio.client(taken := minio.new_prefix()).put("store.json", b"{}")
        assert "holds another store" in roost.run(*move[:-1], taken)[2]
        # A late table refuses its rows, as if the connection had broken there.
        ask(database, "ALTER TABLE messages ADD CONSTRAINT fault CHECK (false)")
        status, _, said = roost.run(*move)
        assert (status, ask(database, "SELECT count(*) FROM workspaces")) == (1, [(0,)]), said
        ask(database, "ALTER TABLE messages DROP CONSTRAINT fault")
        minio.client(prefix).delete(min(packs_in(minio, prefix)))

        told = roost.out(*move)
        assert all(
            str(each) in told for each in (data / "token", data / "secret-key", roost.data.worker_id())
        )
        assert roost.out(*move) == told
        ask(database, "UPDATE sessions SET title = 'changed since'")
        assert "not empty" in roost.run(*move)[2]
        assert roost.json("check")["ok"]

    keys = {
        f"ROOST_{name.upper()}": (data / name.replace("_", "-")).read_text().strip()
        for name in ("token", "secret_key")
    }
    new = start(data, ROOST_DATABASE_URL=database, ROOST_STORE_URL=prefix, **keys | minio.variables())
    shutil.rmtree(data / "store")
    assert new.status(workspace)["state"] == "stopped"
    assert (
        new.sh("née", "cat report /own/file ~/late; test $KEY = hunter2-and-more")
        == "second\nprivate\nunsaved\n"
    )
    assert not new.events(workspace, "copy.")
    assert new.get(stored, "far") == b"only in the store"
    assert new.call("GET", f"{chat.path}/messages")["items"] == history
    assert [each["id"] for each in new.call("GET", "/workspaces", headers=bearer(reader))["items"]] == [
        workspace
    ]
    assert "flush" in [each["reason"] for each in new.snapshots(workspace)]
    new.restore(workspace, "early")
    assert new.get(workspace, "report") == b"first"
    new.check()


def test_a_backup_restores_although_a_collection_ran_during_it(start, postgres, minio, tmp_path):
    rclone = need(
        shutil.which("rclone", path=CHECKOUT / ".cache/rclone/bin") or shutil.which("rclone"), "rclone"
    )
    back_up, restore = blocks(CHECKOUT / "docs/operations.md", "bash")
    (slow := tmp_path / "rclone").write_text(
        f'#!/bin/sh\ntouch dumped; until [ -e go ]; do sleep 0.05; done; exec "{rclone}" "$@"\n'
    )
    slow.chmod(0o755)
    s3 = {
        "TYPE": "s3",
        "PROVIDER": "Minio",
        "ENDPOINT": minio.url,
        "ACCESS_KEY_ID": KEY,
        "SECRET_ACCESS_KEY": SECRET,
    }
    keys = {"ROOST_TOKEN": "the-token", "ROOST_SECRET_KEY": "k" * 32} | minio.variables()

    def follow(script, place):
        env = clean_environment(
            PATH=f"{tmp_path}:{Path(program('pg_dump')).parent}:{os.environ['PATH']}",
            HOME=tmp_path,
            BACKUP=tmp_path / "a backup",
            STORE=place["ROOST_STORE_URL"].replace("://", ":"),
            **place | {f"RCLONE_CONFIG_S3_{name}": value for name, value in s3.items()},
        )
        return subprocess.Popen(["bash", "-ec", script], env=env, cwd=tmp_path)

    here, there = (
        {"ROOST_DATABASE_URL": postgres.new_database(), "ROOST_STORE_URL": minio.new_prefix()}
        for _ in range(2)
    )
    old = start(tmp_path / "old", **here | keys)
    old.call("PUT", "/secrets/key", json={"value": "hunter2-and-more"})
    workspace = old.create(settings={"env": {"KEY": {"secret": "key"}}})
    old.put(workspace, "file", content := os.urandom(50_000))
    old.snapshot(workspace, "early")
    listed = packs_in(minio, here["ROOST_STORE_URL"])

    with follow(back_up, here) as backup, ExitStack() as stack:
        stack.callback((tmp_path / "go").touch)
        wait_for(lambda: (tmp_path / "dumped").exists() or backup.poll() is not None, "the dump")
        old.call("DELETE", f"/workspaces/{workspace}")
        old.collect()
    assert backup.returncode == 0
    old.collect()
    assert listed
    assert not listed & packs_in(minio, here["ROOST_STORE_URL"])

    assert follow(restore, there).wait() == 0
    new = start(tmp_path / "new", **there | keys)
    assert [each["id"] for each in new.call("GET", "/workers")["items"]] == [new.data.worker_id()]
    assert new.get(workspace, "file") == content
    new.sh(workspace, "test $KEY = hunter2-and-more")
    assert new.events(workspace, "copy.lost")
    assert "early" in [each["name"] for each in new.snapshots(workspace)]
    new.check()
