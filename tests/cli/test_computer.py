import re
import shlex

import psutil
import pytest
import trustme
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import roost as package
from tests.cli.command import finish, read_until
from tests.support.computers import Connected, Machine
from tests.support.server import error_of
from tests.support.waiting import wait_for


def test_the_printed_line_connects_until_the_computer_is_removed(roost, server, client, workspace, tmp_path):
    variable, program, *arguments = shlex.split(roost.out("computer", "add", "desk"))
    assert (program, arguments) == ("roost", ["connect", server.url, "--root", "."])
    name, _, key = variable.partition("=")
    assert "already" in roost.complaint("computer", "add", "desk")
    assert key.encode() not in b"".join(file.read_bytes() for file in server.data_dir.glob("roost.db*"))

    (root := tmp_path / "offered").mkdir()
    env = {name: key, "XDG_STATE_HOME": str(tmp_path / "state")}
    first = roost.start(*arguments[:-1], root, "--read-only", env=env)
    read_until(first.stderr, "connected to")
    wait_for(lambda: client.computers.get("desk").online)
    assert "another `roost connect`" in roost.complaint(*arguments[:-1], str(root), env=env)
    [row] = [line.split() for line in roost.out("computer", "list").splitlines() if line.startswith("desk ")]
    assert (row[1], row[-3:]) == ("online", ["isolated", "read-only", str(root)])
    refusal = server.refusal(settings={"backend": "computer", "computer": "desk"})
    assert "read-only" in error_of(refusal, 400, "unsupported")["message"]

    second = Machine(server.url, key).start()
    try:
        status, _, said = finish(first)
        assert (status, "has taken its place" in said) == (1, True)
        wait_for(lambda: not client.computers.get("desk").terms.read_only)
        roost.out("ws", "set", workspace, "backend=computer", "computer=desk")
        assert (server.sh(workspace, "echo there"), len(second.copies(workspace))) == ("there\n", 1)
        roost.out("computer", "delete", "desk", "--yes")
        assert (second.process.wait(30), "its key was revoked" in second.log) == (1, True)
        assert (second.start().process.wait(30), "key is wrong, or was revoked" in second.log) == (1, True)
        wait_for(lambda: server.status(workspace)["state"] == "stopped")
        advice = roost.run("computer", "abandon", workspace, "--yes")[2]
        roost.out(*shlex.split(advice.partition("server: roost ")[2]))
        assert server.call("GET", f"/sandboxes/{workspace}/environment")["backend"] == "bubblewrap"
    finally:
        second.close()


@pytest.mark.slow
def test_over_tls_only_a_trusted_server_is_served(start_server, tmp_path):
    authority, certificate = trustme.CA(), tmp_path / "certificate.pem"
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    server = start_server(ROOST_TLS_CERT=certificate, ROOST_TLS_PORT=0)
    [port] = {each.laddr.port for each in psutil.Process(server.pid).net_connections() if not each.raddr} - {
        int(server.url.rpartition(":")[2])
    }
    computer = Connected(server, "far", files={"file": "over TLS"})
    computer.url = f"https://127.0.0.1:{port}"
    try:
        Machine.start(computer)
        wait_for(lambda: re.search("cannot reach .* certificate verify failed", computer.log))
        computer.stop()
        computer.env["SSL_CERT_FILE"] = str(tmp_path / "authority.pem")
        computer.start()
        workspace = server.create(settings={"computers": ["far"]})
        assert "over TLS" in server.tool(workspace, "read", path="file", computer="far")["text"]
    finally:
        computer.close()


def test_a_computers_key_opens_nothing_else_and_the_admins_token_no_line(server, client, workspace):
    key = client.computers.add("keyed").key
    error_of(server.api.get("/computers", headers={"Authorization": f"Bearer {key}"}), 401, "unauthorized")
    for path, bearer in ((f"sandboxes/{workspace}/terminal", key), ("computers/line", server.token)):
        url = f"ws{server.url.removeprefix('http')}/api/v1/{path}"
        with pytest.raises(InvalidStatus, match="401"):
            connect(url, additional_headers={"Authorization": f"Bearer {bearer}"}, proxy=None)


def test_nothing_is_offered_that_would_give_away_the_key_or_the_program(roost, server, tmp_path):
    (root := tmp_path / "offered").mkdir()
    (root / "key").write_text("computer_key\n")

    def complaint(root, *flags, state=tmp_path / "state", key="computer_key"):
        arguments = ["connect", server.url, "--root", root, "--state-dir", state, *flags]
        return roost.complaint(*map(str, arguments), env={"ROOST_COMPUTER_KEY": key})

    assert "holds no computer's key" in complaint(root, key="")
    assert "check --key-file" in complaint(root, "--key-file", root / "absent")
    assert "no folder" in complaint(root / "absent")
    assert "own state" in complaint(root, state=root / "state")
    assert "server's data" in complaint(server.data_dir)
    assert "Roost's code" in complaint(package.__path__[0])
    assert "sandboxes can read" in complaint(root, "--key-file", root / "key")
