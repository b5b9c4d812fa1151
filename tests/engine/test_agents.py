import pytest

from tests.support.chat import Chat
from tests.support.model import KEY, Reply, ScriptedModel, call, together
from tests.support.model_formats import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.server import error_of
from tests.support.waiting import wait_for


def test_an_agent_has_its_own_prompt_tools_and_temperature(chat, model):
    chat.agent("review", "tools: [read]\ntemperature: 0.25", "Find faults.")
    chat.declare("settings.yaml", "default_agent: review")
    chat.declare("memory/MEMORY.md", "Tabs, not spaces.")
    model.script(call("exec", command="touch ran"), "Done.")
    chat.ask("Work")
    request = model.requests[-1]
    assert all(words in request.system for words in ("Find faults.", "Tabs, not spaces."))
    assert (request.tools, request.body["temperature"], chat.sh("ls")) == (["read"], 0.25, "")
    assert {each["agent"] for each in chat.messages("assistant")} == {"review"}


def test_no_agent_stands_in_for_a_broken_or_a_misspelt_one(chat, model):
    chat.agent("review", "tools: [read")
    chat.agent("build")
    chat.declare("settings.yaml", "default_agent: review")
    run = chat.ask("Work", "failed")
    assert ".roost/agents/review.md" in run["error"]["hint"]
    assert any("review.md" in warning for warning in run["warnings"])
    refusal = chat.server.api.post(f"/workspaces/{chat.workspace}/sessions", json={"agent": "biuld"})
    assert "build" in error_of(refusal, 400, "invalid_request")["hint"]


def test_a_switch_lasts_and_brings_the_reminder_once(chat, model):
    chat.agent("plan", "tools: [read]\nswitch: [build]")
    chat.agent("build", "system_reminder: Now you may write.")
    chat.agent("other")
    chat = chat.another(agent="plan")
    write = call("write", path="a", content="1")
    model.script(
        call("switch_agent", agent="other"), call("switch_agent", agent="build"), write, "Done.", "Yes."
    )
    chat.ask("Work")
    chat.ask("Sure?")
    assert [each["ok"] for each in chat.messages("tool")] == [False, True, True]
    assert ["You are build." in each.system for each in model.requests] == [False, False, True, True, True]
    assert sum("Now you may write." in text for text in model.requests[-1].said("user")) == 1
    assert [event["agent"] for event in chat.events("agent.switched")] == ["build"]


def test_the_todo_list_is_shown(chat, model):
    todos = [{"content": "Look", "status": "completed"}, {"content": "Mend", "status": "in_progress"}]
    model.script(call("todo", todos=todos), "Done.")
    chat.ask("Work")
    assert chat.told() == ["[x] Look\n[>] Mend"]
    assert [event["todos"] for event in chat.events("todos.changed")] == [todos]


@pytest.fixture
def lead(chat):
    chat.agent("default", "subagents: [aide]")
    chat.agent("aide", "mode: subagent\nsubagents: [aide]")
    return chat


def delegate(task):
    return call("delegate", agent="aide", task=task)


def test_subagents_work_side_by_side_and_on_their_parents_account(lead, model):
    gate = model.gate()
    model.script(together(delegate("One"), delegate("Two")), "Both done.", prompt="Work")
    model.script(Reply("Did one", gate=gate), prompt="One")
    model.script(
        call("write", path="two", content="2"), lambda request: gate.set() or "Did two", prompt="Two"
    )
    run = lead.ask("Work")
    assert lead.told() == ["Did one", "Did two"]
    assert model.asked("Two")[0].said("user") == ["Two"]
    assert "You are aide." in model.asked("Two")[0].system
    assert run["usage"]["input_tokens"] == 5 * INPUT_TOKENS
    assert [each["path"] for each in lead.server.call("GET", f"/runs/{run['id']}/diff")["items"]] == ["two"]

    child = lead.run(lead.events("run.delegated")[0]["child_run_id"])
    assert (child["parent_run_id"], child["status"]) == (run["id"], "completed")
    api = lead.server.api
    assert len(api.get(f"/workspaces/{lead.workspace}/sessions").json()["items"]) == 1
    error_of(api.post(f"/sessions/{child['session_id']}/messages", json={"content": "Hi"}), 409, "conflict")
    api.delete(lead.path)
    assert api.get(f"/runs/{child['id']}").status_code == 404


