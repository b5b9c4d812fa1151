import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.model import Failure, Reply, call, together
from tests.support.waiting import wait_for

SOURCE = "def total(prices):\n    return sum(prices[1:])\n"
ANSWER = """The sum skipped the **first price**, and `total` now counts them all:

| Test | Before | Now |
|---|---|---|
| `test_total` | failed | passes |
"""
HOSTILE = """<img src=x onerror="document.title='run'"><script>document.title='run'</script>

![pixel](http://127.0.0.1:9/leak) [script](javascript:alert(1)) [inward](/console/#token=x)"""


@pytest.fixture
def console(console_for, chat):
    return console_for(chat.server)


def say(console, text, button=None):
    console.fill("Message", text)
    console.click(button) if button else console.page.keyboard.press("Enter")
    expect(console.page.get_by_label("Message", exact=True)).to_have_value("")


def test_a_task_is_followed_approved_inspected_and_rewound(console_for, server_for, model):
    server = server_for("chat")
    rules = [{"tool": "exec", "decision": "ask"}]
    workspace = server.create(name="shop", settings={"approval": {"rules": rules}})
    server.put(workspace, "cart.py", SOURCE.encode())
    check = "python -c 'from cart import total; assert total([2, 3]) == 5'"
    model.script(
        together(call("read", path="cart.py"), text="I will read the cart's code first."),
        call("edit", path="cart.py", old_string=SOURCE, new_string=SOURCE.replace("[1:]", "")),
        call("exec", command=check),
        Reply(ANSWER, gate=(gate := model.gate())),
    )
    console = console_for(server)
    page = console.tab("shop", "chat")
    console.sees("No sessions yet.")
    console.look("chat-empty")
    say(console, "The cart's total is too low. Find out why, and fix it.")

    console.sees("-    return sum(prices[1:])")
    console.sees(check, page.get_by_role("region", name="Approval of exec"))
    console.look("chat-approval")
    console.click("Approve")
    expect(page.locator(".markdown").last).to_have_text("The")
    page.reload()  # in the middle of the reply
    expect(page.locator(".markdown").last).to_have_text("The")
    gate.set()
    expect(page.locator(".markdown strong")).to_have_text("first price")
    expect(page.get_by_role("cell", name="passes")).to_be_visible()
    steps = page.get_by_role("button", name="4 steps")
    expect(steps).to_be_visible()
    console.look("chat")

    steps.click()
    expect(console.dialog.get_by_role("row")).to_have_count(5)
    page.keyboard.press("Escape")
    console.click("Changes")
    console.sees("+    return sum(prices)", console.dialog)
    console.look("chat-changes")
    page.keyboard.press("Escape")

    console.click("Rewind")
    console.sees("cart.py", console.dialog)
    assert "[1:]" not in server.sh(workspace, "cat cart.py")
    console.confirm("Rewind")
    expect(page.get_by_role("article")).to_have_count(0)
    expect(page.get_by_label("Message", exact=True)).to_have_value(
        "The cart's total is too low. Find out why, and fix it."
    )
    assert server.sh(workspace, "cat cart.py") == SOURCE
    server.call("DELETE", f"/workspaces/{workspace}")
    console.expect_error("status of 404")
    console.sees("There is no workspace shop")


@pytest.mark.slow
def test_messages_queue_steer_and_stop(console, chat, model):
    model.script(call("exec", command="until [ -e go ]; do sleep 0.05; done"), prompt="first")
    model.script(call("exec", command="sleep 600"), prompt="turn left")
    model.script(Failure(400, "not today"), prompt="second")
    console.tab(chat.workspace, f"chat/{chat.id}")
    say(console, "first")
    console.sees("until [ -e go ]")
    say(console, "second", "Queue")
    say(console, "turn left", "Steer")
    console.sees("Joins the run at its next step")
    console.sees("queued")
    console.look("chat-busy")
    chat.server.sh(chat.workspace, "touch go")
    console.sees("sleep 600")
    console.misses("Joins the run")
    console.click("Stop")
    console.sees("cancelled")
    console.sees("not today")

    model.reset()
    model.script("Today after all.")
    console.click("Retry")
    console.sees("Today after all.")
    console.click("Delete the session")
    console.confirm("Delete")
    console.sees("No sessions yet.")


