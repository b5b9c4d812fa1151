import hashlib
import subprocess

import psutil
import pytest
from e2b import Sandbox

from tests.support import e2b
from tests.support.engines import DEBIAN
from tests.support.origins import Website
from tests.support.server import error_of
from tests.support.terminals import shown_until
from tests.support.waiting import wait_for

CONTROL = "Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: Roost\nDescription: It greets.\n"
POSTINST = "#!/bin/sh -e\nuseradd --system greeter\ninstall -d -o greeter -m 700 /var/lib/greeter\n"
LITTER = """
cd {} && mkdir -m 700 shut && mkdir -m 1777 sticky && echo kept > shut/file && chmod 0 shut/file &&
echo other > sticky/file && chown 7:7 sticky/file && echo > setuid && chmod 6755 setuid && ln -s /etc link
"""


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """It has one package, which adds a user and a set-id program."""
    tree, folder = tmp_path_factory.mktemp("package"), tmp_path_factory.mktemp("repository")
    files = {
        "DEBIAN/control": (CONTROL, 0o644),
        "DEBIAN/postinst": (POSTINST, 0o755),
        "usr/bin/greet": ("#!/bin/sh\necho hello\n", 0o4755),
    }
    for name, (text, mode) in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
        (tree / name).chmod(mode)
    tree.chmod(0o755)
    subprocess.run(["dpkg-deb", "--build", tree, folder / "greeter.deb"], check=True, capture_output=True)
    content = (folder / "greeter.deb").read_bytes()
    facts = f"Filename: greeter.deb\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
    (folder / "Packages").write_text(CONTROL + facts)
    return folder


def test_apt_get_installs_through_the_proxy_for_good(server, create, repository):
    workspace = create(root=True, image=DEBIAN)
    assert "put sudo before it" in server.run(workspace, "apt-get install greeter")["hint"]
    with Website(repository) as mirror:
        sources = f"deb [trusted=yes] {mirror.url} ./"
        server.sh(
            workspace, "sudo rm -f /etc/apt/sources.list.d/*; sudo tee /etc/apt/sources.list", stdin=sources
        )
        server.sh(workspace, "sudo apt-get update && sudo apt-get install -y greeter")
    server.call("POST", f"/sandboxes/{workspace}/stop")
    look = "greet; stat -c %a /usr/bin/greet; sudo -u greeter stat -c %U /var/lib/greeter/."
    assert server.sh(workspace, look).split() == ["hello", "4755", "greeter"]
    assert "only user and root" in server.run(workspace, "sudo -u greeter sudo true")["stderr"]

    server.change(workspace, root=False)
    for command in ("apt-get install greeter", "sudo true"):
        assert "the workspace setting `root`" in server.run(workspace, command)["hint"]
    assert server.run(workspace, "greet")["exit_code"] == 127


@pytest.mark.slow
def test_sudo_does_what_scripts_expect(server, create):
    workspace = create(root=True, env={"MINE": "mine"})
    capabilities = "awk '/^(CapEff|CapPrm|NoNewPrivs)/ {print $2}' /proc/self/status"
    expected = {
        "sudo whoami; whoami; sudo sudo -u user whoami; sudo sudo -u user sudo id -u": "root user user 0",
        capabilities: "0000000000000000 0000000000000000 1",
        f"sudo {capabilities}": "00000000000000fb 00000000000000fb 1",
        "sudo sh -c 'echo $HOME $SUDO_USER ${MINE-reset}'": "/root user reset",
        "sudo -E sh -c 'echo $MINE'": "mine",
        "cd /tmp; sudo pwd; sudo -i pwd": "/tmp /root",
        "echo input | sudo cat; sudo echo closed <&-": "input closed",
        "sudo sh -c 'exit 7'; echo $?; sudo sh -c 'kill $$'; echo $?; sudo absent; echo $?": "7 143 1",
        "sudo ls /proc/self/fd": "0 1 2 3",
        "for n in 1 2 3 4; do sudo echo x & done; wait": "x x x x",
        "mkfifo up; sudo sh -c 'trap \"echo caught; exit 3\" TERM; echo > up; sleep 600 & wait' & "
        "read _ < up; kill $!; wait $!; echo $?": "caught 3",
    }
    assert {line: " ".join(server.sh(workspace, line).split()) for line in expected} == expected


