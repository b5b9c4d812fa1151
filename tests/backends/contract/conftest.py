"""The contract: every test here runs on every backend, or on those that ROOST_TESTS_SITES names."""

import os

import pytest

from tests.support.sites import EVERY

# A remote sandbox has Roost's own files in its /tmp.
EMPTYING = 'find "$WORKSPACE_ROOT" "$HOME" "$TMPDIR" -mindepth 1 ! -path "/tmp/.roost*" -delete'


def pytest_itemcollected(item):
    """The guest is the same everywhere, so CI has the whole contract only on the default backend."""
    if item.callspec.params["server"] != EVERY[0] and not item.get_closest_marker("core"):
        item.add_marker("slow")


@pytest.fixture(params=os.environ.get("ROOST_TESTS_SITES", "").split() or EVERY)
def server(request, site):
    return site(request.param)


@pytest.fixture(scope="session")
def emptied():
    return {}


@pytest.fixture
def workspace(request, server, create, emptied):
    """Where a start takes longer than most tests, those that need no `fresh` one pass an emptied one on."""
    if request.node.get_closest_marker("fresh") or not server.starts_slowly:
        yield create()
        return
    taken = emptied.pop(server.kind, None) or server.create()
    yield taken
    route = f"/sandboxes/{taken}/processes"
    for process in server.call("GET", route)["items"]:
        if process["running"]:
            server.api.post(f"{route}/{process['id']}/signal", json={"signal": "SIGKILL"})
            server.call("GET", f"{route}/{process['id']}/output", params={"wait_s": 30})
    server.sh(taken, EMPTYING)
    emptied[server.kind] = taken
