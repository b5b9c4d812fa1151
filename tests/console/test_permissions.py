"""What a token cannot do is hidden or explained. A refused request would fail these by the browser's log."""

from playwright.sync_api import expect

from tests.support.model import call
from tests.support.tokens import issue


def lacks(console, *buttons):
    for name in buttons:
        expect(console.page.get_by_role("button", name=name, exact=True)).to_have_count(0)


def test_a_token_that_only_reads_sees_all_and_is_offered_no_change(console_for, chat, model):
    server, workspace = chat.server, chat.workspace
    server.put(workspace, "notes.txt", b"to be read")
    server.call("POST", f"/sandboxes/{workspace}/stop")
    console = console_for(server, token=issue(server, "read", workspaces=[workspace])["token"])
    page = console.open()
    console.sees(workspace)
    lacks(console, "New workspace", f"Delete {workspace}")

    console.tab(workspace, "files")
    console.click("notes.txt", "treeitem")
    editor = page.get_by_role("textbox", name="Editor")
    editor.press("x")
    expect(editor).to_have_text("to be read")
    console.sees("Read-only")
    lacks(console, "New file", "Upload", "Rename", "Delete", "Save")

    chat.change(approval={"rules": [{"tool": "exec", "decision": "ask"}]})
    model.script(call("exec", command="echo a\u2060b\U000e0041"), "Denied, then.")
    run = chat.send("Go")
    console.tab(workspace, f"chat/{chat.id}")
    console.sees(r"echo a\u{2060}b\u{e0041}")
    console.sees("Deciding takes a token")
    console.sees("Messaging the agent takes a token")
    lacks(console, "Approve", "Stop", "Compact", "Delete the session")
    server.call("POST", f"/runs/{run}/cancel")
    console.sees("cancelled")
    lacks(console, "Rewind", "Retry")


def test_a_token_that_cannot_read_is_told_so(console_for, server, workspace):
    console = console_for(server, token=issue(server, "execute", workspaces=[workspace])["token"])
    console.tab(workspace, "files")
    console.sees("It takes the permission “read”.")
