import json
import signal

import pytest

from tests.cli.command import finish, read_until, running
from tests.support.chat import Chat
from tests.support.model import Failure, Reply, call, together
from tests.support.relay import Relay
from tests.support.slow import slow_but_first
from tests.support.waiting import wait_for


@pytest.mark.parametrize("api", slow_but_first(["responses", "anthropic"]))
def test_from_nothing_an_agent_reads_edits_and_tests_a_project(alone, model, api):
    (alone.cwd / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (alone.cwd / "check.py").write_text("import calc\nassert calc.add(2, 3) == 5\nprint('all', 'passed')\n")
    task = f"Fix add, through {api}"
    model.script(
        together(call("read", path="calc.py"), text="Let me look."),
        call("edit", path="calc.py", old_string="a - b", new_string="a + b"),
        call("exec", command="python -B check.py"),
        "Fixed: it subtracted.",
        prompt=task,
    )

    status, stdout, stderr = alone.run("run", task, "--attach", ".", env=model.environment(api))

    assert (status, stdout) == (0, "Let me look.\nFixed: it subtracted.\n"), stderr
    assert [line.split()[1] for line in stderr.splitlines() if line.startswith(">")] == [
        "read",
        "edit",
        "exec",
    ]
    assert "> exec python -B check.py\n" in stderr
    assert "all passed" in stderr
    assert "a + b" in (alone.cwd / "calc.py").read_text()
    assert sorted(file.name for file in alone.cwd.iterdir()) == ["calc.py", "check.py"]


@pytest.mark.slow
def test_a_background_server_is_restarted_only_for_another_model_setting(alone, model):
    assert "ROOST_MODEL" in alone.complaint("run", "Hello")
    assert alone.json("ws", "list") == []

    servers = []
    for key in ("first", "first", "second"):
        model.script("Hi.", prompt="Hello")
        assert alone.out("run", "Hello", env=model.environment() | {"ROOST_MODEL_KEY": key}) == "Hi.\n"
        servers.append(alone.data.running_server().pid)
    assert servers[0] == servers[1] != servers[2]
    assert [request.key for request in model.asked("Hello")] == ["first", "first", "second"]


def test_a_folder_keeps_its_workspace_however_it_is_spelt(agent, model, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "link").symlink_to("project")
    model.script("One.", "Two.", prompt="Again")
    outputs = [agent.out("run", "Again", "--attach", path, "--json") for path in ("project/", "link")]
    first, second = ([json.loads(line) for line in output.splitlines()] for output in outputs)
    assert first[0]["workspace_id"] == second[0]["workspace_id"]
    assert [(events[-1]["type"], events[-1]["output"]) for events in (first, second)] == [
        ("run.finished", "One."),
        ("run.finished", "Two."),
    ]


def test_nothing_that_the_model_or_a_tool_says_steers_the_terminal(agent, model):
    model.script(call("exec", command=r"printf 'a\033]0;title\007b'"), "[bold]\x1b[2Jx\x9b", prompt="Escape")
    status, stdout, stderr = agent.run("run", "Escape")
    assert (status, stdout) == (0, "[bold]\\x1b[2Jx\\x9b\n")
    assert not {"\x1b", "\x07"} & set(stderr)


def test_a_run_says_what_it_changed_and_that_can_be_seen_and_undone(agent, agent_server, model):
    workspace = agent_server.create()
    model.script(call("exec", command="echo one > a; echo two > b"), "Done.", prompt="Change")
    summary = agent.run("run", "Change", "-w", workspace)[2].splitlines()[-1]
    assert summary.startswith("roost: changed 2 files (a, b)")
    diff, undo = (command.split()[1:] for command in summary.split("`")[1::2])

    agent_server.put(workspace, "b", "mine")
    assert agent.out(*diff, "--path", "b").endswith("+++ b/b\n@@ -0,0 +1 @@\n+two\n")
    assert "--force reverts those too, and --skip-conflicts" in agent.complaint(*undo)
    _, stdout, stderr = agent.run("undo", workspace, "--skip-conflicts")
    assert stdout.startswith(f"deleted   a\nundo of run {undo[-1]}: 1 deleted\n")
    assert "someone else has changed b" in stderr
    assert agent_server.sh(workspace, "ls") == "b\n"


def test_a_failed_run_says_why(agent, model):
    model.script(Failure(400, "the moon is in the wrong phase"), prompt="Fail")
    status, _, stderr = agent.run("run", "Fail")
    assert status == 1
    assert "the moon is in the wrong phase" in stderr.splitlines()[-1]


def test_ctrl_c_cancels_the_run_and_its_command(agent, agent_server, model):
    workspace = agent_server.create()
    model.script(together(call("exec", command="sleep 600"), text="Waiting."), prompt="Wait")
    process = agent.start("run", "Wait", "-w", workspace)
    read_until(process.stderr, "> exec sleep 600")
    wait_for(lambda: running(agent_server, workspace), "the command to start")

    process.send_signal(signal.SIGINT)

    status, stdout, stderr = finish(process)
    assert (status, stdout) == (130, "Waiting.\n")
    assert stderr.splitlines()[-1].startswith("cancelled")
    assert agent_server.events(workspace, "run.finished")[0]["status"] == "cancelled"
    wait_for(lambda: not running(agent_server, workspace), "the command to end")


def test_a_broken_stream_resumes_with_no_gap_and_no_repeat(agent, agent_server, model):
    gate = model.gate()
    model.script(Reply("before the break and after", gate=gate), prompt="Break")
    with Relay(agent_server.url) as relay:
        env = {"ROOST_URL": relay.url, "ROOST_TOKEN": agent_server.token}
        process = agent.start("run", "Break", "--json", env=env)
        before = read_until(process.stdout, '"before')
        relay.cut()
        gate.set()
        status, after, _ = finish(process)
    said = "".join(json.loads(line).get("text", "") for line in (before + after).splitlines())
    assert (status, said) == (0, "before the break and after")
    assert relay.requests.lower().count(b"last-event-id") == 3  # the run's start, its events, and the rest


def test_a_pipe_gets_no_part_of_a_reply_that_broke_off(agent, model):
    model.script(Reply("Half a tho", cut=True), "A whole thought.", prompt="Think")
    status, stdout, stderr = agent.run("run", "Think")
    assert (status, stdout) == (0, "A whole thought.\n")
    assert "asking the model again" in stderr


def test_a_run_takes_an_agent_a_scope_files_and_limits(agent, agent_server, model):
    workspace = agent_server.create()
    agent_server.put(workspace, ".roost/agents/clerk.md", "You are the clerk.")
    (agent.cwd / "memo.txt").write_text("from the memo")
    model.script(call("exec", command="cat ~/attachments/*/memo.txt | tee copy"), "Never asked for.")
    options = ["--agent", "clerk", "--scope", "session", "-f", "memo.txt", "--max-steps", "1"]

    status, stdout, stderr = agent.run("run", "Copy", "-w", workspace, *options)

    assert (status, stdout) == (1, "")
    assert "| from the memo" in stderr
    assert "changed 1 file (copy)" in stderr
    assert "You are the clerk." in model.requests[-1].system
    assert agent_server.sh(workspace, "ls") == ""
    assert "failed at max_steps" in agent.out("events", workspace)


def test_an_unknown_agent_leaves_no_workspace_behind(agent, agent_server):
    before = agent_server.call("GET", "/workspaces")
    assert "nobody" in agent.complaint("run", "Hello", "--agent", "nobody")
    assert len(agent_server.call("GET", "/workspaces")["items"]) == len(before["items"])


def test_undo_can_rewind_the_conversation_too(agent, agent_server, model):
    chat = Chat(agent_server)
    model.script(call("write", path="a", content="one"), "Done.", prompt="Write")
    run = chat.ask("Write")["id"]
    assert f"rewind of 1 run, from {run}: 1 deleted" in agent.out("undo", chat.workspace, "--rewind")
    assert (chat.sh("ls"), chat.messages()) == ("", [])


def test_an_action_prints_its_output_and_exits_as_it_went(agent, agent_server):
    workspace = agent_server.create()
    agent_server.put(workspace, ".roost/actions/find/ACTION.yaml", "entry: {command: grep needle}")
    assert '{"a":"needle"}' in agent.out("ws", "action", workspace, "find", "--input", '{"a": "needle"}')
    status, _, stderr = agent.run("ws", "action", workspace, "find")
    assert (status, stderr) == (1, "roost: the action failed\n")
