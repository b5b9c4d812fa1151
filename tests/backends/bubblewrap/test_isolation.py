import os
import socket

import pytest

from tests.support.sites import SECRET
from tests.support.waiting import wait_for

CALL = "import ctypes as c, os; c.CDLL(None, use_errno=True).{}; print(os.strerror(c.get_errno()))"


@pytest.fixture(params=["bubblewrap", "ordinary-user", "nsjail", "nsjail-ordinary-user"])
def server(request, site):
    return site(request.param)


def test_no_process_shows_the_servers_environment(run):
    assert SECRET not in run("cat /proc/*/environ /proc/*/cmdline")["stdout"]


def test_the_data_folder_the_host_and_other_workspaces_are_out_of_sight(server, create, run):
    server.sh(create(), "touch canary-neighbour ~/canary-home /tmp/canary-tmp /dev/shm/canary-shm")
    elsewhere = server.folder({"canary-host": ""})
    found = run(
        f"ls -d {server.data_dir} {elsewhere}; touch canary-own; "
        "find / -path /usr -prune -o -name 'canary-*' -print -o -name roost.db -print"
    )
    assert found["stdout"] == "/workspace/canary-own\n"


def test_a_loopback_server_of_the_host_is_out_of_reach(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = run(f"echo hello > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}")
    assert "Connection refused" in result["stderr"]


def test_it_has_its_own_namespaces_and_no_privileges(server, sh):
    for kind in ("pid", "mnt", "net", "ipc", "uts"):
        assert sh(f"readlink /proc/self/ns/{kind}").strip() != os.readlink(
            f"/proc/{server.process.pid}/ns/{kind}"
        )
    status = dict(line.split(":\t") for line in sh("cat /proc/self/status").splitlines() if ":\t" in line)
    assert {int(status[name], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")


def test_it_is_not_the_hosts_root(server, run):
    run("cp /bin/sleep /tmp/sleeper617; /tmp/sleeper617 600", background=True)
    found = wait_for(lambda: server.descendants("sleeper617"))
    assert 0 not in (*found[0].uids(), *found[0].gids())


@pytest.mark.parametrize("path", ["/usr/x", "/etc/x", "/x", "/opt/roost/x", "/run/roost/x", "/dev/x"])
def test_the_system_is_read_only(run, path):
    assert run(f"touch {path}")["exit_code"] != 0


def test_the_kernels_settings_and_the_hosts_users_are_withheld(sh):
    sh("test ! -w /proc/sys/kernel/core_pattern && test ! -e /etc/shadow && test ! -e /sys/fs")
    assert [line.partition(":")[0] for line in sh("cat /etc/passwd").splitlines()] == ["user", "root"]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("unshare(0x10000000)", "Operation not permitted"),
        ("socket(40, 1, 0)", "Address family not supported by protocol"),
    ],
)
def test_the_filter_refuses_what_an_unprivileged_user_could_otherwise_do(sh, call, error):
    assert sh('python -c "$CODE"', env={"CODE": CALL.format(call)}).strip() == error


@pytest.mark.parametrize(
    "attack", ["kill -INT 1", "kill -STOP 1", "kill -9 1", "kill -9 -1", "pkill -9 -f pytho[n]"]
)
def test_the_sandbox_outlives_its_own_signals(server, workspace, run, sh, attack):
    sh("test $$ -lt 100 && touch /tmp/same")  # its own PID namespace, where "every process" is harmless
    run(attack)
    sh("test -e /tmp/same")
    assert len(server.events(workspace, "sandbox.")) == 1


def test_two_sandboxes_share_neither_a_port_nor_tmp(server, create):
    pair = create(), create()
    for each in pair:
        server.run(each, f"cd /tmp; echo {each} > x; exec python -m http.server 8080", background=True)
    for each in pair:
        ask = "python -c \"import urllib.request as r; print(r.urlopen('http://localhost:8080/x').read())\""
        assert each in wait_for(lambda: server.run(each, ask)["stdout"])  # noqa: B023
