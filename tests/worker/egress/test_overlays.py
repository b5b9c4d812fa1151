"""The server and these tests have a network namespace, whose one neighbour is a WireGuard peer."""

import hashlib
import json
import os
import socket
import socketserver
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial, wraps
from ipaddress import ip_address

import anyio
import pytest

from roost import Client
from roost.backends.child import spawn
from roost.config import WireGuardOverlay
from roost.schema.network import PROXY_PORT
from roost.worker.egress.overlays import wireguard
from roost.worker.egress.overlays.providers import open_overlays
from roost.worker.egress.overlays.tunnel import Tunnel
from tests.extensions.mcp.test_remote import remote, with_key
from tests.support.chat import Chat
from tests.support.cluster import Cluster
from tests.support.minio import Minio
from tests.support.model import Reply, ScriptedModel
from tests.support.origins import Listening, Shouter, Website, _copy
from tests.support.postgres import Postgres
from tests.support.server import Server, alive, error_of
from tests.support.sites import Site
from tests.support.tokens import bearer, issue
from tests.support.waiting import eventually, wait_for
from tests.support.wireguard import GATEWAY, INNER, INNER_V6, PORT, PUBLIC, Key, Office, spelt

TAILNET = "100.64.0.9"
DEAD_PEER = (
    f"\n[Peer]\nPublicKey = {spelt(Key().public)}\nAllowedIPs = 10.78.0.0/24\nEndpoint = {GATEWAY}:9\n"
)


class Member(Site):
    """It has /dev/net/tun as distributions do, and knows the gateway by a name."""

    def __init__(self, kind, files, others=None, **variables):
        super().__init__(kind, **variables)
        self.keys = self.folder({f"{name}.conf": text for name, text in files.items()})
        declared = {name: {"provider": "wireguard", "file": f"{self.keys}/{name}.conf"} for name in files}
        self.env["ROOST_OVERLAYS"] = json.dumps(declared | (others or {}))
        (hosts := self.base / "hosts").write_text(
            f"{GATEWAY} vpn.test\n{PUBLIC} public.test\n{INNER} gone.office.test gone\n"
        )
        script = """mount -t tmpfs -o mode=755 tun /dev/net && mknod -m 666 /dev/net/tun c 10 200 &&
            mount --bind "$0" /etc/hosts && exec "$@" """
        self._command = ["unshare", "--mount", "sh", "-c", script, hosts, *self._command]

    def join(self, overlay="office", **network):
        return self.create(settings={"network": {"overlay": overlay, **network}})

    def curl(self, workspace, url):
        return self.sh(workspace, f"curl -sSg --max-time 20 {url}")

    def network(self, workspace):
        return self.call("GET", f"/sandboxes/{workspace}/network")

    def audit(self, workspace):
        events = self.events(workspace, "network.")
        return [(each["type"].removeprefix("network."), each["via"], each["overlay"]) for each in events]

    def hold(self, workspace, place):
        """A process that ends when its connection to `place` does."""
        ask = rf"printf 'CONNECT {place} HTTP/1.1\r\nHost: far\r\n\r\n' >&3"
        started = self.run(
            workspace, f"exec 3<>/dev/tcp/127.0.0.1/{PROXY_PORT}; {ask}; cat <&3", background=True
        )
        wait_for(lambda: self.network(workspace)["connections"])
        return started

    def tunnels(self):
        return [each for each in self.descendants("wireguard-go") if alive(each)]


class Socks(socketserver.StreamRequestHandler):
    """Wants a login, takes every request to `server.target`, and notes the host that was asked for."""

    rbufsize = 0

    def handle(self):
        self.rfile.read(1), self._counted()
        self.wfile.write(b"\x05\x02")
        self.rfile.read(1)
        if (self._counted(), self._counted()) != (b"roost", b"open sesame"):
            self.wfile.write(b"\x01\x01")
            return
        self.wfile.write(b"\x01\x00")
        named = self.rfile.read(4)[3] == 3
        self.server.heard.append(self._counted().decode() if named else socket.inet_ntoa(self.rfile.read(4)))
        self.rfile.read(2)
        with socket.create_connection(self.server.target) as far:
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
            threading.Thread(target=_copy, args=(self.request, far), daemon=True).start()
            _copy(far, self.request)

    def _counted(self):
        return self.rfile.read(self.rfile.read(1)[0])


