import hashlib
import json
import random

import pytest

from tests.support.origins import ALLOWED, OFF_LIMITS, Website
from tests.support.server import error_of
from tests.support.waiting import wait_for

WAYS = {"http": "", "connect": "--proxytunnel", "socks": '--proxy "socks5h${ALL_PROXY#http}"'}
CURL = "curl --silent --show-error --fail-with-body --noproxy ''"
TALK = """
import socket, sys
line = socket.create_connection(("127.0.0.1", 5432)).makefile("rw")
print(line.readline().strip())
for question in sys.stdin:
    print(question, end="", file=line, flush=True)
    print(line.readline().strip() or "cut off")
"""


def logged(server, workspace, kind):
    return wait_for(lambda: server.events(workspace, f"network.{kind}"), f"a network.{kind} event")


@pytest.mark.parametrize("via", WAYS)
def test_each_protocol_carries_a_download_and_is_logged(server, workspace, sh, website, via):
    content = random.Random(0).randbytes(5 * 2**20)
    (website.folder / "big").write_bytes(content)
    assert sh(f"{CURL} {WAYS[via]} {website.url}/big | sha256sum").startswith(
        hashlib.sha256(content).hexdigest()
    )
    [event] = logged(server, workspace, "connected")
    assert (event["host"], event["port"], event["via"], event["address"]) == (
        ALLOWED,
        website.port,
        via,
        ALLOWED,
    )


@pytest.mark.parametrize("via", WAYS)
def test_each_protocol_carries_an_upload(sh, website, via):
    sent = sh(f"head -c 3000000 /dev/zero | {CURL} {WAYS[via]} --data-binary @- '{website.url}/echo?a=1'")
    assert json.loads(sent)["size"] == 3_000_000
    assert json.loads(sent)["path"] == "/echo?a=1"


@pytest.mark.parametrize("via", WAYS)
def test_a_refusal_says_why_and_dials_nothing(server, workspace, run, tmp_path, via):
    with Website(tmp_path, OFF_LIMITS) as forbidden:
        result = run(f"{CURL} {WAYS[via]} {forbidden.url}/")
    assert result["exit_code"] != 0
    assert "is a loopback address" in result["hint"]
    assert "allowed_private" in result["hint"]
    assert "loopback" in logged(server, workspace, "refused")[0]["reason"]
    assert forbidden.heard == []


def test_a_name_is_judged_by_the_address_that_it_has(run, sh, tmp_path):
    with Website(tmp_path, "127.0.0.1") as local:
        refused = run(f"{CURL} http://shut.localhost:{local.port}/echo")
        assert "127.0.0.1 is a loopback address" in refused["stdout"]
        assert local.heard == []
        sh(f"{CURL} http://www.open.localhost:{local.port}/echo")


def test_a_host_header_cannot_name_another_site(sh, website):
    seen = json.loads(sh(f"{CURL} -H 'Host: other.example' -U me:secret {website.url}/echo"))["headers"]
    assert seen["host"] == website.place
    assert not any(name.startswith("proxy-") for name in seen)


def test_a_place_that_does_not_answer_is_no_refusal(server, workspace, run, tmp_path):
    with Website(tmp_path) as gone:
        pass
    assert "no rule of the workspace forbids it" in run(f"{CURL} {gone.url}")["stdout"]
    assert "refused" in logged(server, workspace, "failed")[0]["reason"]


def test_nonsense_gets_an_answer_and_the_proxy_goes_on(sh, website):
    ask = "exec 3<>/dev/tcp/127.0.0.1/${ALL_PROXY##*:}; printf 'nonsense\\r\\n\\r\\n' >&3; cat <&3"
    assert "it speaks HTTP, CONNECT and SOCKS5" in sh(ask)
    assert sh(f"{CURL} {website.url}/hello.txt") == "hello"


@pytest.mark.slow
def test_many_connections_at_once_all_get_through(sh, website):
    website.socket.listen(512)
    assert sh(f"{CURL} --parallel --parallel-max 100 '{website.url}/hello.txt?[1-300]'") == "hello" * 300


