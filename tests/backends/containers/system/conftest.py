import os

import pytest

from tests.support.engines import BUSYBOX, Docker
from tests.support.origins import ALLOWED
from tests.support.sites import ORDINARY_UID, Site


@pytest.fixture(scope="package")
def server():
    """It runs as an ordinary user, who cannot simply delete what root has left."""
    engine = Docker.shared()
    os.chown(engine.socket, ORDINARY_UID, -1)
    variables = {
        "ROOST_IMAGE": BUSYBOX,
        "ROOST_ALLOWED_IMAGES": "localhost/*",
        "ROOST_ALLOWED_PRIVATE": ALLOWED,
    }
    own = Site("ordinary-user", **engine.variables | variables)
    own.engine = engine
    yield own.start()
    own.close()