class Everywhere(Website):
    """On port 80 of all its namespace's addresses."""

    address_family = socket.AF_INET6

    def __init__(self, folder, text):
        (folder / "index.html").write_text(text)
        super().__init__(folder, "::")

    def server_bind(self):
        self.server_address = ("::", 80)
        super().server_bind()


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with Office() as office, ExitStack() as servers:
        with office.far.entered():
            office.wiki = servers.enter_context(Everywhere(tmp_path_factory.mktemp("far"), "behind the peer"))
            office.shouter = servers.enter_context(Listening(Shouter, INNER))
        with office.near.entered():
            office.decoy = servers.enter_context(Everywhere(tmp_path_factory.mktemp("near"), "on the host"))
            office.socks = servers.enter_context(Listening(Socks))
            office.socks.target = ("127.0.0.1", 80)
        yield office


@pytest.fixture(scope="module")
def server(office):
    """Its operator has opened INNER on the host's network too, so only the overlay keeps a member from it."""
    text, secrets = office.admit(endpoint=f"vpn.test:{PORT}")
    files = {
        "office": text.replace("MTU", "PostUp = exit 1\nMTU") + DEAD_PEER,
        "everything": office.admit("0.0.0.0/1, 128.0.0.0/1")[0],
        "nowhere": office.admit(endpoint="absent.test:1")[0],
        "nameless": office.admit(endpoint="absent.test:1")[0].replace(", office.test", ""),
    }
    socks = {
        "provider": "socks5",
        "proxy": office.socks.place,
        "username": "roost",
        "password": "open sesame",
    }
    socks |= {"routes": ["100.64.0.0/10", "127.0.0.0/8"], "domains": ["tail.test"]}
    others = {"tailnet": socks, "locked": socks | {"password": "wrong sesame"}}
    with office.near.entered():
        own = Member(
            "bubblewrap",
            files,
            others,
            ROOST_ALLOWED_PRIVATE=f"{INNER}:80,{PUBLIC},*:{office.socks.port}",
            ROOST_ALLOW_HOST_BACKEND=1,
        ).start()
    own.secrets = secrets
    yield own
    own.close()


@pytest.fixture(autouse=True)
def _near(office):
    """Whatever is started meanwhile stays there, so no test here may use a nursery."""
    office.decoy.heard.clear()
    with office.near.entered():
        yield


def in_a_loop_of_its_own(test):
    """The shared loop would keep the threads that it starts here, and their namespace, for other tests."""

    @wraps(test)
    def run(**fixtures):
        with ThreadPoolExecutor() as thread:
            thread.submit(anyio.run, partial(test, **fixtures)).result()

    return run


@asynccontextmanager
async def in_process(folder, text):
    (folder / "own.conf").write_text(text)
    declared = WireGuardOverlay(provider="wireguard", file=folder / "own.conf")
    async with open_overlays({"own": declared}) as overlays:
        yield overlays["own"]


def test_only_a_sandbox_with_the_overlay_reaches_a_server_behind_the_peer(server, office):
    member, stranger = server.join(), server.create()
    assert server.curl(member, f"http://{INNER}/") == "behind the peer"
    assert server.curl(member, f"http://[{INNER_V6}]/") == "behind the peer"
    assert "is a private address" in server.curl(stranger, f"http://{office.shouter.place}/")
    assert "is a private address" in server.curl(stranger, f"http://[{INNER_V6}]/")
    assert server.curl(stranger, f"http://{INNER}/") == "on the host"

    first = server.events(member, "network.connected")[0]
    assert (first["address"], first["overlay"]) == (INNER, "office")
    assert server.events(stranger, "network.connected")[0]["overlay"] is None
    assert server.network(stranger)["overlay"] is None
    status = server.network(member)["overlay"]
    assert (status["provider"], status["state"], status["actions"]) == (
        "wireguard",
        "connected",
        ["disconnect"],
    )
    assert status["addresses"] == ["10.77.0.2", "fd77::2"]
    assert status["last_handshake_at"]
    links = json.loads(subprocess.check_output(["ip", "-json", "link"]))
    assert not [each for each in links if "POINTOPOINT" in each["flags"]]


