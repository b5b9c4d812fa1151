import pytest
import trustme

from tests.support.inside import open_inside
from tests.support.origins import ALLOWED


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
async def inside(tmp_path_factory, authority, anyio_backend):
    with authority.cert_pem.tempfile() as pem:
        data_dir = tmp_path_factory.mktemp("inside") / "data"
        async with open_inside(data_dir, allowed_private=[ALLOWED], extra_cas=[pem]) as opened:
            yield opened