def test_a_program_that_ignores_the_proxy_gets_a_hint(run):
    result = run("""python -c 'import socket; socket.getaddrinfo("db.invalid", 5432)'""")
    assert "network.forward" in result["hint"]


def test_the_rules_change_while_processes_go_on(server, workspace, run, sh, website):
    sleeper = run("sleep 600", background=True)["process_id"]
    get = f"{CURL} {website.url}/hello.txt"
    server.change(workspace, network={"mode": "none"})
    assert "has no network" in run(get)["stdout"]
    server.change(workspace, network={"mode": "allowlist", "allow": ["example.com"]})
    assert "that lists example.com" in run(get)["stdout"]
    replaced = server.api.put(
        f"/sandboxes/{workspace}/network", json={"mode": "allowlist", "allow": ["127.0.0.0/24"]}
    )
    assert replaced.json()["settings"]["allow"] == ["127.0.0.0/24"]
    assert sh(get) == "hello"
    assert server.api.get(f"/sandboxes/{workspace}/processes/{sleeper}").json()["running"]


def test_a_bad_rule_changes_nothing(server, workspace):
    route = f"/sandboxes/{workspace}/network"
    before = server.api.get(route).json()
    error_of(server.api.put(route, json={"mode": "none", "deny": ["http://a"]}), 400, "invalid_request")
    assert server.api.get(route).json() == before


@pytest.mark.parametrize("change", [{"deny": [ALLOWED]}, {"forward": []}, {"mode": "none"}])
def test_a_forward_carries_plain_tcp_until_the_rules_cut_it(server, create, shouter, change):
    workspace = create(network={"mode": "allowlist", "forward": [{"port": 5432, "to": shouter.place}]})
    server.put(workspace, "talk.py", TALK)
    talk = (
        f"/sandboxes/{workspace}/processes/"
        + server.run(workspace, "python talk.py", background=True)["process_id"]
    )
    server.api.post(f"{talk}/input", content="select\n")
    wait_for(lambda: "SELECT" in server.api.get(f"{talk}/output").json()["stdout"])
    [connection] = server.api.get(f"/sandboxes/{workspace}/network").json()["connections"]
    assert (connection["port"], connection["via"]) == (shouter.port, "forward")

    server.change(workspace, network=change)
    logged(server, workspace, "refused")
    server.api.post(f"{talk}/input", params={"close": True}, content="drop\n")
    assert "DROP" not in server.api.get(f"{talk}/output", params={"wait_s": 30}).json()["stdout"]
    assert shouter.heard == [b"select\n"]
    assert server.api.get(f"/sandboxes/{workspace}/network").json()["connections"] == []


def test_a_forward_opens_no_address_that_the_operator_has_not(server, create, tmp_path):
    with Website(tmp_path, OFF_LIMITS) as forbidden:
        workspace = create(network={"forward": [{"port": 8000, "to": forbidden.place}]})
        result = server.run(workspace, "curl --silent http://127.0.0.1:8000/")
    assert "is a loopback address" in result["hint"]
    assert forbidden.heard == []


def test_a_forward_onto_a_busy_port_is_refused_and_ends_nothing(server, workspace, sandbox, run, shouter):
    listener = run("python -m http.server 8000", background=True)
    wait_for(lambda: list(sandbox.ports()))
    route, rules = f"/sandboxes/{workspace}/network", {"forward": [{"port": 8000, "to": shouter.place}]}
    assert "http.server" in error_of(server.api.put(route, json=rules), 409, "busy")["message"]
    assert sandbox.network().settings.forward == []
    assert server.is_running(workspace, listener)


def test_the_hosts_resolver_plays_no_part_inside(sh):
    """However the host keeps its resolv.conf, which is often a symlink into /run."""
    assert sh("test ! -L /etc/resolv.conf && grep -vc '^#' /etc/resolv.conf || true") == "0\n"
