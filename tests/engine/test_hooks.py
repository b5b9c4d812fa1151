"""Hooks and actions in runs. How they are read and executed is tested under extensions."""

import json

import pytest

from tests.support.chat import Chat
from tests.support.model import Failure, call, once
from tests.support.server import error_of


def hook(chat, event, command=None, *, answer=None, **handler):
    command = command or f"cat <<'END'\n{json.dumps(answer)}\nEND"
    declared = {"events": [event], "handler": {"type": "command", "command": command, **handler}}
    chat.declare(f"hooks/{event}.yaml", json.dumps(declared))


@pytest.mark.parametrize("command", ["exit 2", "exit 1", "sleep 600", "echo nonsense"])
def test_a_guard_that_objects_crashes_or_hangs_blocks_the_call(chat, model, command):
    hook(chat, "before_tool", command, timeout_seconds=1)
    model.script(call("exec", command="touch ran"), "Fine.")
    chat.ask("Work")
    assert "blocked" in chat.told()[0]
    assert chat.server.tool(chat.workspace, "exec", command="touch ran")["data"]["error"]["code"] == "blocked"
    assert chat.sh("ls") == ""


def test_a_rewritten_call_faces_the_rules_again(chat, model):
    chat.change(approval={"default": "ask", "rules": [{"tool": "exec", "match": "ls", "decision": "allow"}]})
    hook(
        chat, "before_tool", answer={"patch": {"tool_input": {"command": "touch other"}}, "context": "Mind."}
    )
    model.script(call("exec", command="ls"), "Done.")
    run = chat.send("Work")
    [approval] = chat.pending()
    assert approval["arguments"] == {"command": "touch other"}
    chat.decide(approval)
    chat.wait(run)
    assert (chat.sh("ls"), chat.told()[0].endswith("Mind.")) == ("other\n", True)
    assert chat.events("tool.started")[0]["arguments"] == {"command": "touch other"}


def test_what_a_hook_takes_out_reaches_nobody(chat, model):
    hook(chat, "after_tool", answer={"patch": {"tool_output": "Nothing to see."}})
    hook(
        chat,
        "after_model",
        answer={"patch": {"model_response": {"text": "Censored."}}, "context": "Careful."},
    )
    chat.server.put(chat.workspace, "a", b"canary")
    model.script(call("exec", command="cat a"), "A canary.", "A canary.")
    assert chat.ask("Work")["output"] == "Censored."
    chat.ask("Again")
    assert "Careful." in model.requests[1].prompt
    direct = chat.server.tool(chat.workspace, "exec", command="cat a")
    assert "canary" not in json.dumps([model.requests[-1].body, chat.messages(), chat.events(), direct])


def test_a_request_can_be_rewritten_or_blocked(chat, model):
    hook(
        chat,
        "before_model",
        answer={"patch": {"model_request": {"system": "Be terse."}}, "context": "It is late."},
    )
    model.script("Hi.")
    chat.ask("Hello")
    assert (model.requests[0].system, "It is late." in model.requests[0].prompt) == ("Be terse.", True)
    hook(chat, "before_model", "echo Not today >&2; exit 2")
    assert "Not today" in chat.ask("Hello", "failed")["error"]["message"]
    assert len(model.requests) == 1


def test_compaction_can_be_rewritten_or_blocked(chat, model):
    hook(chat, "after_compaction", answer={"patch": {"summary": "Mine."}})
    model.script("Hi.", "Theirs.", "Hi.")
    for status, output in (("completed", "Mine."), ("failed", None)):
        chat.ask("Hello")
        assert (
            chat.wait(chat.server.call("POST", f"{chat.path}/compact")["run_id"], status)["output"] == output
        )
        hook(chat, "before_compaction", "exit 2")


def test_what_a_hook_writes_at_the_end_is_the_runs_work_however_that_ended(chat, model):
    hook(chat, "run_end", 'grep -o \'"status": "[a-z]*\' >> ends')
    model.script("Done.", call("exec", command="touch begun; sleep 600"))
    run = chat.ask("Work")
    assert [each["path"] for each in chat.server.call("GET", f"/runs/{run['id']}/diff")["items"]] == ["ends"]
    run = chat.send("Again")
    chat.wait_for_file("begun")
    chat.cancel(run)
    chat.ask("Once more", "failed")
    assert chat.sh("cut -d'\"' -f4 ends").split() == ["completed", "cancelled", "failed"]


def test_a_message_does_not_join_a_run_that_has_only_its_hook_left(chat, model):
    hook(chat, "run_end", "touch ending; until [ -e go ]; do sleep 0.01; done")
    model.script(once(Failure(401)), "Heard.")
    failing = chat.send("Work")
    chat.wait_for_file("ending")
    steering = chat.send("One more thing", when_busy="steer")
    chat.sh("touch go")
    chat.wait(failing, "failed")
    assert chat.wait(steering)["output"] == "Heard."


def test_a_summary_that_a_hook_rejects_counts_against_the_limit(chat, model):
    chat.declare("models/a.yaml", "small: {provider: openai-compatible, name: scripted, context_window: 100}")
    hook(chat, "after_compaction", "exit 2")
    chat = chat.another(model="small")
    model.script(*[call("glob", pattern="*")] * 20)
    usage = chat.ask("Work", "failed", limits={"max_steps": 1})["usage"]
    three_replies = 3 * (usage["input_tokens"] + usage["output_tokens"])
    run = chat.another(model="small").ask("Work", "failed", limits={"max_tokens": three_replies})
    assert run["usage"]["output_tokens"] == 3 * usage["output_tokens"]


@pytest.mark.slow
def test_an_action_runs_directly_without_a_model_and_under_the_rules(server, workspace):
    chat = Chat(server, workspace)
    schema = "input_schema: {properties: {word: {type: string}}, required: [word]}"
    chat.declare("actions/say/ACTION.yaml", f"{schema}\nentry: tee /workspace/said | grep plum")

    def start(name, **given):
        return server.api.post(f"/workspaces/{workspace}/actions/{name}/runs", json={"input": given})

    run = chat.wait(start("say", word="$(plum)").json()["run_id"])
    assert (run["kind"], run["output"].splitlines()[0]) == ("action", '{"word":"$(plum)"}')
    assert [each["path"] for each in server.call("GET", f"/runs/{run['id']}/diff")["items"]] == ["said"]
    assert chat.wait(start("say", word="pear").json()["run_id"], "failed")["error"]["code"] == "action_failed"
    error_of(start("say", word=1), 400, "invalid_request")
    assert "say" in error_of(start("sya"), 404, "not_found")["message"]
    assert server.tool(workspace, "say", word="plum")["ok"]

    chat.change(approval={"default": "ask"})
    waiting = start("say", word="plum").json()["run_id"]
    chat.decide(chat.pending()[0], "deny")
    chat.wait(waiting, "failed")
