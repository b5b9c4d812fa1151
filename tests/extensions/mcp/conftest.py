import pytest

from tests.support.moody import PUBLISHED, Moody
from tests.support.origins import ALLOWED
from tests.support.server import Server


@pytest.fixture(scope="session")
def mcp_host(scripted, tmp_path_factory):
    settings = {"ROOST_ALLOWED_PRIVATE": ALLOWED, "ROOST_ALLOWED_ROOTS": PUBLISHED.parent}
    server = Server(tmp_path_factory.mktemp("mcp") / "data", **scripted.environment(), **settings).start()
    yield server
    server.stop()
    assert "Traceback" not in server.log, server.log


@pytest.fixture
def moody(mcp_host, model):
    made = Moody(mcp_host)
    yield made
    mcp_host.api.delete(f"/workspaces/{made.workspace}")
    for each in mcp_host.call("GET", "/mcp-servers")["items"]:
        mcp_host.call("DELETE", f"/mcp-servers/{each['name']}")
