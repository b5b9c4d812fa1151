import pytest

from tests.support.skills import remove_all


@pytest.fixture
def server(mcp_host, model):
    yield mcp_host
    remove_all(mcp_host)