def test_a_large_file_arrives_whole(server, office):
    (office.wiki.folder / "large").write_bytes(content := os.urandom(8 * 2**20))
    said = server.curl(server.join(), f"http://{INNER}/large | sha256sum")
    assert said.split()[0] == hashlib.sha256(content).hexdigest()


def test_names_are_asked_of_its_name_server(server, office):
    member = server.join()
    for name in ("wiki.office.test", "wiki", "wiki.elsewhere.test"):
        assert server.curl(member, f"http://{name}/") == "behind the peer"
    assert "does not resolve in the overlay office" in server.curl(member, "http://gone.office.test/")
    assert server.curl(member, "http://public.test/") == "on the host"


def test_a_file_that_routes_everything_takes_public_addresses_too(server):
    member = server.join("everything")
    assert server.curl(member, f"http://{PUBLIC}/") == "behind the peer"
    assert "is a loopback address" in server.curl(member, "http://127.0.0.2/")
    assert "does not resolve in the overlay" in server.curl(member, "http://public.test/")
    server.call("POST", f"/sandboxes/{member}/network/disconnect")
    assert "disconnected" in server.curl(member, "http://public.test/")


def test_the_rules_still_apply(server, office):
    member = server.join(mode="allowlist", allow=["wiki.office.test"])
    assert server.curl(member, "http://wiki.office.test/") == "behind the peer"
    assert "not under this workspace's network.allow" in server.curl(member, f"http://{INNER}/")
    assert "not under this workspace's network.allow" in server.curl(member, "http://leak.office.test/")
    assert "leak.office.test." not in office.asked
    server.change(member, network={"deny": [INNER]})
    assert f"network.deny lists {INNER}" in server.curl(member, "http://wiki.office.test/")
    server.change(member, network={"deny": ["*.office.test"], "mode": "public"})
    assert "network.deny lists *.office.test" in server.curl(member, "http://wiki/")
    server.change(member, network={"deny": [], "mode": "none"})
    assert "has no network" in server.curl(member, "http://wiki.office.test/")


def test_disconnecting_cuts_one_workspace_off_and_nothing_takes_the_hosts_network(server, office):
    member, other = server.join(), server.join()
    held, kept = (server.hold(each, office.shouter.place) for each in (member, other))
    assert server.network(member)["connections"][0]["overlay"] == "office"
    with Client(server.url, server.token) as client:
        sandbox = client.sandbox(member)
        status = sandbox.disconnect_overlay().overlay
        assert (status.state, status.actions) == ("disconnected", ["connect"])
        wait_for(lambda: not server.is_running(member, held))
        assert "disconnected" in server.events(member, "network.refused")[0]["reason"]
        assert server.is_running(other, kept)

        assert client.workspace(member).fork().sandbox.network().overlay.state == "disconnected"

        sandbox.stop()
        for host in (INNER, f"[::ffff:{INNER}]", "gone.office.test", "gone"):
            assert "disconnected from the overlay office" in server.curl(member, f"http://{host}/")
        assert not office.decoy.heard
        assert server.curl(member, "http://public.test/") == "on the host"

        assert sandbox.connect_overlay().overlay.state == "connected"
        assert server.curl(member, f"http://{INNER}/") == "behind the peer"
    server.change(other, network={"overlay": None})
    wait_for(lambda: not server.is_running(other, kept))


def test_an_overlay_that_is_down_says_why_and_is_not_gone_around(server, office):
    member = server.join("nowhere")
    assert server.network(member)["overlay"]["state"] == "idle"
    status = server.call("POST", f"/sandboxes/{member}/network/connect")["overlay"]
    assert (status["state"], status["actions"]) == ("failed", ["connect", "disconnect"])
    assert "absent.test does not resolve" in status["error"]["message"]
    for host in (INNER, "gone.office.test", "gone"):
        assert "the overlay nowhere is down" in server.curl(member, f"http://{host}/")
    assert not office.decoy.heard
    assert server.curl(member, "http://public.test/") == "on the host"