@pytest.mark.slow
def test_a_models_text_stays_text_and_its_images_show(console, chat, model):
    Image.new("RGB", (320, 200), "teal").save(png := io.BytesIO(), "png")
    chat.server.put(chat.workspace, "plot.png", png.getvalue())
    todos = [{"content": "Look", "status": "completed"}, {"content": "<b>Answer</b>"}]
    model.script(together(call("todo", todos=todos), call("read", path="plot.png")), HOSTILE, ">" * 20_000)
    page = console.tab(chat.workspace, f"chat/{chat.id}")
    with page.expect_file_chooser() as chooser:
        console.click("Attach files")
    chooser.value.set_files({"name": "说明.txt", "mimeType": "text/plain", "buffer": b"attached"})
    say(console, "<i>look</i>")
    for text in ("<i>look</i>", "<b>Answer</b>", "<script>document.title='run'</script>", "说明.txt"):
        console.sees(text)
    log = page.get_by_role("log")
    expect(log.locator("img")).to_have_js_property("naturalWidth", 320)
    expect(log.get_by_role("link")).to_have_text("[pixel]")
    assert chat.server.sh(chat.workspace, "find ~/attachments -type f -exec cat {} +") == "attached"
    console.look("chat-images")
    console.sees("2 steps")
    say(console, "deeper")
    console.sees(">>>>>>>>")


@pytest.mark.slow
def test_of_a_thousand_messages_only_those_near_the_view_are_rendered_or_read_again(console, chat, model):
    for run in range(5):
        model.script(
            *[together(*[call("todo", todos=[])] * 9, text=f"Step {run}.{n}") for n in range(20)], "Done."
        )
        chat.ask(f"Task {run}")
    assert len(chat.messages()) == 1000
    page = console.tab(chat.workspace, f"chat/{chat.id}")
    console.sees("Step 4.19")
    assert page.locator(".markdown").count() < 10

    read = []
    page.on("response", lambda response: "/messages?" in response.url and read.append(response.url))
    model.script("One more.")
    say(console, "Again")
    console.sees("One more.")
    assert read
    assert all("cursor=5." in url for url in read)

    def scrolled_to_the_top():
        page.locator(".conversation").evaluate("(it) => it.scrollTo(0, -it.scrollHeight)")
        return page.get_by_text("Task 0").is_visible()

    wait_for(scrolled_to_the_top)
    console.click("Go to the end")
    console.misses("Task 0")


@pytest.mark.slow
@pytest.mark.parametrize("nested", ["1.\t" * 6000, "*a\t" * 5000 + "a*\t" * 5000], ids=["lists", "emphasis"])
def test_markdown_of_any_depth_leaves_the_conversation_readable(console, chat, model, nested):
    model.script(nested, "Still here.")
    chat.ask("Nest")
    chat.ask("Again")
    page = console.tab(chat.workspace, f"chat/{chat.id}")
    console.sees("Still here.")
    expect(page.locator(".markdown.plain")).to_have_count(1)


@pytest.mark.slow
def test_a_subagent_asks_in_its_parents_session_which_has_a_fork_and_is_compacted(console, chat, model):
    chat.agent("lead", "subagents: [aide]")
    chat.agent("aide", "mode: subagent")
    chat.change(approval={"rules": [{"tool": "exec", "decision": "ask"}]})
    chat = chat.another(agent="lead", scope="session")
    model.script(call("delegate", agent="aide", task="Make it"), "It is made.", prompt="Begin")
    model.script(call("exec", command="touch made"), "Made.", prompt="Make it")
    page = console.tab(chat.workspace, f"chat/{chat.id}")
    say(console, "Begin")
    console.click("Approve")
    console.sees("It is made.")
    console.sees("2 steps")
    model.reset()
    model.script("In short, made.")
    console.click("Compact")
    console.sees("Summary of what came before")

    console.look("chat-subagent")
    console.click("Open the subagent's conversation", "link")
    console.sees("touch made")
    expect(page.get_by_role("button", name="Changes")).to_have_count(1)
    expect(page.get_by_role("button", name="Rewind")).to_have_count(0)
    page.go_back()
    console.click("A private fork", "link")
    expect(page.get_by_role("treeitem", name="made")).to_be_visible()
