import gc
from contextlib import ExitStack, closing
from functools import partial

import pytest

pytest.register_assert_rewrite("tests.support")

from roost import Client  # noqa: E402
from roost.loading import loading  # noqa: E402
from tests.cli.command import Roost  # noqa: E402
from tests.support import engines, parts  # noqa: E402
from tests.support.chat import Chat  # noqa: E402
from tests.support.cluster import Cluster  # noqa: E402
from tests.support.minio import Minio  # noqa: E402
from tests.support.model import ScriptedModel  # noqa: E402
from tests.support.nursery import Nursery  # noqa: E402
from tests.support.postgres import Postgres  # noqa: E402
from tests.support.server import Server, clean_environment  # noqa: E402
from tests.support.sites import make_site  # noqa: E402


def pytest_configure(config):
    """These last for the whole run. A fixture of the scope `session` lasts for one of its `parts`."""
    config.pluginmanager.register(parts)
    config.add_cleanup((stack := ExitStack()).close)
    if not hasattr(config, "workerinput"):
        stack.enter_context(engines.run())
    Server.nursery = stack.enter_context(closing(Nursery("server", clean_environment())))
    Roost.nursery = stack.enter_context(closing(Nursery("command", clean_environment())))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with loading():
        collected = yield
        gc.freeze()
    return collected


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="have a cluster take each server's place")


@pytest.fixture(scope="session")
def new_server(request):
    """Makes a `Server`, or with `--cluster` two servers and three workers that stand for one."""
    if not request.config.getoption("cluster"):
        return Server
    postgres, minio = request.getfixturevalue("postgres"), request.getfixturevalue("minio")
    return lambda folder, *arguments, **variables: Cluster(folder, postgres, minio, *arguments, **variables)


@pytest.fixture(scope="session")
def postgres():
    """One that tests share. One that stops it starts its own."""
    with Postgres() as shared:
        yield shared


@pytest.fixture(scope="session")
def server(new_server, tmp_path_factory):
    """A server that tests share. It has no model, and may attach any test's `tmp_path`."""
    shared = new_server(
        tmp_path_factory.mktemp("shared") / "data",
        ROOST_ALLOWED_ROOTS=tmp_path_factory.getbasetemp(),
        ROOST_SPARES=2,
    )
    yield shared.start()
    shared.stop()
    assert "Traceback" not in shared.log, shared.log


@pytest.fixture(scope="session")
def site():
    """Gives the shared server of one kind in `sites.EVERY`, started when first asked for."""
    started = {}

    def of_kind(kind):
        if kind not in started:
            started[kind] = make_site(kind, of_kind).start()
        return started[kind]

    yield of_kind
    for each in reversed(started.values()):
        each.close()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """An S3 service that tests share. One that stops the service starts its own."""
    with Minio(tmp_path_factory.mktemp("minio")) as shared:
        yield shared


@pytest.fixture
def create(server):
    """Makes workspaces that last as long as the test: `create(read_only=["src"], attach=folder)`."""
    created = []

    def with_settings(attach=None, **settings):
        created.append(server.create(attach=attach and str(attach), settings=settings))
        return created[-1]

    yield with_settings
    for each in created:
        server.api.delete(f"/workspaces/{each}")


@pytest.fixture
def workspace(create):
    """The id of a new workspace on the shared server."""
    return create()


@pytest.fixture
def client(server):
    with Client(server.url, server.token) as connected:
        yield connected


@pytest.fixture
def sandbox(client, workspace):
    return client.sandbox(workspace)


@pytest.fixture
def run(server, workspace):
    return partial(server.run, workspace)


@pytest.fixture
def sh(server, workspace):
    return partial(server.sh, workspace)


@pytest.fixture
def put(server, workspace):
    return partial(server.put, workspace)


@pytest.fixture
def get(server, workspace):
    return partial(server.get, workspace)


@pytest.fixture
def start_server(new_server, tmp_path):
    """Starts a server of the test's own: `start_server("--backend", "host", ROOST_MODEL=...)`."""
    started = []

    def start(*arguments, **options):
        started.append(new_server(tmp_path / f"data{len(started)}", *arguments, **options))
        return started[-1].start()

    yield start
    for own in started:
        own.stop()


@pytest.fixture(scope="session")
def scripted():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def model(scripted):
    scripted.reset()
    return scripted


@pytest.fixture(scope="session")
def server_for(new_server, scripted, tmp_path_factory):
    """The shared server whose model speaks `api`."""
    servers = {}

    def get(api):
        if api not in servers:
            servers[api] = new_server(
                tmp_path_factory.mktemp(api) / "data", **scripted.environment(api)
            ).start()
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
