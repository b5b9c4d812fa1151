import pytest

from tests.support.moody import Moody


@pytest.fixture
def moody(mcp_host, model):
    made = Moody(mcp_host)
    yield made
    mcp_host.api.delete(f"/workspaces/{made.workspace}")
    for each in mcp_host.call("GET", "/mcp-servers")["items"]:
        mcp_host.call("DELETE", f"/mcp-servers/{each['name']}")
