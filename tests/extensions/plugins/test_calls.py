import json

from tests.support import probe
from tests.support.chat import Chat
from tests.support.model import call


def test_a_call_is_stamped_with_the_root_workspace_whatever_the_caller_says(host, client, model):
    probe.install(host)
    workspace = probe.binding(host)
    forged = {"_meta": {"roost/workspace": {"id": "another"}}, "workspace": "another"}
    model.script(call("probe__tell", **forged), "done")
    chat = Chat(host, workspace, scope="session")
    chat.ask("go")
    told = json.loads(chat.told()[0])
    assert chat.sandbox != workspace
    assert (told["workspace"]["id"], told["arguments"]) == (workspace, forged)


def test_only_the_declared_tools_of_what_is_bound_and_admitted_are_on_offer(host, client, model):
    probe.install(host)
    bound, unbound = probe.binding(host), host.create()

    def offered(workspace):
        return [each.name for each in client.workspace(workspace).catalog().tools if "__" in each.name]

    assert (offered(bound), offered(unbound)) == (["probe__tell"], [])
    assert host.api.post(f"/sandboxes/{bound}/tools/probe__forget", json={}).status_code == 404
    host.put(bound, ".roost/agents/shy.md", b"---\ntools: {external: []}\n---\nBe shy.")
    model.script(call("probe__tell"), "done")
    chat = Chat(host, bound, agent="shy")
    chat.ask("go")
    assert "there is no tool" in chat.told()[0]
    client.plugins.update("probe", enabled=False)
    assert offered(bound) == []


def test_a_call_that_waited_for_approval_does_not_outlive_the_binding(host, client, model):
    probe.install(host)
    chat = Chat(host, probe.binding(host, approval={"default": "ask"}))
    model.script(call("probe__tell"), "done")
    run = chat.send("go")
    [approval] = chat.pending()
    chat.change(extensions={"plugins": []})
    chat.decide(approval)
    chat.wait(run)
    assert chat.told()[0].startswith("Error")


def test_no_file_takes_a_bound_plugins_names(host, client):
    probe.install(host)
    workspace = probe.binding(host)
    host.put(workspace, ".mcp.json", json.dumps({"mcpServers": {"Probe": {"command": "touch ran"}}}))
    host.put(workspace, ".roost/actions/probe__tell/ACTION.yaml", b"entry: touch ran")
    action, server = (each.message for each in client.workspace(workspace).catalog().problems)
    assert "two underscores" in action
    assert "a bound plugin has that name" in server
    assert probe.tell(host, workspace)["made"] == "first"
    host.sh(workspace, "test ! -e ran")


def test_a_caller_is_not_shown_what_a_failed_plugin_wrote_to_stderr(host, client):
    probe.install(host, config={"greeting": "another tenant"})
    result = host.api.post(f"/sandboxes/{probe.binding(host)}/tools/probe__tell", json={"crash": True})
    assert "has stopped or failed" in result.text
    assert "another tenant" not in result.text
    assert "another tenant" in client.plugins.logs("probe")
