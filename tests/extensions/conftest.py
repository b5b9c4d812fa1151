import pytest
import trustme

from tests.support.inside import open_inside
from tests.support.moody import PUBLISHED
from tests.support.origins import ALLOWED
from tests.support.server import Server


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
async def inside(tmp_path_factory, authority, anyio_backend):
    with authority.cert_pem.tempfile() as pem:
        data_dir = tmp_path_factory.mktemp("inside") / "data"
        async with open_inside(data_dir, allowed_private=[ALLOWED], extra_cas=[pem]) as opened:
            yield opened


@pytest.fixture(scope="session")
def mcp_host(scripted, tmp_path_factory):
    settings = {"ROOST_ALLOWED_PRIVATE": ALLOWED, "ROOST_ALLOWED_ROOTS": PUBLISHED.parent}
    server = Server(tmp_path_factory.mktemp("mcp") / "data", **scripted.environment(), **settings).start()
    yield server
    server.stop()
    assert "Traceback" not in server.log, server.log