def test_without_search_domains_no_name_is_asked_elsewhere_while_it_is_down(server):
    assert "the overlay nameless is down" in server.curl(server.join("nameless"), "http://public.test/")


def test_another_overlay_does_not_lead_there(server, office):
    member = server.join("tailnet")
    assert "is a private address" in server.curl(member, f"http://{office.shouter.place}/")
    assert "does not resolve" in server.curl(member, "http://wiki.office.test/")
    assert "is a private address" in server.curl(server.join(), f"http://{TAILNET}/")


def test_socks_fetch_and_forwards_take_it_too(server):
    member = server.join(forward=[{"port": 8080, "to": "wiki.office.test:80"}])
    assert server.curl(member, "http://127.0.0.1:8080/") == "behind the peer"
    assert "behind the peer" in json.dumps(server.tool(member, "fetch", url="http://wiki.office.test/"))
    assert server.curl(member, f"-x socks5h://127.0.0.1:{PROXY_PORT} http://wiki/") == "behind the peer"
    assert server.audit(member) == [("connected", via, "office") for via in ("forward", "http", "socks")]


def test_a_hook_takes_it_too_and_is_audited(server, office):
    member = server.join()
    office.wiki.pages["/guard"] = (200, {}, b'{"decision": "block", "reason": "the office says no"}')
    hook = {
        "events": ["before_tool"],
        "handler": {"type": "http", "url": f"http://{INNER}/guard", "method": "GET"},
    }
    server.put(member, ".roost/hooks/guard.yaml", json.dumps(hook))
    assert "the office says no" in server.tool(member, "exec", command="true")["text"]
    server.call("POST", f"/sandboxes/{member}/network/disconnect")
    assert "disconnected" in server.tool(member, "exec", command="true")["text"]
    assert server.audit(member) == [("connected", "server", "office"), ("refused", "server", None)]
    assert not office.decoy.heard


def test_the_operators_hook_does_not_take_it(server, office):
    handler = {"type": "http", "url": f"http://{INNER}/guard", "method": "GET"}
    member = server.join()
    server.change(member, hooks=[{"name": "guard", "events": ["before_tool"], "handler": handler}])
    server.tool(member, "exec", command="true")
    assert (office.decoy.heard, server.audit(member)) == (["/guard"], [])


def test_a_remote_mcp_server_takes_it_too_and_is_audited(server, office):
    member = server.join()
    with ExitStack() as stack:
        with office.far.entered():
            url = stack.enter_context(remote(host=INNER))
        server.put(member, ".mcp.json", json.dumps({"mcpServers": {"m": with_key(url)}}))
        assert server.tool(member, "m__add", a=1, b=2)["text"] == "3"
        assert set(server.audit(member)) == {("connected", "server", "office")}
        server.change(member, network={"deny": [INNER]})
        assert f"network.deny lists {INNER}" in server.tool(member, "m__add", a=1, b=2)["text"]
        assert "refused" in [kind for kind, *_ in server.audit(member)]


@pytest.mark.slow
def test_a_declared_models_answer_does_not_outlast_a_disconnection(server, office):
    chat = Chat(server, server.join())
    with ExitStack() as stack:
        with office.far.entered():
            model = stack.enter_context(ScriptedModel(INNER))
        chat.declare(
            "models/own.yaml", f"default: {{provider: openai-compatible, name: m, url: {model.url}/v1}}"
        )
        model.script("From the office.", Reply("Cut short.", gate=(gate := model.gate())))
        assert chat.ask("One")["output"] == "From the office."
        run = chat.send("Two")
        wait_for(lambda: model.asked("Two"))
        server.call("POST", f"/sandboxes/{chat.workspace}/network/disconnect")
        gate.set()
        assert "disconnected from the overlay office" in chat.wait(run, "failed")["error"]["message"]
    assert server.audit(chat.workspace) == [
        (kind, "server", "office") for kind in ["connected"] * 2 + ["refused"]
    ]


def test_a_child_follows_its_parent(server):
    member = server.join()
    child = Chat(server, member, scope="session").sandbox
    assert server.curl(child, f"http://{INNER}/") == "behind the peer"
    assert server.events(member, "network.connected")[0]["sandbox_id"] == child
    server.call("POST", f"/sandboxes/{member}/network/disconnect")
    assert server.network(child)["overlay"]["actions"] == []
    error_of(server.api.post(f"/sandboxes/{child}/network/connect"), 409, "conflict")
    assert "disconnected" in server.curl(child, f"http://{INNER}/")


