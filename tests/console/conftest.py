"""The console as a person uses it: Chromium, on a real server."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.console import Console, launch, need_the_console
from tests.support.needs import need_program
from tests.support.origins import ALLOWED, CorporateProxy, Listening
from tests.support.probe import WHEELS
from tests.support.server import Server
from tests.support.waiting import PATIENCE_S

WINDOWS = pytest.StashKey()

expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.fixture(scope="package")
def browser():
    need_the_console()
    with sync_playwright() as playwright:
        yield launch(playwright, need_program("chromium"))


@pytest.fixture
def console_for(browser, request):
    """Opens a window on a server, to be signed in by the link."""
    opened = request.node.stash[WINDOWS] = []

    def open_on(server, **options):
        opened.append(Console(browser, server, **options))
        return opened[-1]

    return open_on


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """An error in a window's log fails the test. They close before fixtures take their workspaces away."""
    opened = item.stash.get(WINDOWS, [])
    try:
        outcome = yield
        errors = [error for each in opened for error in each.errors]
        assert not errors, "\n".join(errors)
        return outcome
    finally:
        for each in opened:
            each.close()


@pytest.fixture
def console(console_for, server):
    """On the shared server, whose `workspace`, `sh` and `put` go with it."""
    return console_for(server)


@pytest.fixture(scope="package")
def outpost(tmp_path_factory):
    """It may reach the tests' sites and the plugins' wheels, and has an overlay at `outpost.socks`."""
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
