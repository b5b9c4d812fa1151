from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect


def test_rules_are_written_and_the_calls_that_they_stop_are_decided(console, server, workspace, sh):
    def own():
        return server.call("GET", f"/workspaces/{workspace}")["own_settings"]["approval"]

    page = console.tab(workspace, "approvals")
    console.sees("No call waits for you")
    console.look("approvals-empty")
    console.click("Edit")
    for tool, pattern in [("write", ""), ("read", "mistake"), ("exec", "rm *")]:
        console.click("Add a rule")
        page.get_by_label("Tool", exact=True).last.fill(tool)
        page.get_by_label("Pattern").last.fill(pattern)
    console.dialog.get_by_role("button", name="Remove").nth(1).click()
    console.look("approvals-policy")
    server.change(workspace, approval={"timeout_s": 600})  # by someone else, meanwhile
    console.submit("Save")
    assert [(each["tool"], each["match"], each["decision"]) for each in own()["rules"]] == [
        ("write", None, "ask"),
        ("exec", "rm *", "ask"),
    ]
    assert own().keys() == {"rules", "timeout_s"}
    console.sees("10 min")

    with ThreadPoolExecutor() as pool:
        result = pool.submit(server.tool, workspace, "write", path="note", content="<b>kept</b>")
        console.click("Approve")
        assert result.result()["ok"]
        result = pool.submit(server.tool, workspace, "exec", command="rm note")
        console.fill("Reason, for the agent", "I need it", console.card("Approval of exec"))
        console.sees("approved", console.card("Recent decisions"))
        console.look("approvals")
        console.click("Deny")
        assert "I need it" in result.result()["text"]
    assert sh("cat note") == "<b>kept</b>"
    decisions = console.card("Recent decisions").locator("summary")
    expect(decisions).to_contain_text(["deniedexecrm note", "approvedwritenote"])
    decisions.first.press("Enter")
    console.sees("Reason: I need it")

    console.click("Edit")
    console.fill("Timeout, in seconds", "")
    console.dialog.get_by_label("Where no rule fits").select_option("deny")
    console.submit("Save")
    assert (own()["default"], own().get("timeout_s"), len(own()["rules"])) == ("deny", None, 2)
