"""One window on the console."""

import os
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.needs import need
from tests.support.sites import CHECKOUT
from tests.support.waiting import PATIENCE_S


def need_the_console():
    need((CHECKOUT / "src/roost/api/console/built/index.html").exists(), "a built console")


def launch(playwright, chromium):
    """It can look up no name but localhost, so it reaches nothing but the tests' servers."""
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost"
    return playwright.chromium.launch(executable_path=chromium, args=[rules, "--no-proxy-server"])


class Console:
    def __init__(self, browser, server, token=None, **options):
        self.server = server
        self.token = server.token if token is None else token
        usual = {"viewport": {"width": 1280, "height": 800}, "locale": "en-GB"}
        self.page = browser.new_context(**usual | options).new_page()
        self.page.set_default_timeout(PATIENCE_S * 1000)
        self.errors = []
        self._expected = []
        self.page.on("console", self._hear)
        self.page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))
        self.page.on("request", self._watch)

    def close(self):
        self.page.context.close()

    def open(self, path=""):
        self.page.goto(f"{self.server.url}/console/{path}" + (f"#token={self.token}" if self.token else ""))
        return self.page

    def tab(self, workspace, path):
        return self.open(f"workspaces/{workspace}/{path}")

    def expect_error(self, pattern):
        """Chromium logs each refused request, also one that a test asks for, as "status of 400"."""
        self._expected.append(pattern)

    def click(self, name, role="button", within=None):
        (within or self.page).get_by_role(role, name=name, exact=True).click()

    def fill(self, label, text, within=None):
        (within or self.page).get_by_label(label, exact=True).fill(text)

    def sees(self, text, within=None):
        expect((within or self.page).get_by_text(text).filter(visible=True).first).to_be_visible()

    def misses(self, text, within=None):
        expect((within or self.page).get_by_text(text).filter(visible=True)).to_have_count(0)

    @property
    def dialog(self):
        return self.page.get_by_role("dialog").last

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def submit(self, verb):
        """The dialog must take it, and close."""
        self.confirm(verb)
        expect(self.page.get_by_role("dialog")).to_have_count(0)

    def confirm(self, verb):
        self.click(verb, within=self.dialog)

    def look(self, name):
        """The view must fit a phone. The folder ROOST_TESTS_SCREENSHOTS, if set, gets pictures of it."""
        page, folder = self.page, os.environ.get("ROOST_TESTS_SCREENSHOTS")
        size = page.viewport_size
        for scheme in ("dark", "light") if folder else ():
            page.emulate_media(color_scheme=scheme)
            page.wait_for_timeout(300)
            page.screenshot(path=Path(folder, f"{name}-{scheme}.png"))
        page.set_viewport_size({"width": 380, "height": size["height"]})
        page.wait_for_function(
            "() => [...document.querySelectorAll('html, main, .tab, dialog')]"
            ".every((each) => each.scrollWidth <= each.clientWidth)"
        )
        if folder:
            page.wait_for_timeout(300)
            page.screenshot(path=Path(folder, f"{name}-narrow.png"))
        page.set_viewport_size(size)

    def _hear(self, message):
        if message.type == "error" and not any(re.search(each, message.text) for each in self._expected):
            self.errors.append(f"{message.text} at {message.location['url']}")

    def _watch(self, request):
        if not request.url.startswith((self.server.url, "data:", "blob:")):
            self.errors.append(f"a request to {request.url}")
