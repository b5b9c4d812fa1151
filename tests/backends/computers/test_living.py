"""Workspaces that live on a computer."""

import pytest

from roost.backends.storage import remove
from tests.support.server import error_of
from tests.support.tokens import EVERY_PERMISSION, bearer, issue
from tests.support.trees import listing
from tests.support.waiting import wait_for

AWKWARD = r"""mkdir -p empty locked; echo text > locked/file; head -c 3000000 /dev/urandom > big; ln big twin
echo '#!/bin/sh' > run; chmod 750 run; ln -s run link; ln -s /nowhere dangling; chmod 400 locked/file
chmod 555 locked; printf x > "$(printf 'caf\351')"; touch -d 1999-01-01 run"""
BACK = {"backend": None, "computer": None}


def attempt(server, workspace):
    return server.api.post(f"/sandboxes/{workspace}/commands", json={"command": "touch ran"})


def test_a_workspace_moves_from_bubblewrap_to_docker_to_a_computer_and_back_with_identical_files(
    site, connect
):
    server = site("docker")
    computer = connect(to=server)
    workspace = server.create(settings={"backend": "bubblewrap"})

    def files():
        [copy] = computer.copies(workspace) or [server.copy_of(workspace).parent]
        return listing(copy / "workspace"), listing(copy / "home")

    server.sh(workspace, f"{AWKWARD}; cd; {AWKWARD}")
    for settings in ({"backend": "docker"}, computer.home, BACK | {"backend": "bubblewrap"}):
        before = files()
        assert {"big", "twin", "link", "locked/file"} <= before[0].keys() & before[1].keys()
        server.change(workspace, **settings)
        environment = server.call("GET", f"/sandboxes/{workspace}/environment")
        assert environment["backend"] == settings["backend"]
        there = settings == computer.home
        assert (bool(computer.copies(workspace)), server.copy_of(workspace).exists()) == (there, not there)
        assert files() == before
        server.sh(workspace, f"echo {settings['backend']} | tee -a journey ~/journey")
    assert server.sh(workspace, "cat journey ~/journey") == "docker\ncomputer\nbubblewrap\n" * 2
    server.call("DELETE", f"/workspaces/{workspace}")


@pytest.mark.slow
def test_changing_the_computer_moves_it_even_to_one_without_isolation(server, workspace, sh, connect):
    other = connect("--unisolated-commands", isolated=False)
    sh("echo kept > file")
    server.change(workspace, computer=other.name)
    [copy] = other.copies(workspace)
    assert (sh("cat file; pwd"), server.computer.copies(workspace)) == (f"kept\n{copy}/workspace\n", [])
    status = server.status(workspace)
    assert (status["paths"]["workspace"], any(status["enforced"].values())) == (f"{copy}/workspace", False)
    assert "NO ISOLATION" in other.log
    assert other.key not in sh("env")
    refusal = server.refusal(settings=other.home | {"hidden": ["a"], "network": {"mode": "none"}})
    assert "hidden, network" in error_of(refusal, 400, "unsupported")["message"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"root": True}, "cannot honour root"),
        ({"mounts": [{"type": "memory", "path": "/m", "size_mb": 1}]}, "cannot honour mounts"),
        ({"image": "python"}, "cannot honour image"),
        ({"backend": "bubblewrap"}, "cannot honour computer"),
        ({"computer": "unknown"}, "no computer unknown"),
        ({"computer": None}, "needs the setting computer"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(server, settings, words):
    assert words in server.refusal(settings=server.computer.home | settings).json()["error"]["message"]


def test_settings_that_narrow_a_sandbox_hold_there(server, workspace, sh, run):
    sh("mkdir data; echo secret > .env")
    server.change(workspace, read_only=["data"], hidden=[".env"], network={"mode": "none"})
    assert "Read-only" in run("touch data/a")["stderr"]
    assert "secret" not in run("cat .env")["stdout"]
    assert not server.tool(workspace, "fetch", url="http://nowhere.invalid/")["ok"]
    assert wait_for(lambda: server.events(workspace, "network.refused"))[0]["host"] == "nowhere.invalid"


@pytest.mark.slow
def test_offline_is_an_error_and_neither_a_fallback_nor_a_loss(server, create, connect):
    computer = connect()
    workspace, unwanted = create(**computer.home), create(**computer.home)
    server.sh(workspace, "echo unsaved > ~/file")
    server.sh(unwanted, "true")
    error_of(server.api.post(f"/sandboxes/{workspace}/abandon"), 409, "conflict")
    computer.go_offline()
    wait_for(lambda: server.status(workspace)["state"] == server.status(unwanted)["state"] == "stopped")
    assert computer.name in error_of(attempt(server, workspace), 503, "computer_offline")["message"]
    server.call("DELETE", f"/workspaces/{unwanted}")
    server.change(workspace, **BACK)
    error_of(attempt(server, workspace), 503, "computer_offline")

    (elsewhere := computer.base / "elsewhere").mkdir()
    computer.start(elsewhere)
    assert str(elsewhere) in error_of(attempt(server, workspace), 503, "computer_offline")["message"]
    computer.go_offline()

    computer.start()
    assert server.sh(workspace, "cat ~/file; ls") == "unsaved\n"
    assert not server.events(workspace, "copy.lost")
    wait_for(lambda: not computer.copies(unwanted), "the deleted workspace's copy to go")


@pytest.mark.slow
def test_a_removed_computer_is_dropped_and_its_workspace_comes_back_on_request(server, create, connect):
    computer = connect()
    workspace = create(**computer.home)
    server.sh(workspace, "echo saved > file")
    server.snapshot(workspace)
    server.sh(workspace, "echo unsaved > ~/late; sleep 600 >/dev/null 2>&1 &")
    server.call("DELETE", f"/computers/{computer.name}")
    assert (computer.process.wait(30), "its key was revoked" in computer.log) == (1, True)
    wait_for(lambda: server.status(workspace)["state"] == "stopped")
    server.change(workspace, **BACK)
    assert "abandon" in error_of(attempt(server, workspace), 503, "computer_offline")["hint"]

    server.call("POST", f"/sandboxes/{workspace}/abandon")
    assert server.sh(workspace, "cat file; ls ~") == "saved\n"
    [copy], [event] = computer.copies(workspace), server.events(workspace, "copy.lost")
    assert (copy.name in event["message"], (copy / "home/late").read_text()) == (True, "unsaved\n")


def test_a_copy_that_is_deleted_there_is_not_saved_as_empty(server, workspace, sh):
    sh("echo saved > file")
    server.snapshot(workspace)
    [copy] = server.computer.copies(workspace)
    remove(copy.rename(server.computer.base / "trash"))
    wait_for(lambda: server.events(workspace, "copy.lost"))
    assert sh("cat file") == "saved\n"


def test_a_scoped_token_cannot_point_a_workspace_at_a_computer(server):
    headers = bearer(issue(server, *EVERY_PERMISSION, label="team=a"))
    for number, settings in enumerate([server.computer.home, {"computers": ["laptop"]}]):
        runtime = server.call(
            "POST", "/runtimes", json={"name": f"r{number}", "settings": settings, "shared": True}
        )
        for body in ({"settings": settings}, {"runtime": runtime["name"]}):
            error_of(server.api.post("/workspaces", json=body, headers=headers), 403, "forbidden")
