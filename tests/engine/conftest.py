import pytest

from tests.support.chat import Chat
from tests.support.model import ScriptedModel
from tests.support.server import Server


@pytest.fixture(scope="session")
def scripted():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def model(scripted):
    scripted.reset()
    return scripted


@pytest.fixture(scope="session")
def server_for(scripted, tmp_path_factory):
    """The shared server whose model speaks `api`."""
    servers = {}

    def get(api):
        if api not in servers:
            servers[api] = Server(tmp_path_factory.mktemp(api) / "data", **scripted.environment(api)).start()
        return servers[api]

    yield get
    for server in servers.values():
        server.stop()
    for server in servers.values():
        assert "Traceback" not in server.log, server.log


@pytest.fixture
def api():
    return "chat"


@pytest.fixture
def chat(server_for, api, model):
    """A new session in a new workspace."""
    chat = Chat(server_for(api))
    yield chat
    chat.server.api.delete(f"/workspaces/{chat.workspace}")
