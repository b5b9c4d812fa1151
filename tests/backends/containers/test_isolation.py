import os
import socket
from pathlib import Path

import pytest

from tests.support.origins import Website
from tests.support.server import error_of
from tests.support.sites import CONTAINED, ORDINARY_UID, Site
from tests.support.waiting import wait_for

PROBE = """
import ctypes, os, socket
libc = ctypes.CDLL(None)
print(os.getuid() != 0, libc.prctl(39, 0, 0, 0, 0), libc.unshare(0x10000000))
print([name for _, name in socket.if_nameindex()])
print({int(line.split()[1], 16) for line in open("/proc/self/status") if line.startswith("Cap")})
"""


@pytest.mark.parametrize("kind", CONTAINED)
def test_it_has_no_privileges_no_network_and_no_sight_of_the_host(site, kind):
    server = site(kind)
    mounts = [{"type": "memory", "path": "a b", "size_mb": 1}, {"type": "private", "path": "x:y"}]
    workspace, elsewhere = server.create(settings={"mounts": mounts}), server.folder({"canary": ""})
    server.sh(workspace, 'for mount in *; do touch "$mount/file"; done; test $(find -name file | wc -l) = 2')
    assert server.sh(workspace, "python -", stdin=PROBE) == "True 1 -1\n['lo']\n{0}\n"
    for path in (elsewhere, server.data_dir):
        server.sh(workspace, f"test ! -e {path}")
    for path in ("/x", "/usr/x", "/etc/passwd", "/opt/roost/x", "/run/roost/x"):
        assert server.run(workspace, f"echo >> {path}")["exit_code"] != 0
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert (
            "refused"
            in server.run(workspace, f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}")["stderr"]
        )
    assert (server.sh(workspace, "uname -r").strip() == os.uname().release) == (kind != "gvisor")
    server.run(workspace, "for name in INT TERM HUP TSTP RTMIN; do kill -$name 1; done; kill -9 -1")
    assert server.run(workspace, "kill -TERM $$")["exit_code"] != 0  # commands are not shielded with it
    assert len(server.events(workspace, "sandbox.")) == 1
    server.api.delete(f"/workspaces/{workspace}")


@pytest.mark.parametrize("kind", ["docker", "podman"])
def test_a_mounts_path_never_becomes_its_options(site, kind):
    server = site(kind)
    outside = server.folder({"canary": ""})
    workspace = server.create(settings={"mounts": [{"type": "private", "path": f"m,source={outside}"}]})
    response = server.api.post(f"/sandboxes/{workspace}/commands", json={"command": "find -name canary"})
    if kind == "podman":
        assert "Podman cannot mount" in error_of(response, 400, "unsupported")["message"]
    else:
        assert (response.json()["exit_code"], response.json()["stdout"]) == (0, "")
    server.api.delete(f"/workspaces/{workspace}")


@pytest.mark.parametrize("kind", CONTAINED)
def test_what_the_host_has_mounted_inside_a_read_only_mount_cannot_be_written(site, kind):
    server = site(kind)
    outer, disk = server.folder({"inner/beneath": ""}), server.folder()
    disk.chmod(0o777)
    with server.engine.mounting(disk, outer / "inner"):
        workspace = server.create(settings={"mounts": [{"type": "host", "source": str(outer), "path": "/m"}]})
        assert server.sh(workspace, "! echo > /m/inner/canary && echo /m/inner/*") == "/m/inner/beneath\n"
        server.call("DELETE", f"/workspaces/{workspace}")
    assert list(disk.iterdir()) == []


@pytest.mark.slow
def test_the_proxy_is_the_way_out_and_keeps_the_rules(another, tmp_path):
    with Website(tmp_path) as origin:
        server = another(ROOST_ALLOWED_PRIVATE=origin.place)
        workspace, fetch = (
            server.create(),
            f"curl -s -o /dev/null -w '%{{http_code}}' {origin.url}",
        )
        assert server.sh(workspace, fetch) == "200"
        server.change(workspace, network={"mode": "none"})
        assert server.sh(workspace, fetch) == "403"


def test_a_protected_path_that_is_a_symlink_is_refused_and_not_followed(server, workspace, sh):
    outside = server.folder({"canary": "secret"})
    sh(f"ln -s {outside} link")
    server.change(workspace, read_only=["link"])
    response = server.api.post(f"/sandboxes/{workspace}/commands", json={"command": "cat link/canary"})
    assert "/workspace/link is a symlink" in error_of(response, 503, "sandbox_failed")["message"]


def test_a_sandbox_ends_when_the_host_takes_a_protection_away(server, create):
    folder = server.folder({".env": "old"})
    workspace = create(folder, hidden=[".env"])
    server.run(workspace, "sleep 600", background=True)
    (folder / "draft").write_text("new")
    (folder / "draft").replace(folder / ".env")
    [stopped] = wait_for(lambda: server.events(workspace, "sandbox.stopped"))
    assert ".env" in stopped["reason"]


@pytest.mark.slow
def test_an_ordinary_users_files_stay_that_users(server):
    own = Site("ordinary-user", **server.engine.variables)
    os.chown(server.engine.socket, ORDINARY_UID, -1)
    own.start()
    try:
        workspace = own.create()
        own.sh(workspace, "mkdir d; echo x > d/f; chmod 0 d/f d")
        own.evict(workspace)
        assert own.sh(workspace, "chmod 700 d d/f; cat d/f; whoami") == "x\nuser\n"
        assert {path.stat().st_uid for path in Path(own.copy_of(workspace)).rglob("*")} == {ORDINARY_UID}
    finally:
        own.close()
