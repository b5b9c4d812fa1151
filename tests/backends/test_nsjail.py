"""What nsjail would do otherwise than bubblewrap, if it were left to."""

import os
import shlex
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from tests.support.needs import need, need_root
from tests.support.server import ROOST, alive, error_of
from tests.support.sites import CHECKOUT, NSJAIL, Site
from tests.support.waiting import wait_for


@pytest.fixture(params=["nsjail", "nsjail-ordinary-user"])
def server(request, site):
    return site(request.param)


def test_it_sets_no_limits_of_its_own(server, sh):
    def fixed(limits):
        return [line for line in limits.splitlines() if not line.startswith(("Max processes", "Max open"))]

    servers = Path(f"/proc/{server.pid}/limits").read_text()
    assert fixed(sh("cat /proc/self/limits")) == fixed(servers)
    assert int(sh("ulimit -n")) >= 1024
    assert int(sh("nice")) == psutil.Process(server.pid).nice()


def test_paths_stay_text_and_are_protected(server, create):
    odd = 'a:b "c" \\101 é\'}'
    source = server.folder({f"{odd}/file": "mounted\n"}) / odd
    project = server.folder({odd: "kept\n", "secret": "hidden\n"})
    mounts = [{"type": "host", "source": str(source), "path": f"/mnt/{odd}", "read_only": True}]
    workspace = create(attach=project, mounts=mounts, read_only=[odd], hidden=["secret"])
    script = 'cat "/mnt/$ODD/file" "$ODD"; touch new && ! touch "/mnt/$ODD/x" && ! rm "$ODD" && ! cat secret'
    assert server.sh(workspace, script, env={"ODD": odd}) == "mounted\nkept\n"


def test_commands_join_the_sandboxs_cgroup(site):
    server = site("nsjail")
    workspace = server.create(settings={"read_only": ["docs"]})  # a spare's group has the spare's name
    need(server.status(workspace)["enforced"]["memory_mb"], "cgroups")
    assert workspace in server.sh(workspace, "cat /proc/self/cgroup")
    server.call("DELETE", f"/workspaces/{workspace}")


def test_root_is_refused(server):
    assert "root" in error_of(server.refusal(settings={"root": True}), 400, "unsupported")["message"]


def test_a_server_without_nsjail_minds_only_when_it_is_asked_for(site):
    server = site("ordinary-user")
    if shutil.which("nsjail", path=server.env["PATH"]):
        pytest.skip("nsjail is installed")
    assert "nsjail" not in server.log
    refusal = error_of(server.refusal(settings={"backend": "nsjail"}), 400, "unsupported")
    assert "nsjail is not on PATH" in refusal["message"]


class TestOnAnAwkwardHost:
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls):
        """Its umask is strict, it has a mount in `outer`, and the script `before` runs ahead of nsjail."""
        need_root()
        script = 'mount -t tmpfs inner ~/"allowed/outer/in ner" && umask 077 && PATH=~/bin:$PATH exec "$@"'
        own = Site("nsjail", program=["unshare", "--mount", "sh", "-c", script, "sh", *ROOST])
        (own.root / "outer/in ner").mkdir(parents=True)
        (wrapper := own.base / "bin/nsjail").parent.mkdir()
        before, real = (
            shlex.quote(str(path)) for path in (own.base / "before", CHECKOUT / NSJAIL / "nsjail")
        )
        wrapper.write_text(f'#!/bin/sh\n. {before}\nexec {real} "$@"\n')
        wrapper.chmod(0o755)
        (own.base / "before").touch()
        yield own.start()
        own.close()

    def test_a_mount_is_read_only_throughout(self, server, create):
        mount = {"type": "host", "source": str(server.root / "outer"), "path": "/mnt/a/b", "read_only": True}
        result = server.run(create(mounts=[mount]), "touch '/mnt/a/b/in ner/x'")
        assert "Read-only file system" in result["stderr"]

    def test_a_folder_that_is_swapped_during_the_start_is_noticed(self, server, create):
        checked, other = server.folder(), server.folder({"canary": ""})
        os.chown(checked, 61000, 61000)  # one that had to be mapped would be mounted by its descriptor
        workspace = create(mounts=[{"type": "host", "source": str(checked), "path": "/mnt/a"}])
        server.sh(workspace, "true")
        server.call("POST", f"/sandboxes/{workspace}/stop")
        (server.base / "before").write_text(
            f"[ -L {checked} ] || {{ rmdir {checked}; ln -s {other} {checked}; }}"
        )
        started = server.api.post(f"/sandboxes/{workspace}/start")
        (server.base / "before").write_text("")
        assert "/mnt/a was replaced" in error_of(started, 503, "sandbox_failed")["message"]

    @pytest.mark.slow
    def test_even_a_stopped_guest_ends_with_the_server(self, server, workspace, sh):
        sh("true")
        processes = server.descendants()
        server.guest_of(workspace).send_signal(signal.SIGSTOP)
        server.kill()
        wait_for(lambda: not any(map(alive, processes)), "the sandbox to end")
        server.start()
