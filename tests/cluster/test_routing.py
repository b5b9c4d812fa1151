"""Any server answers for any workspace. `scripts/test cluster` has the API's own tests show the rest."""

import hashlib
import json
import ssl
from contextlib import closing

import httpx2
import pytest
import trustme

from roost import Client
from tests.support.chat import Chat, until
from tests.support.cluster import Cluster
from tests.support.devices import ZERO
from tests.support.model import call
from tests.support.server import DIRECT, STREAM, error_of, sse_events
from tests.support.terminals import shown_until
from tests.support.waiting import wait_for

DEVICE = "made-up.test/zero=0"


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres, minio, scripted, authority):
    """Its workers speak TLS, and the second has a device."""
    folder = tmp_path_factory.mktemp("routing")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "worker.pem")
    tls = {"ROOST_CLUSTER_CA": folder / "ca.pem", "ROOST_CLUSTER_CERT": folder / "worker.pem"}
    own = Cluster(folder, postgres, minio, workers=1, **tls, **scripted.environment())
    spec = {
        "cdiVersion": "0.6.0",
        "kind": "made-up.test/zero",
        "devices": [{"name": "0", "containerEdits": {"deviceNodes": [ZERO]}}],
    }
    (folder / "cdi").mkdir()
    (folder / "cdi/zero.json").write_text(json.dumps(spec))
    own.new_worker(ROOST_CDI_DIRS=folder / "cdi", ROOST_ALLOWED_DEVICES=DEVICE)
    with closing(own.start()):
        yield own
    assert "Traceback" not in own.log, own.log


def test_work_spreads_and_each_server_reaches_all_of_it(cluster):
    owners, content = {}, bytes(range(256)) * 20_000
    while len(owners) < 2:
        cluster.sh(workspace := cluster.create(), "true")
        owners[cluster.owner_of(workspace)] = workspace
        assert len(cluster.call("GET", "/workspaces")["items"]) < 10
    for server, workspace in zip(cluster.servers, owners.values(), strict=True):
        server.put(workspace, "whole", content)
        server.put(workspace, "chunked", iter([content[:10], content[10:]]))
        assert (
            cluster.sh(workspace, "cmp whole chunked && sha256sum < whole")[:64]
            == hashlib.sha256(content).hexdigest()
        )
        assert cluster.get(workspace, "chunked") == content
        error_of(
            server.api.put(f"/sandboxes/{workspace}/files?path=../out", content=content), 400, "invalid_path"
        )
        with Client(server.url, server.token) as client, client.sandbox(workspace).terminal() as terminal:
            terminal.write("echo $((6 * 7))\n")
            assert "42" in shown_until(terminal, "42")
    states = {each["id"]: each["state"] for each in cluster.call("GET", "/workspaces")["items"]}
    assert [states[each] for each in owners.values()] == ["active", "active"]


def test_a_worker_serves_only_its_probes_to_anyone_but_a_server(cluster, authority):
    cluster.sh(workspace := cluster.create(), "true")
    authority.configure_trust(trust := ssl.create_default_context())
    admin = {"Authorization": f"Bearer {cluster.token}"}
    with httpx2.Client(
        base_url=cluster.owner_of(workspace).url, headers=admin, verify=trust, **DIRECT
    ) as worker:
        assert worker.base_url.scheme == "https"
        assert worker.get("/readyz").text == "ok\n"
        for headers, status in (({}, 404), ({"Roost-Hop": f"{workspace};0;;{'0' * 64}"}, 421)):
            answer = worker.post(
                f"/api/v1/sandboxes/{workspace}/commands", json={"command": "touch in"}, headers=headers
            )
            assert answer.status_code == status
    assert cluster.sh(workspace, "ls") == ""


@pytest.mark.slow
def test_a_workspace_moves_to_the_worker_that_has_what_it_needs(cluster):
    plain, equipped = cluster.workers.values()
    while cluster.owner_of(workspace := cluster.create()) is not plain:
        cluster.sh(workspace, "true")
    cluster.sh(workspace, "echo file > note; echo home > ~/note")
    cluster.change(workspace, devices=[DEVICE])
    assert cluster.sh(workspace, "cat note ~/note") == "file\nhome\n"
    assert (cluster.owner_of(workspace), cluster.status(workspace)["devices"]) == (equipped, [DEVICE])
    assert not cluster.events(workspace, "copy.lost")
    wait_for(lambda: not list(plain.data.copies.glob(f"{workspace}*")), "the old copy to be cleared away")


def test_secrets_and_profiles_have_reached_every_sandbox_when_their_change_is_answered(cluster):
    cluster.call("PUT", "/secrets/key", json={"value": "first-value"})
    cluster.call("PUT", "/profiles/team", json={"settings": {"env": {"KEY": {"secret": "key"}, "N": "1"}}})
    both = [
        cluster.create(settings={"profile": "team", "devices": devices}) for devices in ([], [], [DEVICE])
    ]
    for number, value in enumerate(("second-value", "the-third-value"), 2):
        cluster.call("PUT", "/secrets/key", json={"value": value})
        cluster.call(
            "PUT", "/profiles/team", json={"settings": {"env": {"KEY": {"secret": "key"}, "N": str(number)}}}
        )
        assert {cluster.sh(each, "echo ${#KEY} $N") for each in both} == {f"{len(value)} {number}\n"}


def test_events_approvals_and_a_cancel_cross_processes(cluster, model):
    first, second = cluster.servers
    chat = Chat(first, cluster.create(settings={"approval": {"default": "ask"}}))
    model.script(call("exec", command="touch began; sleep 600"))
    with chat.stream() as events:
        run = chat.send("Work")
        seen = until(events, "approval.requested")
        second.call("POST", f"/approvals/{seen[-1]['approval_id']}", json={"decision": "approve"})
        chat.wait_for_file("began")
        assert second.call("POST", f"/runs/{run}/cancel")["status"] == "cancelled"
        seen += until(events, "run.finished")
    assert seen == chat.events()[: len(seen)]
    numbers = [each["seq"] for each in cluster.events(chat.workspace)]
    assert numbers == list(range(1, len(numbers) + 1))


def test_a_revocation_at_one_server_cuts_a_stream_at_the_other(cluster):
    first, second = cluster.servers
    token = first.call(
        "POST", "/tokens", json={"workspaces": [workspace := cluster.create()], "permissions": ["read"]}
    )
    headers = STREAM | {"Authorization": f"Bearer {token['token']}"}
    with first.api.stream("GET", f"/workspaces/{workspace}/events", headers=headers) as response:
        assert next(events := sse_events(response))["type"] == "workspace.created"
        second.call("DELETE", f"/tokens/{token['id']}")
        assert [*events][-1]["error"]["code"] == "unauthorized"


@pytest.mark.slow
def test_a_runtime_is_made_from_a_workspace_wherever_that_is(cluster):
    cluster.sh(source := cluster.create(settings={"devices": [DEVICE]}), "echo kept > note")
    for name in ("one", "two", "three", "four"):
        cluster.call("POST", "/runtimes", json={"name": name, "workspace": source})
    assert cluster.sh(cluster.create(runtime="four"), "cat note") == "kept\n"
    cluster.collect()
    cluster.check()
