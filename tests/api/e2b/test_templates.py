import pytest
from e2b import Sandbox, SandboxException, Template

from tests.support.e2b import call


def test_a_snapshot_outlives_its_sandbox_and_is_a_template(server, make):
    source = make(envs={"KEPT": "yes"}, allow_internet_access=False, timeout=1000)
    source.commands.run("echo home > note; echo work > /workspace/note")
    snapshot = source.create_snapshot()
    source.kill()

    copy = make(snapshot.snapshot_id, timeout=50)
    assert copy.commands.run("cat note /workspace/note; echo $KEPT").stdout == "home\nwork\nyes\n"
    settings = server.call("GET", f"/workspaces/{copy.sandbox_id}")["settings"]
    assert (settings["ttl_s"], settings["network"]["mode"]) == (50, "public")
    assert Sandbox.list_snapshots(sandbox_id=source.sandbox_id).next_items() == [snapshot]
    assert Sandbox.delete_snapshot(snapshot.snapshot_id)
    assert not Sandbox.delete_snapshot(snapshot.snapshot_id)


def test_a_named_snapshot_is_replaced_and_an_operators_runtime_never(server, sbx, make):
    for text in ("old", "new"):
        sbx.files.write("note", text)
        assert sbx.create_snapshot(name="latest").names == ["latest:default"]
    assert make("latest").files.read("note") == "new"
    assert Sandbox.delete_snapshot("latest")

    server.call("POST", "/runtimes", json={"name": "operators"})
    with pytest.raises(SandboxException, match="already a runtime"):
        sbx.create_snapshot(name="operators")
    with pytest.raises(SandboxException, match="not a sandbox's snapshot"):
        Sandbox.delete_snapshot("operators")
    server.call("DELETE", "/runtimes/operators")


def test_a_runtime_and_a_workspaces_snapshot_are_templates(server, make, workspace):
    settings = {"env": {"FROM": "runtime"}, "network": {"mode": "none"}}
    server.call(
        "POST", "/runtimes", json={"name": "mine", "setup": "echo set up > ~/note", "settings": settings}
    )
    sandbox = make("mine")
    assert sandbox.commands.run("cat note; echo $FROM $E2B_TEMPLATE_ID").stdout == "set up\nruntime mine\n"
    assert server.call("GET", f"/workspaces/{sandbox.sandbox_id}")["settings"]["network"]["mode"] == "none"
    assert Template.exists("mine")
    server.call("DELETE", "/runtimes/mine")
    assert not Template.exists("mine")

    server.put(workspace, "note", b"then")
    server.snapshot(workspace, "first")
    server.put(workspace, "note", b"now")
    assert make(f"{workspace}@first").files.read("/workspace/note") == "then"


def test_forks_show_one_moment_and_then_diverge(sbx):
    sbx.commands.run("echo > ticks; while true; do echo >> ticks; done", background=True)
    sbx.commands.run("until [ -s ticks ]; do sleep 0.01; done")
    first, second = sbx.fork(count=2, timeout=60)

    assert first.files.read("ticks") == second.files.read("ticks")
    first.files.write("ticks", "changed")
    assert second.files.read("ticks") != "changed"
    assert sbx.commands.list()
    assert first.kill()
    assert second.kill()


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"templateID": "absent"}, 404, "roost runtime create"),
        ({"volumeMounts": [{"name": "absent", "path": "/mnt/a"}]}, 404, "no volume"),
        ({"timeout": -1}, 400, "timeout"),
        ({"memoryMB": 1}, 400, "memory_mb"),
        ({"envVars": {"A=B": ""}}, 400, "variable's name"),
        ({"iam": {"tokens": {"a": {}}}}, 400, "does not offer"),
        ({"templateID": "mcp-gateway", "mcp": {"fetch": {}}}, 400, "does not offer the MCP gateway"),
        ({"network": {"rules": {"example.com": []}}}, 400, "does not offer"),
        ({"network": {"httpsPorts": [443]}}, 400, "does not offer"),
        ({"network": {"denyOut": ["example.com"]}}, 400, "only addresses"),
    ],
)
def test_what_cannot_be_made_is_refused_by_name(server, body, status, words):
    before = server.call("GET", "/workspaces", params={"limit": 1000})["items"]
    response = call(server, "POST", "/v2/sandboxes", json=body)

    assert (response.status_code, response.json()["code"]) == (status, status)
    assert words in response.json()["message"]
    assert len(server.call("GET", "/workspaces", params={"limit": 1000})["items"]) <= len(before)


def test_building_a_template_says_what_to_do_instead(server):
    with pytest.raises(Exception, match="roost runtime create"):
        Template.build(Template().from_base_image(), "mine")
    assert "does not offer GET /secrets" in call(server, "GET", "/secrets").json()["message"]
