import re

import pytest

from tests.support.model import Failure, Reply, call, together
from tests.support.tokens import issue


def test_a_conversation_shows_its_work_and_takes_it_back(screen, agent_server, model):
    workspace = agent_server.create()
    agent_server.put(workspace, "calc.py", "a - b\n")
    agent_server.put(workspace, ".roost/agents/lead.md", "---\nsubagents: [scout]\n---\nLead.")
    agent_server.put(workspace, ".roost/agents/scout.md", "---\nmode: subagent\n---\nScout.")
    model.script(
        call("todo", todos=[{"content": "Mend it", "status": "in_progress"}]),
        call("delegate", agent="scout", task="Look"),
        call("edit", path="calc.py", old_string="a - b", new_string="a + b"),
        "Mended [bold]\x1b[5m.",
        prompt="Fix",
    )
    model.script(call("read", path="calc.py"), "It subtracts.", prompt="Look")
    chat = screen("chat", "-w", workspace, "--agent", "lead")
    chat.type("", until="you>")

    shown = chat.say("Fix", until="changed 1 file (calc.py)")

    for line in (
        "[>] Mend it",
        "  [scout 1] > read calc.py",
        "  | It subtracts.",
        "  | -a - b\n  | +a + b",
        "Mended [bold]\\x1b[5m.",
    ):
        assert f"{line}\n" in shown
    assert b"\x1b[5m" not in chat.raw
    chat.say("/diff", until="@@ -1 +1 @@\n-a - b\n+a + b\n")

    agent_server.put(workspace, "calc.py", "mine\n")
    assert "`/undo force`" in chat.say("/undo", until="someone else has changed calc.py")
    chat.say("/undo force", until="took back the last run: 1 modified")
    assert agent_server.get(workspace, "calc.py") == b"a - b\n"
    chat.say("/undo", until="no run to undo")
    chat.say("/udno", until="did you mean /undo?")
    chat.type("\x04", until="roost chat --session")
    assert chat.process.wait(30) == 0


def test_the_keys_cancel_clear_paste_and_recall(screen, agent, model):
    model.script(Reply("Slowly said", gate=model.gate()), prompt="Stall")
    model.script(Reply("Half a", cut=True), "First.", "Second.", prompt="one\ntwo")
    chat = screen("chat")
    chat.type("", until="you>")

    chat.type("Stall\r", until="Slowly")
    chat.type("\x03", until="cancelled")
    chat.type("", until="you>")
    chat.say("never sent\x03\x1b[200~one\rtwo\x1b[201~", until="First.")
    assert b"Half a\r\x1b[J" in chat.raw
    chat.say("\x1b[A", until="Second.")

    chat.type("/exit\r", until="roost chat --session")
    assert chat.process.wait(30) == 0
    assert (agent.cwd / "state/roost/chat_history").stat().st_mode & 0o777 == 0o600


def test_approvals_are_answered_here_or_noticed_from_elsewhere(screen, agent_server, model):
    workspace = agent_server.create(settings={"approval": {"default": "ask"}})
    gate = model.gate()
    calls = together(*(call("write", path=name, content=f"{name}\n") for name in "abcd")).calls
    model.script(Reply("Writing now", calls, gate=gate), prompt="Write")
    chat = screen("chat", "-w", workspace)
    chat.type("", until="you>")
    chat.type("Write\r", until="Writing")
    chat.type("y\r", until="y\n")  # too early to count
    gate.set()

    assert "│ +a\n" in chat.type("", until="Approve?")
    assert "denied this call: Not that one" in chat.type("n Not that one\r", until="Approve?")
    chat.type("maybe\r", until="Approve?")
    assert "│ +c\n" in chat.type("y\r", until="Approve?")
    [waiting] = agent_server.call("GET", "/approvals", params={"status": "pending", "workspace": workspace})[
        "items"
    ]
    agent_server.call("POST", f"/approvals/{waiting['id']}", json={"decision": "approve"})
    assert "approved elsewhere" in chat.type("", until="Approve?")
    chat.type("\x03", until="cancelled")

    assert agent_server.sh(workspace, "ls") == "b\nc\n"


def test_one_who_may_not_approve_stays_with_the_run(screen, agent, agent_server, model):
    workspace = agent_server.create(settings={"approval": {"default": "ask"}})
    agent.env["ROOST_TOKEN"] = issue(agent_server, "read", "execute", workspaces=[workspace])["token"]
    model.script(call("exec", command="true"), "Went on.", prompt="Run")
    chat = screen("chat", "-w", workspace)
    chat.type("", until="you>")
    chat.type("Run\r", until="Approve?")

    assert "lacks the permission to approve" in chat.type("y\r", until="roost approval approve ")
    agent_server.call("POST", f"/approvals/{chat.type('', until='`')[:-1]}", json={"decision": "approve"})
    assert "approved elsewhere" in chat.type("", until="Went on.")


@pytest.mark.slow
def test_piped_lines_are_messages_and_commands(agent, model):
    (agent.cwd / "a memo").write_text("text")
    model.script(
        call("write", path="a", content="\x1b[2J\n"),
        "Got it.",
        "A summary.",
        "Afresh.",
        Failure(400, "no luck"),
    )
    lines = b"/attach 'a memo'\nRead\n\n/diff\n/compact\n/new\n/etc/hosts is a file\nFail\nNever sent\n"

    status, stdout, stderr = agent.run("chat", input=lines)

    assert status == 1
    assert re.fullmatch(r"Got it\.\ndiff --git .*\n\+\\x1b\[2J\nAfresh\.\n", stdout, re.DOTALL), stderr
    assert "a summary has replaced" in stderr
    assert "a memo" in model.requests[0].prompt
    assert model.requests[-1].said("user") == ["/etc/hosts is a file", "Fail"]

    model.reset()
    model.script("Lucky.")
    session = re.findall(r"--session (\w+)", stderr)[-1]
    status, stdout, stderr = agent.run("chat", "--session", session, input=b"/retry")
    assert (status, stdout) == (0, "Lucky.\n"), stderr
    assert "agent: Afresh.\nyou: Fail\n" in stderr