@in_a_loop_of_its_own
async def test_closing_a_tunnel_answers_whoever_waits_for_a_socket():
    """Or the event loop would go on watching the descriptor, whose number the next tunnel gets."""
    line, silent = socket.socketpair(type=socket.SOCK_SEQPACKET)

    async def ask():
        with pytest.raises(OSError, match="gave no socket"):
            await tunnel.connect(ip_address(INNER), 80)

    with line, silent:
        async with spawn(["cat"]) as child, anyio.create_task_group() as tasks:
            tunnel = Tunnel(child, line, {})
            tasks.start_soon(ask)
            await anyio.wait_readable(silent)
            await tunnel.aclose()


@in_a_loop_of_its_own
async def test_a_peer_that_does_not_know_the_key_is_reported(office, tmp_path, monkeypatch):
    monkeypatch.setattr(wireguard, "_HANDSHAKE_S", 1)
    text, (private, _) = office.admit()
    async with in_process(tmp_path, text.replace(spelt(private), spelt(Key().private))) as overlay:
        await overlay.bring_up()
        status = await overlay.status()
    assert (status.state, status.last_handshake_at) == ("failed", None)
    assert "no peer answers" in status.error.message


@in_a_loop_of_its_own
async def test_an_endpoint_that_has_moved_is_followed(office, tmp_path, monkeypatch, caplog):
    places, real = iter(["192.0.2.1"]), socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda _, *rest, **more: real(next(places, GATEWAY), *rest, **more)
    )
    monkeypatch.setattr(wireguard, "_RELOCATE_S", 0.1)
    async with in_process(tmp_path, office.admit(endpoint=f"moving.test:{PORT}")[0]) as overlay:

        async def is_connected():
            return (await overlay.status()).state == "connected"

        await overlay.bring_up()
        await eventually(is_connected)
    assert "moving.test has moved" in caplog.text
    assert "Traceback" not in caplog.text


def test_its_keys_are_nowhere_to_be_seen(server):
    member = server.join()
    server.curl(member, f"http://{INNER}/")
    seen = [
        server.sh(member, "env; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ 2>/dev/null; true"),
        json.dumps([server.network(member), server.events(member), server.call("GET", "/system")]),
        *(repr((each.cmdline(), each.environ())) for each in server.descendants() if alive(each)),
        *(content.decode("latin-1") for _, content in server.kept()),
    ]
    forms = [*map(spelt, server.secrets), *(each.hex() for each in server.secrets), "open sesame"]
    assert not [form for form in forms if any(form in text for text in seen)]
    assert "PostUp is never run" in server.log
    assert "holds the keys" in error_of(server.refusal(attach=str(server.keys)), 403, "forbidden")["message"]


def test_only_the_admin_connects_and_disconnects(server):
    member = server.join()
    headers = bearer(issue(server, workspaces=[member]))
    assert (
        server.api.get(f"/sandboxes/{member}/network", headers=headers).json()["overlay"]["name"] == "office"
    )
    assert server.api.get("/system", headers=headers).json()["overlays"] == []
    for action in ("connect", "disconnect"):
        error_of(server.api.post(f"/sandboxes/{member}/network/{action}", headers=headers), 403, "forbidden")
    error_of(server.api.post(f"/sandboxes/{server.create()}/network/connect"), 409, "conflict")


def test_a_token_cannot_create_its_way_into_an_overlay(server):
    headers = bearer(issue(server, "read", "create", label="team=acme"))
    body = {"settings": {"network": {"overlay": "office"}}}
    error_of(server.api.post("/workspaces", json=body, headers=headers), 403, "forbidden")
    member = server.create(labels={"team": "acme"}, **body)
    error_of(server.api.post(f"/workspaces/{member}/fork", headers=headers), 403, "forbidden")