def test_roots_processes_are_their_commands(server, create, client):
    workspace = create(root=True)
    assert server.run(workspace, "sudo sh -c 'trap \"\" TERM; sleep 600'", timeout_s=0.3)["timed_out"]
    started = server.run(workspace, "sudo sh -c 'setsid sleep 601 &'")
    wait_for(lambda: "sleep 601" in str(server.describe(workspace, started)["children"]))
    client.sandbox(workspace).process(started["process_id"]).kill()
    with client.sandbox(workspace).terminal("sudo sh -c 'echo asleep; sleep 602'") as terminal:
        shown_until(terminal, "asleep")
        terminal.write(b"\x03")
        assert list(terminal)[-1].exit_code == 130
    assert "sleep" not in server.sh(workspace, "ps")


def test_e2b_runs_commands_as_root(server, monkeypatch):
    for name, value in e2b.variables(server).items():
        monkeypatch.setenv(name, value)
    sandbox = Sandbox.create()
    server.sh(
        sandbox.sandbox_id, "sudo tee /bin/bash && sudo chmod +x /bin/bash", stdin='#!/bin/sh\nexec sh "$@"'
    )
    assert sandbox.commands.run("touch /etc/new; id -u; echo $HOME", user="root").stdout == "0\n/root\n"
    assert sandbox.commands.run("whoami").stdout == "user\n"
    ticking = sandbox.commands.run("sudo sh -c 'echo $$; exec sleep 600'", background=True)
    next(iter(ticking))
    sandbox.pause()
    [first] = server.engine.first_processes(server)
    [sleeper] = [each for each in psutil.Process(first).children(recursive=True) if each.uids().real == 0]
    assert sleeper.status() == psutil.STATUS_STOPPED
    sandbox.kill()


def test_root_is_refused_where_it_could_write_to_the_host(server):
    folder = str(server.folder())
    mount = {"type": "host", "source": folder, "path": "/mnt/data", "read_only": False}
    for body in (
        {"attach": folder, "settings": {"root": True}},
        {"settings": {"root": True, "mounts": [mount]}},
    ):
        assert f"{folder}, since" in error_of(server.refusal(**body), 400, "unsupported")["message"]


@pytest.mark.slow
def test_what_root_leaves_is_saved_restored_and_handed_back_even_after_a_crash(server):
    mounts = [{"type": "volume", "name": "shared", "path": "/mnt/shared", "read_only": False}]
    workspace = server.create(settings={"root": True, "mounts": mounts})
    for place in ("/workspace", "/home/user", "/tmp", "/mnt/shared"):
        server.sh(workspace, "sudo sh -e", stdin=LITTER.format(place))
    assert server.snapshot(workspace, "littered")["skipped"] == []
    server.sh(workspace, "sudo sh -c 'echo new | tee shut/file sticky/file /etc/mine; chmod 711 shut'")
    server.restore(workspace, "littered")
    assert server.sh(workspace, "sudo cat shut/file sticky/file; stat -c %a shut") == "kept\nother\n700\n"

    server.kill()
    server.start()
    assert {path.lstat().st_uid for path in server.data_dir.rglob("*")} == {server.uid}
    assert not (server.data.volumes / "shared/setuid").stat().st_mode & 0o6000
    assert server.sh(workspace, "cat /etc/mine; sudo mkdir -m 700 late") == "new\n"
    server.change(workspace, backend="bubblewrap", root=False)
    assert server.sh(workspace, "rmdir late; chmod 600 shut/file; cat shut/file") == "kept\n"
    server.call("DELETE", f"/workspaces/{workspace}")
    server.call("DELETE", "/volumes/shared")
    assert [*server.data.copies.iterdir(), *server.data.volumes.iterdir()] == []
    assert server.engine.containers(server) == []
