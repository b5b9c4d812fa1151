import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.support.sites import CHECKOUT
from tests.support.tokens import issue


def test_signing_in_and_out_by_keyboard(console_for, server):
    console = console_for(server, token="")
    page = console.open("connect")
    console.look("sign-in")
    console.expect_error("status of 401")
    for wrong in ("wrong", "令牌"):
        page.get_by_label("Token").press_sequentially(wrong)
        with page.expect_response(lambda response: response.status == 401):
            page.keyboard.press("Enter")
        console.sees("does not accept that token")
        expect(page.get_by_label("Token")).to_have_value("")
    page.get_by_label("Token").fill(f" {server.token} ")
    page.keyboard.press("Enter")
    console.sees("An MCP client")
    with page.expect_response(lambda response: response.status == 401):
        page.goto(f"{server.url}/console/connect#token=junk")
    page.reload()
    console.click("Sign out")
    page.reload()
    console.sees("Sign in to Roost")
    assert server.token not in page.evaluate("JSON.stringify(localStorage)")


@pytest.mark.slow
def test_a_scoped_token_sees_only_its_own_until_it_is_revoked(console_for, server, workspace, create):
    other, issued = create(), issue(server, "read", workspaces=[workspace])
    console = console_for(server, token=issued["token"])
    console.open()
    console.sees(workspace)
    console.misses(other)
    console.misses("Tokens")
    console.expect_error("status of 401")
    server.call("DELETE", f"/tokens/{issued['id']}")
    console.sees("Sign in to Roost")


@pytest.mark.slow
def test_the_language_follows_the_browser_and_choices_are_remembered(console_for, server, workspace):
    console = console_for(server, locale="zh-CN")
    page = console.tab(workspace, "chat")
    console.sees("要让智能体做什么？")
    expect(page.locator("html")).to_have_attribute("lang", "zh-CN")
    console.look("chinese")
    page.get_by_label("主题").select_option("dark")
    page.get_by_label("语言").select_option("en")
    page.reload()
    console.sees("What should the agent do?")
    expect(page.locator("html")).to_have_css("background-color", "rgb(22, 21, 20)")

    page.set_viewport_size({"width": 380, "height": 700})
    console.click("Menu")
    console.click("Connect", "link")
    console.sees("An E2B program")
    console.open("nowhere")
    console.sees("There is no such page")


@pytest.mark.slow
def test_a_lost_connection_mends_itself(console_for, start_server):
    server = start_server()
    workspace = server.create()
    console = console_for(server)
    console.tab(workspace, "chat")
    console.sees("No sessions yet.")
    console.fill("Message", "half a thought")
    console.expect_error("net::ERR_")
    server.kill()
    console.sees("The connection to the server is lost")
    console.look("offline")
    server.start_again()
    console.misses("The connection to the server is lost")
    server.sh(workspace, "true")
    console.sees("active")
    expect(console.page.get_by_label("Message", exact=True)).to_have_value("half a thought")
    console.click("New session", "link")  # a page may ask only once it has been touched
    with console.page.expect_event("dialog") as asked:
        console.page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()


def test_the_policy_stops_what_might_get_into_the_page(console):
    page = console.open()
    console.sees("Workspaces")
    console.expect_error("Content Security Policy")
    page.evaluate("""() => document.body.insertAdjacentHTML("beforeend",
        `<style>body {display: none}</style><img id=trap src=data:, onerror="window.ran = true">`)""")
    page.wait_for_function("() => trap.complete")
    assert page.evaluate("[window.ran ?? false, getComputedStyle(document.body).display]") == [False, "block"]


def test_no_translation_is_left_over_or_given_twice():
    sources = CHECKOUT / "console/src"
    code = "".join(each.read_text() for each in sources.rglob("*.ts*") if each.parent.name != "zh")
    given = Counter()
    for file in set(sources.glob("i18n/zh/*.ts")) - {sources / "i18n/zh/words.ts"}:
        keys = re.findall(r"""(?m)^  (?:(["'])(.*?)\1|(\w+)):""", file.read_text())
        assert keys
        unused = [a or b for quote, a, b in keys if (f"{quote}{a}{quote}" if a else f'"{b}"') not in code]
        assert unused == []
        given.update(a or b for _, a, b in keys)
    assert [key for key, times in given.items() if times > 1] == []