def test_an_unknown_overlay_is_refused_with_those_that_exist(server):
    listed = [each["name"] for each in server.call("GET", "/system")["overlays"]]
    assert listed == ["office", "everything", "nowhere", "nameless", "tailnet", "locked"]
    refusal = server.refusal(settings={"network": {"overlay": "ofice"}})
    assert ", ".join(listed) in error_of(refusal, 400, "invalid_request")["message"]


def test_a_backend_without_isolation_refuses_an_overlay(server):
    refusal = server.refusal(settings={"backend": "host", "network": {"overlay": "office"}})
    assert "network" in error_of(refusal, 400, "unsupported")["message"]


def test_a_socks5_overlay_takes_its_routes_and_domains(server, office):
    member = server.join("tailnet")
    for host in (TAILNET, "db.tail.test", "public.test"):
        assert server.curl(member, f"http://{host}/") == "on the host"
    assert "is a loopback address" in server.curl(member, "http://127.0.0.2/")
    assert office.socks.heard == [TAILNET, "db.tail.test"]
    taken = [(each["address"], each["overlay"]) for each in server.events(member, "network.connected")]
    assert taken == [(TAILNET, "tailnet"), (None, "tailnet"), (PUBLIC, None)]
    assert server.network(member)["overlay"]["state"] == "connected"
    server.change(member, network={"deny": [TAILNET]})
    assert "only the overlay tailnet knows" in server.curl(member, "http://db.tail.test/")


def test_a_socks5_proxy_is_out_of_reach_whatever_the_operator_has_opened(server, office):
    for workspace in (server.create(), server.join("tailnet")):
        for host in ("127.0.0.2", "[::ffff:127.0.0.2]", "a.localhost", "0.0.0.0", "public.test"):
            said = server.curl(workspace, f"--noproxy '' http://{host}:{office.socks.port}/")
            assert "it is the proxy of the overlay tailnet" in said


def test_a_socks5_proxy_that_refuses_is_reported(server):
    member = server.join("locked")
    assert "refused the name and password" in server.curl(member, f"http://{TAILNET}/")
    status = server.network(member)["overlay"]
    assert status["state"] == "failed"
    assert "refused the name and password" in status["error"]["message"]


@pytest.mark.slow
def test_an_ordinary_users_tunnel_is_restarted_and_dies_with_the_server(office):
    own = Member("ordinary-user", {"office": office.admit()[0]}).start()
    try:
        member = own.join()
        held = own.hold(member, office.shouter.place)
        (first,) = own.tunnels()
        first.kill()
        wait_for(lambda: not own.is_running(member, held))
        wait_for(lambda: own.network(member)["overlay"]["state"] == "connected")
        assert own.curl(member, f"http://{INNER}/") == "behind the peer"
        assert "the overlay office is down: wireguard-go ended" in own.log

        (second,) = own.tunnels()
        processes = [second, second.parent()]
        own.kill()
        wait_for(lambda: not any(map(alive, processes)))
    finally:
        own.close()


@pytest.mark.slow
def test_in_a_cluster_a_workspace_keeps_its_overlay_when_it_moves(office, tmp_path, monkeypatch):
    def declared(name):
        (tmp_path / name).write_text(office.admit()[0])
        return json.dumps({"office": {"provider": "wireguard", "file": str(tmp_path / name)}})

    monkeypatch.setattr(Server, "nursery", None)
    with Postgres() as postgres, Minio(tmp_path / "minio") as minio:
        cluster = Cluster(tmp_path / "cluster", postgres, minio, servers=1, workers=0)
        for name in ("one", "two"):
            cluster.new_worker(ROOST_OVERLAYS=declared(name))
        with closing(cluster.start()):
            assert [each["name"] for each in cluster.call("GET", "/system")["overlays"]] == ["office"]
            member = cluster.create(settings={"network": {"overlay": "office"}})
            route, curl = f"/sandboxes/{member}/network", f"curl -sS http://{INNER}/"
            assert cluster.sh(member, curl) == "behind the peer"
            before = cluster.call("POST", f"{route}/disconnect")["overlay"]["addresses"]
            cluster.owner_of(member).stop()
            assert "disconnected" in cluster.sh(member, curl)
            status = cluster.call("POST", f"{route}/connect")["overlay"]
            assert status["state"] == "connected"
            assert status["addresses"] != before
            assert cluster.sh(member, curl) == "behind the peer"
