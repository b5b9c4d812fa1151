import subprocess
from urllib.parse import urlsplit

import httpx2
import pytest
from e2b import Sandbox

from tests.support.chat import Chat
from tests.support.model import Reply, call
from tests.support.server import DIRECT, Server, alive, clean_environment, error_of
from tests.support.trees import exported, last_checkpoint
from tests.support.waiting import wait_for

FETCH = """
import sys, urllib.request as web
print(web.build_opener(web.ProxyHandler({"http": sys.argv[1]})).open(sys.argv[2]).status)
"""


def lost(server, workspace):
    return server.events(workspace, "copy.lost")


def test_it_says_what_it_is_and_refuses_by_name_what_it_cannot_do(server, workspace):
    status, system = server.status(workspace), server.call("GET", "/system")
    assert (status["provider"], status["backend"], system["provider"]) == ("e2b", "e2b", "e2b")
    assert "provider e2b" in server.log
    holding = {name for name, holds in status["enforced"].items() if holds}
    assert holding == {"filesystem", "processes", "network", "disk_mb", "files"}
    for name, body in {
        "attach": {"attach": str(server.folder())},
        "read_only": {"settings": {"read_only": ["src"]}},
        "mounts": {"settings": {"mounts": [{"type": "private", "path": "cache"}]}},
        "limits.memory_mb": {"settings": {"limits": {"memory_mb": 100}}},
    }.items():
        assert name in error_of(server.refusal(**body), 400, "unsupported")["message"]


@pytest.mark.slow
def test_an_agent_works_there_and_its_run_can_be_restored_away(server, workspace, model, sh):
    server.snapshot(workspace, "before")
    model.script(
        call("write", path="a.py", content="print(6 * 7)"), call("exec", command="python a.py"), "Done."
    )
    chat = Chat(server, workspace)
    chat.ask("Work it out")
    assert "42" in chat.told()[-1]
    assert (server.copy_of(workspace) / "a.py").exists()
    assert last_checkpoint(server, workspace) == {"a.py": b"print(6 * 7)"}
    server.restore(workspace, "before")
    assert sh("ls -A") == ""


@pytest.mark.slow
def test_an_agent_is_told_once_that_its_sandbox_vanished(server, workspace, model):
    def after_the_loss(reply):
        def vanish(_):
            [remote] = server.remotes(workspace)
            Sandbox.kill(remote.sandbox_id, **server.sdk_options)
            wait_for(lambda: server.status(workspace)["error"])
            return reply

        return vanish

    write, look = call("exec", command="touch a ~/b"), call("exec", command="ls; ls ~")
    model.script(write, after_the_loss(look), after_the_loss(Reply("Done.")), "Done after all.")
    chat = Chat(server, workspace)
    run = chat.ask("Work")
    assert (run["output"], len(run["warnings"])) == ("Done after all.", 1)
    assert chat.told()[-1].splitlines()[:-1] == ["a"]
    assert [str(each.turns).count("sandbox was lost") for each in model.requests] == [0, 0, 1, 2]
    model.script("A summary.", "Hello.", "Hello.")
    chat.wait(server.call("POST", f"{chat.path}/compact")["run_id"])
    assert not chat.ask("Hello")["warnings"]
    assert not chat.another().ask("Hello")["warnings"]


def test_the_way_out_is_the_workers_proxy_and_the_quota_holds(server, create):
    workspace = create(limits={"disk_mb": 1})
    server.put(workspace, "fetch.py", FETCH)
    fetch = f"no_proxy= NO_PROXY= python fetch.py $http_proxy {server.url}/api/v1/system"
    assert "401" in server.run(workspace, fetch)["stderr"]
    assert server.events(workspace, "network.connected")
    server.change(workspace, network={"mode": "none"})
    assert "403" in server.run(workspace, fetch)["stderr"]
    [remote] = server.remotes(workspace)
    assert (
        server.remote.call("GET", f"/workspaces/{remote.sandbox_id}")["settings"]["network"]["mode"] == "none"
    )
    too_much = server.api.put(f"/sandboxes/{workspace}/files", params={"path": "a"}, content=bytes(2**21))
    error_of(too_much, 507, "no_space")


@pytest.mark.slow
def test_it_is_extended_and_once_that_is_refused_is_saved_in_time(
    server, workspace, create, gateway, run, sh
):
    server.sh(other := create(), "true")
    [extended] = server.remotes(other)
    run("trap 'echo last > ~/words; exit' TERM; touch ready; while :; do read -t 0.1; done", background=True)
    [first] = server.remotes(workspace)

    def stopped():
        Sandbox.set_timeout(first.sandbox_id, 19, **server.sdk_options)
        return server.events(workspace, "sandbox.stopped")

    gateway.refused = f"/{first.sandbox_id}/timeout".encode()
    assert "expire" in wait_for(stopped)[0]["reason"]
    wait_for(lambda: server.remotes(other)[0].end_at > extended.end_at, "an extension")
    assert sh("cat ~/words") == "last\n"
    assert [each.sandbox_id == first.sandbox_id for each in server.remotes(workspace)] == [False]
    assert not lost(server, workspace)


