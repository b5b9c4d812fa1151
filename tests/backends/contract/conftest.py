"""The contract: every test here runs on every backend."""

import pytest

from tests.support.sites import EVERY


@pytest.fixture(params=EVERY)
def server(request, site):
    return site(request.param)
