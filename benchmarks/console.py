"""How smooth the console stays with much in it. The figures are the times between frames."""

import shutil

from playwright.sync_api import sync_playwright

from benchmarks.report import Row
from benchmarks.servers import new_server
from tests.support.chat import Chat
from tests.support.console import Console, launch
from tests.support.model import ScriptedModel, call, together
from tests.support.server import Server

SMOOTH_MS = 50
SCROLL = """async ([selector, step, frames]) => {
    const [view, gaps] = [document.querySelector(selector), []];
    let before = await new Promise(requestAnimationFrame);
    while (gaps.length < frames) {
        view.scrollBy(0, step);
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - before);
        before = now;
    }
    return gaps;
}"""
REPLY = "Step {} has **some** `Markdown`:\n\n- a list\n- of two\n\n```python\nprint(1)\n```"


def console(_: Server) -> list[Row]:
    with (
        ScriptedModel() as model,
        new_server(**model.environment()) as server,
        sync_playwright() as playwright,
    ):
        chat = Chat(server)
        server.sh(chat.workspace, "seq 10000 | xargs touch")
        for run in range(50):
            model.script(*[together(call("read", path="1"), text=REPLY.format(n)) for n in range(9)], "Done.")
            chat.ask(f"Task {run}")
        assert len(chat.messages()) == 1000
        window = Console(launch(playwright, shutil.which("chromium")), server)

        page = window.tab(chat.workspace, "files")
        page.get_by_role("treeitem").first.wait_for()
        files = page.evaluate(SCROLL, [".tree", 400, 600])
        window.tab(chat.workspace, f"chat/{chat.id}").get_by_text("Task 49").wait_for()
        messages = page.evaluate(SCROLL, [".conversation", -150, 600])
        page.get_by_text("Task 0", exact=True).wait_for()
        assert window.errors == []
    return [
        _row("Scrolling a folder of 10,000 files", files),
        _row("Scrolling back through 1,000 messages", messages),
    ]


def _row(name: str, gaps: list[float]) -> Row:
    p95 = sorted(gaps)[len(gaps) * 95 // 100]
    return Row(f"{name}, a frame", "ms", gaps, None, f"p95 within {SMOOTH_MS} ms", p95 <= SMOOTH_MS)