@pytest.mark.parametrize("fate", ["killed", "wiped"])
@pytest.mark.slow
def test_a_sandbox_that_vanishes_is_reported_and_never_saved_as_empty(server, workspace, sh, fate):
    sh("echo kept > a")
    wait_for(lambda: last_checkpoint(server, workspace))
    sh("echo unsaved > ~/b")
    [first] = server.remotes(workspace)
    if fate == "killed":
        Sandbox.kill(first.sandbox_id, **server.sdk_options)
    else:  # the service starts it again, with nothing on its disk
        for process in server.descendants("roost-guest"):
            process.suspend()
        (server.copy_of(workspace) / "a").unlink()
        server.remote.call("POST", f"/sandboxes/{first.sandbox_id}/stop")
    assert "last checkpoint" in wait_for(lambda: lost(server, workspace))[0]["message"]
    assert "may be lost" in server.status(workspace)["error"]["hint"]
    assert exported(server, workspace) == {"a": b"kept\n"}
    assert sh("cat a; ls ~") == "kept\n"
    assert [each.sandbox_id == first.sandbox_id for each in server.remotes(workspace)] == [False]


def test_a_service_that_is_out_of_reach_has_not_lost_the_sandbox(server, workspace, gateway, sh):
    sh("echo unsaved > ~/b; sleep 600 &")
    processes = server.descendants()
    gateway.down = True
    gateway.cut()
    wait_for(lambda: server.status(workspace)["error"])
    error_of(server.api.get(f"/sandboxes/{workspace}/files/list"), 503, "sandbox_failed")
    gateway.down = False
    assert sh("cat ~/b") == "unsaved\n"
    assert not any(map(alive, processes))
    assert not lost(server, workspace)


@pytest.mark.slow
def test_a_workspace_moves_between_backends_with_all_its_files(server, workspace, sh):
    sh("echo 1 > a; echo 1 > ~/b")
    server.change(workspace, backend="bubblewrap")
    assert sh("cat a ~/b; echo 2 > a; echo 2 > ~/b") == "1\n1\n"
    assert (server.status(workspace)["provider"], server.remotes(workspace)) == ("embedded", [])
    server.change(workspace, backend=None)
    assert sh("cat a ~/b") == "2\n2\n"
    assert not (server.data.copies / workspace / "workspace").exists()
    server.evict(workspace)
    assert not server.remotes(workspace)
    sh("true")
    server.call("DELETE", f"/workspaces/{workspace}")
    assert not server.remotes(workspace)


@pytest.mark.slow
def test_a_restart_saves_what_is_there_and_leaves_nothing_of_its_own_running(server, site):
    theirs = site("e2b").create()
    site("e2b").sh(theirs, "true")
    workspace = server.create()
    server.sh(workspace, "echo unsaved > ~/b")
    [first] = server.remotes(workspace)
    server.kill()
    Sandbox.create(
        metadata=first.metadata, **server.sdk_options
    )  # as if the crash had come before its record
    server.env |= {"ROOST_PROVIDER": "embedded"}
    server.start()
    wait_for(lambda: not server.remotes(workspace), "both to be ended")
    assert server.sh(workspace, "cat ~/b; echo local > ~/b") == "unsaved\n"

    server.stop()
    server.env |= {"ROOST_PROVIDER": "e2b"}
    assert server.start().sh(workspace, "cat ~/b") == "local\n"
    assert server.remotes(workspace)
    server.stop()
    assert not server.remotes()
    assert site("e2b").remotes(theirs)
    site("e2b").call("DELETE", f"/workspaces/{theirs}")

    server.env |= {"PATH": str(server.base)}
    assert server.start().sh(workspace, "cat ~/b") == "local\n"
    usable = {each["name"]: each["usable"] for each in server.call("GET", "/system?examine=1")["backends"]}
    assert (usable["bubblewrap"], usable["e2b"]) == (False, True)


@pytest.mark.parametrize("fault", ["own key", "no key", "no SDK"])
@pytest.mark.slow
def test_a_server_that_could_not_work_does_not_start(server, tmp_path, fault):
    (tmp_path / "e2b.py").write_text("raise ImportError('no such package')")
    own_key = server.call("GET", "/system/e2b")["api_key"]
    variables, complaint = {
        "own key": ({"ROOST_TOKEN": server.token, "ROOST_E2B_API_KEY": own_key}, "own key"),
        "no key": ({"E2B_API_KEY": own_key}, "ROOST_E2B_API_KEY"),
        "no SDK": ({"ROOST_E2B_API_KEY": "e2b_00", "PYTHONPATH": tmp_path}, "its extra e2b"),
    }[fault]
    env = clean_environment(ROOST_PROVIDER="e2b", ROOST_E2B_API_URL=server.url, **variables)
    command = [Server.nursery.program, "serve", "--port", "0", "--data-dir", tmp_path / "data"]
    ended = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60, check=False)
    assert (ended.returncode, complaint in ended.stderr) == (1, True), ended.stderr


def test_a_port_is_previewed(server, workspace, put, run):
    put("page", "hello")
    run("python -m http.server --bind 127.0.0.1 8080", background=True)
    [port] = wait_for(lambda: server.call("GET", f"/sandboxes/{workspace}/ports")["items"])
    headers = {"Host": urlsplit(port["url"]).netloc, "Roost-Preview-Token": port["token"]}
    assert httpx2.get(f"{server.url}/page", headers=headers, **DIRECT).text == "hello"
