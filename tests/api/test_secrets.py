import json
from secrets import token_hex

import pytest

from roost.masking import MASK
from tests.support.chat import Chat
from tests.support.model import ScriptedModel, call
from tests.support.server import error_of
from tests.support.tokens import issue
from tests.support.waiting import wait_for


@pytest.fixture
def secret(client):
    """Its name and its value."""
    name, value = token_hex(4), f'{token_hex(12)}"\\é'
    client.secrets.set(name, value)
    return name, value


def test_a_command_gets_the_current_value_and_the_api_only_the_name(server, client, create, secret):
    name, value = secret
    workspace = create(env={"KEY": {"secret": name}, "PLAIN": "text"})
    assert server.sh(workspace, 'printf %s "$KEY $PLAIN"') == f"{value} text"
    assert server.call("GET", f"/workspaces/{workspace}")["settings"]["env"]["KEY"] == {"secret": name}
    assert value[:24] not in server.api.get("/secrets").text
    assert name in [each.name for each in client.secrets.list()]

    sleeper = server.run(workspace, "sleep 600", background=True)
    client.secrets.set(name, "another value")
    assert server.sh(workspace, 'printf %s "$KEY"') == "another value"
    assert server.is_running(workspace, sleeper)


def test_a_missing_secret_is_refused_by_name(server, workspace):
    body = {"settings": {"env": {"KEY": {"secret": "absent"}}}}
    for response in (server.refusal(**body), server.api.patch(f"/workspaces/{workspace}", json=body)):
        assert "env.KEY names the secret absent" in error_of(response, 400, "invalid_request")["message"]


@pytest.mark.parametrize("value", ["short", "with a \0 inside", "long" * 9000], ids=["short", "nul", "long"])
def test_an_unfit_value_is_refused_without_being_repeated(server, value):
    assert (
        value[:5]
        not in error_of(server.api.put("/secrets/x", json={"value": value}), 400, "invalid_request")[
            "message"
        ]
    )


def test_one_in_use_is_not_deleted(server, client, create, secret):
    name, _ = secret
    workspace = create(env={"KEY": {"secret": name}})
    token = issue(server, "create", label="a=b", name="ci", settings={"env": {"KEY": {"secret": name}}})
    uses = {"settings": {"env": {"KEY": {"secret": name}}}}
    server.call("PUT", f"/profiles/{name}", json=uses)
    server.call("POST", "/runtimes", json={"name": name, **uses})
    refusal = error_of(server.api.delete(f"/secrets/{name}"), 409, "conflict")["message"]
    for user in (f"workspace {workspace}", "token ci", f"profile {name}", f"runtime {name}"):
        assert user in refusal

    server.change(workspace, env={"KEY": None})
    client.tokens.revoke(token["id"])
    for kind in ("profiles", "runtimes"):
        server.call("DELETE", f"/{kind}/{name}")
    client.secrets.delete(name)
    error_of(server.api.delete(f"/secrets/{name}"), 404, "not_found")
    server.refusal(settings={"env": {"KEY": {"secret": name}}})


def test_tool_results_events_and_snapshots_are_masked(server, create, secret):
    name, value = secret
    workspace = create(env={"KEY": {"secret": name}})
    dump = """python -c 'import json, os; print(os.environ["KEY"], json.dumps(os.environ["KEY"]))'"""
    result = server.tool(workspace, "exec", command=dump)
    assert result["data"]["stdout"] == f'{MASK} "{MASK}"\n'
    assert result["text"].startswith(result["data"]["stdout"])

    # These commands lie across the places where records cut them short.
    for padding in (0, 160, 1960):
        server.tool(workspace, "exec", command=f"date +%N > file # {'.' * padding} {value}")
    recorded = json.dumps([server.events(workspace), server.snapshots(workspace)])
    assert MASK in json.dumps(server.snapshots(workspace))
    assert value[:12] not in recorded


def test_another_workspace_cannot_guess_it_letter_by_letter(server, workspace, secret):
    _, value = secret
    # The second kind of guess ends just where a snapshot cuts a command short.
    guesses = [f"date +%N > file # {value[:12]}", "date +%N > file # ".ljust(188, ".") + value[:12] + "?"]
    for guess in guesses:
        server.tool(workspace, "exec", command=guess)
    recorded = [actor["command"] for each in server.snapshots(workspace) for actor in each["actors"]]
    assert recorded == [guess[:200] for guess in guesses]


def test_a_failed_setup_does_not_show_it(server, secret):
    name, value = secret
    # The second copy lies across the place where the output is cut.
    setup = 'echo "$KEY" >&2; printf "%s%3985s" "$KEY" .; false'
    body = {"name": name, "setup": setup, "settings": {"env": {"KEY": {"secret": name}}}}
    message = server.api.post("/runtimes", json=body).json()["error"]["message"]
    assert message.count(MASK) == 2
    assert value[-12:] not in message


@pytest.mark.slow
def test_a_prompt_does_not_show_it(start_server):
    value = token_hex(12)
    with ScriptedModel() as model:
        model.script("Noted.")
        server = start_server(**model.environment())
        server.call("PUT", "/secrets/key", json={"value": value})
        chat = Chat(server, server.create(settings={"env": {"KEY": {"secret": "key"}}}))
        chat.sh("mkdir -p .roost/memory; echo Log in with $KEY | tee AGENTS.md .roost/memory/MEMORY.md")
        chat.ask("Go.")
        assert model.requests[0].system.count(f"Log in with {MASK}") == 2


@pytest.mark.slow
def test_it_reaches_neither_the_model_nor_the_disk(start_server):
    value = token_hex(12)
    with ScriptedModel() as model:
        model.script(call("exec", command="echo $KEY"), "Done.")
        server = start_server(**model.environment("anthropic"))
        server.call("PUT", "/secrets/key", json={"value": value})
        workspace = server.create(settings={"env": {"KEY": {"secret": "key"}}})
        token = issue(server, workspaces=[workspace])["token"]
        session = server.call("POST", f"/workspaces/{workspace}/sessions")["id"]
        run = server.call("POST", f"/sessions/{session}/messages", json={"content": "Go."})["run_id"]
        wait_for(lambda: server.call("GET", f"/runs/{run}")["status"] == "completed")
        assert MASK in str(model.requests[-1])
        assert value not in str(model.requests)
    server.stop()
    for place, content in server.kept():
        assert value.encode() not in content, place
        assert token.encode() not in content, place
