from contextlib import ExitStack

import pytest

from tests.cli.command import Roost
from tests.cli.screen import Screen
from tests.support.model import ScriptedModel
from tests.support.server import Server


@pytest.fixture
def roost(server, tmp_path):
    """The command, on the shared server's machine."""
    with Roost(server.data_dir, tmp_path) as command:
        yield command


@pytest.fixture
def alone(tmp_path):
    """The command, with a data folder on which no server runs yet."""
    (tmp_path / "here").mkdir()
    with Roost(tmp_path / "data", tmp_path / "here") as command:
        yield command
    command.end_server()


@pytest.fixture(scope="session")
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture(scope="session")
def agent_server(tmp_path_factory, model):
    started = Server(tmp_path_factory.mktemp("agent") / "data", **model.environment()).start()
    yield started
    started.stop()


@pytest.fixture
def agent(agent_server, model, tmp_path):
    """The command, on the machine of a shared server that has a model."""
    with Roost(agent_server.data_dir, tmp_path) as command:
        yield command
    model.reset()


@pytest.fixture
def screen(agent):
    """Starts that command on a terminal of its own."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(Screen(agent, *arguments))
