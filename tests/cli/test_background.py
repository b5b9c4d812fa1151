import json
import socket
from urllib.parse import urlsplit

import pytest

from tests.cli.command import finish, read_until
from tests.support.waiting import wait_for


def test_racing_commands_share_one_server_on_a_free_port(alone):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        racers = [alone.start("env", "--json", env={"ROOST_PORT": str(port)}) for _ in range(3)]
        results = [finish(racer) for racer in racers]
    record = alone.data.running_server()
    assert [(status, stderr) for status, _, stderr in results] == [(0, "")] * 3
    assert {json.loads(stdout)["ROOST_URL"] for _, stdout, _ in results} == {record.url}
    assert record.background
    assert urlsplit(record.url).port != port
    assert "in use" not in alone.data.log.read_text()


@pytest.mark.slow
def test_exports_outlive_an_idle_server_and_serve_takes_over_from_one(alone):
    exported = alone.json("env")
    alone.end_server()
    created = alone.out("ws", "create", env=exported).strip()
    assert alone.data.running_server().url == exported["ROOST_URL"]

    foreground = alone.start("serve")
    wait_for(lambda: (record := alone.data.running_server()) and record.pid == foreground.pid, timeout=90)
    assert alone.json("ws", "show", created)["id"] == created
    foreground.terminate()
    finish(foreground)


@pytest.mark.slow
def test_serve_leaves_a_server_that_is_at_work(alone):
    working = alone.start("exec", alone.out("ws", "create").strip(), "echo ready; sleep 600")
    read_until(working.stdout, "ready")
    assert f"pid {alone.data.running_server().pid}" in alone.complaint("serve")
    assert working.poll() is None


@pytest.mark.slow
def test_a_failed_start_shows_the_servers_reason(alone):
    (alone.data.path / "lock").mkdir(parents=True)
    assert f"the server could not start: cannot use {alone.data.path}" in alone.complaint("ws", "list")


def test_a_bad_setting_is_named(alone):
    assert "backend" in alone.complaint("ws", "list", env={"ROOST_BACKEND": "chroot"})


def test_no_server_is_started_in_place_of_the_one_that_roost_url_names(alone):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert url in alone.complaint("ws", "list", env={"ROOST_URL": url, "ROOST_TOKEN": "any"})
    assert not alone.data.path.exists()


@pytest.mark.slow
def test_one_without_isolation_is_never_used_in_silence_or_against_the_callers_word(alone):
    alone.out("ws", "create", "demo", env={"ROOST_BACKEND": "host"})
    assert "NO ISOLATION" in alone.run("exec", "demo", "--", "true")[2]
    assert alone.run("exec", "demo", "--", "pwd", env={"ROOST_BACKEND": "bubblewrap"}) == (
        0,
        "/workspace\n",
        "",
    )