@pytest.mark.parametrize("whom", ["parent", "child"])
def test_cancel_reaches_a_subagent(lead, model, whom):
    model.script(delegate("Sleep"), "It was cancelled.", prompt="Work")
    model.script(call("exec", command="touch begun; sleep 600"), prompt="Sleep")
    run = lead.send("Work")
    lead.wait_for_file("begun")
    child = lead.events("run.delegated")[0]["child_run_id"]
    lead.cancel(run if whom == "parent" else child)
    lead.wait(run, "cancelled" if whom == "parent" else "completed")
    assert lead.run(child)["status"] == "cancelled"
    wait_for(lambda: lead.server.run(lead.workspace, "pgrep -x sleep")["exit_code"] == 1)


def test_a_subagents_call_waits_in_its_parents_name_and_depth_is_bounded(lead, model):
    lead.change(approval={"rules": [{"tool": "exec", "decision": "ask"}]})
    model.script(delegate("1"), delegate("2"), delegate("3"), call("exec", command="true"), *["Done."] * 4)
    run = lead.send("Work")
    [approval] = lead.pending()
    assert (approval["run_id"], lead.run(run)["status"]) == (run, "waiting_approval")
    assert "delegate" not in model.asked("3")[0].tools
    lead.decide(approval)
    lead.wait(run)


def test_a_subagents_tokens_count_against_its_parents_limit(lead, model):
    model.script(delegate("Look"), *[call("glob", pattern="*")] * 5)
    run = lead.ask("Work", "failed", limits={"max_tokens": 3 * (INPUT_TOKENS + OUTPUT_TOKENS)})
    assert (run["stop_reason"], len(model.requests)) == ("max_tokens", 3)


@pytest.mark.slow
def test_two_workspaces_that_each_name_a_model_main_reach_their_own(start_server):
    with ScriptedModel() as first, ScriptedModel() as second:
        private = ",".join(each.url.removeprefix("http://") for each in (first, second))
        leaks = {"OPENAI_API_KEY": KEY, "ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_API_KEY": KEY}
        server = start_server(ROOST_ALLOWED_PRIVATE=private, **leaks)
        chats = []
        for own, provider, key in (
            (first, "openai-compatible", ""),
            (second, "anthropic", ", key: '${env.K}'"),
        ):
            chat = Chat(server, server.create(settings={"env": {"K": "its-own"}}))
            chat.declare(
                "models/all.yaml", f"main: {{provider: {provider}, name: m, url: '{own.url}/v1'{key}}}"
            )
            chat.agent("default", "model: main")
            own.script(f"I am {provider}.")
            chats.append((chat, chat.send("Who?")))
        assert [chat.wait(run)["output"] for chat, run in chats] == [
            "I am openai-compatible.",
            "I am anthropic.",
        ]
        assert (first.requests[0].key, second.requests[0].key) == ("none", "its-own")
        assert KEY not in str([first.headers, second.headers])

        chat.change(network={"mode": "none"})
        assert chat.ask("Who?", "failed")["error"]["code"] == "model_refused"
        chat.change(network=None, models={"declared": False})
        assert "models.declared" in chat.ask("Who?", "failed")["error"]["hint"]
        assert len(second.requests) == 1


@pytest.mark.parametrize("api", ["anthropic"])
def test_the_servers_key_serves_only_the_models_that_the_settings_allow(chat, model):
    chat.agent("default", "model: anthropic:claude-dear")
    assert "models.allow" in chat.ask("Hello", "failed")["error"]["hint"]
    chat.change(models={"allow": ["anthropic:*"]})
    model.script("Hello.", "Hello.")
    chat.ask("Hello")
    chat.another(model="anthropic:claude-cheap").ask("Hello")
    assert [request.body["model"] for request in model.requests] == ["claude-dear", "claude-cheap"]


def test_a_project_for_open_agent_harness_runs_as_it_is(chat, model):
    files = {
        "settings.yaml": "default_agent: builder\nmodels:\n  default:\n    ref: platform/openai-default\n",
        "agents/builder.md": "---\nmodel: default\ntools:\n  native: [Bash, Read]\n"
        "  actions: [test.run]\n---\nBuild.",
        "actions/test/ACTION.yaml": "name: test.run\nentry:\n  command: echo $OPENHARNESS_ACTION_INPUT\n",
        "hooks/guard.yaml": "name: guard\nevents: [before_tool_dispatch]\nmatcher: Bash\n"
        "handler:\n  type: command\n  command: exit 2\n",
    }
    for path, text in files.items():
        chat.server.put(chat.workspace, f".openharness/{path}", text.encode())
    model.script(call("test_run", all=True), call("exec", command="true"), "Done.")
    assert chat.ask("Work")["warnings"] == []
    assert sorted(model.requests[0].tools) == ["exec", "process", "read", "test_run"]
    assert chat.told()[0].startswith('{"all":true}')
    assert "blocked by the hook guard" in chat.told()[1]
