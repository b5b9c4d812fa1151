import pytest


@pytest.fixture(params=["bubblewrap", "ordinary-user"])
def server(request, site):
    return site(request.param)
