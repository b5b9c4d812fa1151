"""Each release's data folder opens whole. `make.py` says what is in one."""

import importlib.metadata
import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.cli.command import Roost
from tests.support import probe
from tests.support.server import Server
from tests.support.tokens import bearer
from tests.support.waiting import wait_for

HERE = Path(__file__).parent
RELEASES = sorted(each.parent.name for each in HERE.glob("*/data.tar.xz"))
# However old the folder has become, and however full this disk is.
NO_TIDYING = {"ROOST_KEEP_DAYS": 36500, "ROOST_EVICT_AFTER_S": 36500 * 86400, "ROOST_EVICT_BELOW_MB": 0}


def unpacked(release, folder):
    folder.mkdir(0o700)
    subprocess.run(
        ["tar", "-xpf", HERE / release / "data.tar.xz", "--no-same-owner", "-C", folder], check=True
    )
    return folder


def as_far_as(old, new):
    """`new` without what has been added since: fields, and items at the end of a list."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_far_as(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list):
        return [as_far_as(*pair) for pair in zip(old, new, strict=False)]
    return new


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def record(release):
    return json.loads((HERE / release / "record.json").read_text())


@pytest.fixture(scope="module")
def opened(release, record, scripted, tmp_path_factory):
    """The server, and what it answered before anything was changed."""
    folder = unpacked(release, tmp_path_factory.mktemp("release") / "data")
    server = Server(folder, **scripted.environment("anthropic"), **NO_TIDYING).start()
    try:
        yield server, {path: server.call("GET", path) for path in record["answers"]}
        server.collect()
        server.check()
    finally:
        server.stop()
    assert "Traceback" not in server.log, server.log


@pytest.fixture
def server(opened):
    return opened[0]


def test_this_release_has_its_folder():
    assert importlib.metadata.version("roost") in RELEASES, "run python -m tests.data_folders.make"


def test_every_record_is_as_it_was(opened, record):
    server, answers = opened
    for path, old in record["answers"].items():
        assert as_far_as(old, answers[path]) == old, path
    server.check()


def test_files_homes_volumes_and_secrets_are_as_they_were(server, record):
    for workspace, command, output in record["outputs"]:
        assert server.sh(workspace, command) == output


def test_what_was_unsaved_at_a_kill_reaches_the_store(server):
    server.evict("unsaved")
    assert server.sh("unsaved", "cat file ~/file") == "late\nlate\n"


def test_snapshots_runtimes_and_artifacts_have_their_content(server):
    server.call("POST", "/workspaces/stopped/fork", json={"name": "earlier", "snapshot": "first"})
    server.create(name="new", runtime="template")
    for workspace in ("earlier", "new", "unused"):
        assert server.sh(workspace, "cat notes; ./link") == "one\nran\n"
    [artifact] = server.call("GET", "/workspaces/stopped/artifacts")["items"]
    assert server.api.get(f"/workspaces/stopped/artifacts/{artifact['id']}").text == "by the agent"


def test_a_scoped_token_keeps_its_scope(server, record):
    headers = bearer(record)
    assert server.api.get("/workspaces/stopped", headers=headers).status_code == 200
    assert server.api.get("/workspaces/waiting", headers=headers).status_code == 404
    assert server.api.delete("/workspaces/stopped", headers=headers).status_code == 403


def test_skills_and_plugins_work(server):
    assert server.sh("stopped", "/opt/skills/greet/scripts/greet") == "hello second\n"
    wait_for(lambda: server.call("GET", "/plugins/probe")["state"] == "ready", "the plugin to start")
    told = probe.tell(server, "stopped")
    assert (told["made"], told["config"]["key"]) == ("first", "[secret]")


def test_a_waiting_run_and_the_one_queued_behind_it_complete(server, model):
    model.script("It ran.", prompt="Ask first")
    model.script("That too.", prompt="Then this")
    [approval] = server.call("GET", "/approvals", params={"status": "pending"})["items"]
    server.call("POST", f"/approvals/{approval['id']}", json={"decision": "approve"})

    def runs():
        return server.call("GET", f"/sessions/{approval['session_id']}/runs")["items"]

    wait_for(lambda: all(run["finished_at"] for run in runs()), "both runs to end", timeout=90)
    assert [(run["status"], run["output"]) for run in runs()] == [
        ("completed", "It ran."),
        ("completed", "That too."),
    ]
    assert server.get("waiting", "outcome") == b"approved\n"
    numbers = [event["seq"] for event in server.events("waiting")]
    assert numbers == list(range(1, len(numbers) + 1))


@pytest.mark.parametrize("command", ["serve", pytest.param("check", marks=pytest.mark.slow)])
def test_a_newer_releases_folder_is_refused_and_left_alone(tmp_path, command):
    folder = unpacked(RELEASES[-1], tmp_path / "data")
    with closing(sqlite3.connect(folder / "roost.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")

    def contents():
        files = [folder / "roost.db", *folder.glob("workflows.db*"), *folder.glob("[csv]*/**/*")]
        return {file: file.read_bytes() for file in files if file.is_file()}

    before = contents()
    with Roost(folder, tmp_path) as roost:
        assert "written by a newer release of Roost" in roost.complaint(command)
    assert contents() == before
