import io
import re

import pytest

from roost import Approval
from roost.cli import calls
from tests.cli.command import finish, read_until
from tests.support.model import call


def test_without_a_terminal_a_run_says_how_to_decide_and_waits(agent, agent_server, model):
    workspace = agent_server.create(settings={"approval": {"default": "ask"}})
    model.script(call("exec", command="touch a"), call("exec", command="touch b"), "Done.", prompt="Touch")
    process = agent.start("run", "Touch", "-w", workspace)

    def next_id():
        read_until(process.stderr, "roost approval approve ")
        return read_until(process.stderr, "`")[:-1]

    first = next_id()
    assert re.search(rf'{first} +pending .* exec +{{"command": "touch a"}}', agent.out("approval", "list"))
    assert "  command:\n  │ touch a\n" in agent.out("approval", "show", first)
    assert agent.json("approval", "deny", first, "--reason", "Not a")["status"] == "denied"
    assert agent.out("approval", "approve", next_id()) == "approved\n"

    assert finish(process)[:2] == (0, "Done.\n")
    assert agent_server.sh(workspace, "ls") == "b\n"
    assert f"{first} denied: Not a\n" in agent.out("events", workspace)


def shown(tool, diff=None, **arguments):
    facts = {"tool": tool, "arguments": arguments, "diff": diff, "cause": "a rule", "status": "pending"}
    calls.show(Approval.model_construct(**facts), stream := io.StringIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    ("command", "spelt"),
    [
        ("rm x\rls", "rm x⟨U+000D⟩ls"),
        ("a\r\nb", "a⟨U+000D⟩\n  │ b"),
        ("\x1b[8mrm", "⟨U+001B⟩[8mrm"),
        ("a\u202eb\u200bc\xa0d\u3164", "a⟨U+202E⟩b⟨U+200B⟩c⟨U+00A0⟩d⟨U+3164⟩"),
        ("⟨U+000D⟩", "⟨U+27E8⟩U+000D⟨U+27E9⟩"),
        ("echo \\ \nrm\tx", "echo \\␣\n  │ rm⇥   x"),
        (
            "curl ex\u0430mple.com",
            'curl ex\u0430mple.com\n  command, in ASCII:\n  │ "curl ex\\u0430mple.com"',
        ),
    ],
)
def test_nothing_in_a_call_passes_for_something_else(command, spelt):
    assert f"  command:\n  │ {spelt}\n" in shown("exec", command=command)


def test_on_a_terminal_a_run_asks_and_wraps_a_long_call_whole(screen, agent_server, model):
    workspace = agent_server.create(settings={"approval": {"default": "ask"}})
    command = "true" + " " * 2000 + "; touch hidden"
    model.script(call("exec", command=command), "Done.", prompt="Pad")
    run = screen("run", "Pad", "-w", workspace)

    asked = run.type("", until="Approve?")

    rows = re.findall(r"^  [│┆] (.*)", asked, re.MULTILINE)
    assert ("".join(rows), max(map(len, rows))) == (command, 76)
    assert "scroll up" in asked
    run.type("y\r", until="changed 1 file (hidden)")
    assert run.process.wait(30) == 0


def test_content_is_left_out_only_where_the_diff_has_all_of_it():
    diff = "--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+one\n"
    assert "content:" not in shown("write", diff, path="a", content="one\n")
    assert "│ two" in shown("write", diff, path="a", content="one\ntwo\n")
