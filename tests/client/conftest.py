import os

import pytest

from roost import Client


@pytest.fixture(autouse=True)
def no_other_server(monkeypatch, tmp_path):
    """Keeps every client away from the developer's own server."""
    for name in [name for name in os.environ if name.startswith("ROOST_") and name != "ROOST_TESTS_FULL"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ROOST_DATA_DIR", str(tmp_path / "no-data"))


@pytest.fixture
def client(server):
    with Client(server.url, server.token) as connected:
        yield connected


@pytest.fixture
def sandbox(client, workspace):
    return client.sandbox(workspace)
