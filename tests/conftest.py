import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.server import Server  # noqa: E402


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A server that tests share. It has no model, and may attach any test's `tmp_path`."""
    shared = Server(
        tmp_path_factory.mktemp("shared") / "data", ROOST_ALLOWED_ROOTS=tmp_path_factory.getbasetemp()
    )
    yield shared.start()
    shared.stop()
    assert "Traceback" not in shared.log, shared.log


@pytest.fixture
def workspace(server):
    """The id of a new workspace on the shared server."""
    created = server.create()
    yield created
    server.api.delete(f"/workspaces/{created}")


@pytest.fixture
def start_server(tmp_path):
    """Starts a server of the test's own: `start_server("--backend", "host", ROOST_MODEL=...)`."""
    started = []

    def start(*arguments, **options):
        started.append(Server(tmp_path / f"data{len(started)}", *arguments, **options))
        return started[-1].start()

    yield start
    for own in started:
        own.stop()
