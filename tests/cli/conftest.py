import pytest

from tests.cli.command import Roost
from tests.support.model import ScriptedModel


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


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as scripted:
        yield scripted
