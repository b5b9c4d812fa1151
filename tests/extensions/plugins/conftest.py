import pytest

from roost import Client
from tests.support import probe
from tests.support.origins import ALLOWED
from tests.support.server import Server


@pytest.fixture(scope="session")
def host(scripted, tmp_path_factory):
    settings = {"ROOST_ALLOWED_PRIVATE": ALLOWED, "ROOST_ALLOWED_ROOTS": probe.WHEELS.parent}
    server = Server(tmp_path_factory.mktemp("plugins") / "data", **scripted.environment(), **settings).start()
    yield server
    server.stop()
    assert "Traceback" not in server.log, server.log


@pytest.fixture
def client(host):
    """Afterwards, the workspaces and plugins that the test has made are gone."""
    with Client(host.url, host.token) as connected:
        before = {each.name for each in connected.plugins.list()}
        yield connected
        for name in {each.name for each in connected.plugins.list()} - before:
            connected.plugins.delete(name)
        for workspace in host.call("GET", "/workspaces")["items"]:
            host.call("DELETE", f"/workspaces/{workspace['id']}")
