"""The console as a person uses it: Chromium, on a real server."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.console import Console
from tests.support.needs import need, need_program
from tests.support.origins import ALLOWED, CorporateProxy, Listening
from tests.support.probe import WHEELS
from tests.support.server import Server
from tests.support.sites import CHECKOUT
from tests.support.waiting import PATIENCE_S

expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.fixture(scope="package")
def browser():
    """It can look up no name but localhost, so it reaches nothing but the tests' servers."""
    need((CHECKOUT / "src/roost/api/console/built/index.html").exists(), "a built console")
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=need_program("chromium"), args=[rules, "--no-proxy-server"]
        )


@pytest.fixture
def console_for(browser):
    """Opens a window on a server, signed in by the link. The test fails on any error in the browser's log."""
    opened = []

    def open_on(server, **options):
        opened.append(Console(browser, server, **options))
        return opened[-1]

    yield open_on
    for each in opened:
        each.close()
    for each in opened:
        assert each.errors == []


@pytest.fixture
def console(console_for, server):
    """On the shared server, whose `workspace`, `sh` and `put` go with it."""
    return console_for(server)


@pytest.fixture(scope="package")
def outpost(tmp_path_factory):
    """A server that may reach the tests' sites and the plugins' wheels, with an overlay at `outpost.socks`."""
    with Listening(CorporateProxy) as socks:
        office = {"provider": "socks5", "proxy": socks.place, "routes": ["100.64.0.0/10"]}
        server = Server(
            tmp_path_factory.mktemp("outpost") / "data",
            ROOST_ALLOWED_PRIVATE=ALLOWED,
            ROOST_ALLOWED_ROOTS=WHEELS.parent,
            ROOST_OVERLAYS=json.dumps({"office": office | {"username": "roost", "password": "open sesame"}}),
        ).start()
        server.socks = socks
        yield server
        server.stop()
    assert "Traceback" not in server.log, server.log
